"""A stored thing apart from the code that uses it."""

from collections.abc import Callable
from typing import Any


class Record(dict[str, Any]):
    """A kind, and a value for each of its keys: a number, text, None, an array, a list, a dict or another record."""

    def __init__(self, kind: str, /, **values: Any) -> None:
        super().__init__(values)
        self.kind = kind


Upgrade = Callable[[Record], Any]
"""From a record of one format to what stands in its place in the next."""


def renamed(kind: str, /, **keys: str) -> Upgrade:
    """The upgrade that gives a record this kind, and renames the keys given as old="new"."""
    return lambda old: Record(kind, **{keys.get(key, key): value for key, value in old.items()})
