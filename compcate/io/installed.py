"""What other installed packages offer through entry points. A name can only choose among those, never import code."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from importlib import metadata
from typing import Any, TypeVar

from compcate.errors import InputError, quoted

Offer = TypeVar("Offer")

_log = logging.getLogger(__name__)


class Installed(Mapping[str, Offer]):
    """The entry points of `group`, each loaded on first use and passed through `adopt(name, object)`.

    One that cannot be loaded raises an `InputError` when it is asked for. In a listing it is logged and left out.
    """

    def __init__(self, group: str, adopt: Callable[[str, Any], Offer], taken: Collection[str]) -> None:
        self._group, self._adopt, self._taken = group, adopt, taken
        self._loaded: dict[str, Offer] = {}

    @cached_property
    def _points(self) -> dict[str, metadata.EntryPoint]:
        points: dict[str, metadata.EntryPoint] = {}
        for point in sorted(metadata.entry_points(group=self._group), key=lambda point: (point.name, point.value)):
            if point.name in self._taken or point.name in points:
                _log.warning("%s is left out: the name %s is taken in %s.", point.value, point.name, self._group)
            else:
                points[point.name] = point
        return points

    @cached_property
    def _working(self) -> list[str]:
        names = []
        for name in self._points:
            try:
                self[name]
                names.append(name)
            except InputError as error:
                _log.warning("%s It is left out.", error)
        return names

    def __contains__(self, name: object) -> bool:
        return name not in self._taken and name in self._points

    def __getitem__(self, name: str) -> Offer:
        if name not in self:
            raise KeyError(name)
        if name not in self._loaded:
            point = self._points[name]
            try:
                self._loaded[name] = self._adopt(name, point.load())
            except Exception as error:
                cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
                raise InputError(f"The entry point {quoted(name)} ({point.value}) cannot be used: {cause}.") from error
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._working)

    def __len__(self) -> int:
        return len(self._working)
