"""Tables and figures made from a result, kept for as long as the result is, so that a page redraws quickly."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_PER_RESULT = 8

Made = TypeVar("Made")

_kept: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()
_lock = threading.Lock()


def kept_with(result: object, key: Hashable, make: Callable[[], Made]) -> Made:
    """What `make` gave for this result and key. Visitors share it: it must not be changed, or refer to `result`."""
    with _lock:
        own = _kept.setdefault(result, {})
        if key in own:
            own[key] = own.pop(key)
            return own[key]
    made = make()
    with _lock:
        own[key] = made
        for oldest in list(own)[:-_PER_RESULT]:
            del own[oldest]
    return made
