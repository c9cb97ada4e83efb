"""Tables and figures made from a result, kept for as long as the result is, so that a page redraws quickly."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_PER_RESULT = 8

Made = TypeVar("Made")


@dataclass
class _Slot:
    making: threading.Lock = field(default_factory=threading.Lock)  # a class that arrives together makes it once
    is_made: bool = False
    value: Any = None


_kept: WeakKeyDictionary[object, dict[Hashable, _Slot]] = WeakKeyDictionary()
_lock = threading.Lock()


def kept_with(result: object, key: Hashable, make: Callable[[], Made]) -> Made:
    """What `make` gave for this result and key. Visitors share it: it must not be changed, or refer to `result`."""
    with _lock:
        own = _kept.setdefault(result, {})
        slot = own[key] = own.pop(key, _Slot())
        for oldest in list(own)[:-_PER_RESULT]:
            del own[oldest]
    with slot.making:
        if not slot.is_made:
            slot.value, slot.is_made = make(), True
        return slot.value
