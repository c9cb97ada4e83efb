"""Finished public work in the cache on disk. No pickle, and no fault here ever reaches a page."""

import dataclasses
import io
import logging
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compcate.dashboard.runtime.tasks import Task, Value
from compcate.errors import CompcateError
from compcate.io.cache import MAX_BYTES, Cache
from compcate.models import storage

_log = logging.getLogger(__name__)


class Store:
    """Holds numbers, text, bytes, arrays, pandas objects, and lists, tuples, dicts and our dataclasses of them."""

    def __init__(self, folder: Path | None = None, max_bytes: int = MAX_BYTES) -> None:
        self._cache = Cache(folder, max_bytes)

    def load(self, key: Hashable) -> Any:
        """The stored value; None if there is none, or if it is damaged."""
        content = self._cache.get(repr(key))
        try:
            return content and _decode(storage.unpack(content, "a cached result"))
        except (CompcateError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def save(self, key: Hashable, value: Any) -> bool:
        """Whether the value is now on disk."""
        try:
            return self._cache.put(repr(key), storage.pack(_encode(value)))
        except (CompcateError, ValueError, TypeError, NotImplementedError) as error:
            _log.warning("A result is kept in memory only: %s", error)
            return False

    def warm(self, task: Task[Value]) -> Value:
        """A task's result without a server: from disk, or else computed here and stored for any server to find."""
        value = self.load(task.key) if task.on_disk else None
        if value is None:
            value = task.work(*task.args, lambda fraction, partial=None: None)
            if task.on_disk:
                self.save(task.key, value)
        return value


def _encode(value: Any) -> list[Any]:
    """[kind, content], in the terms of the model file."""
    if isinstance(value, bytes):
        return ["bytes", np.frombuffer(value, np.uint8)]
    if isinstance(value, pd.DataFrame):
        return ["frame", _encode(value.to_parquet())]
    if isinstance(value, pd.Series):
        return ["series", _encode((value.to_frame("values"), value.name))]
    if isinstance(value, pd.Index):
        return ["index", _encode(pd.DataFrame({"unused": 0}, index=value))]
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return ["texts", _encode((value.tolist(), value.dtype.str))]
    if isinstance(value, dict):
        return ["dict", _encode(list(value.items()))]
    if type(value) in (list, tuple, frozenset):
        return [type(value).__name__, [_encode(item) for item in value]]
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("compcate."):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        return ["record", _encode((type(value).__module__, type(value).__name__, fields))]
    if value is None or isinstance(value, str | int | float | np.generic | np.ndarray):
        return ["plain", value]
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _record(module: str, name: str, fields: dict[str, Any]) -> Any:
    kind = getattr(sys.modules[module], name)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind) and kind.__module__.startswith("compcate.")):
        raise TypeError(f"{name} is not one of our records")
    return kind(**fields)


def _decode(encoded: list[Any]) -> Any:
    kind, content = encoded
    match kind:
        case "plain":
            return content
        case "bytes":
            return content.tobytes()
        case "frame":
            return pd.read_parquet(io.BytesIO(_decode(content)))
        case "series":
            frame, name = _decode(content)
            return frame["values"].rename(name)
        case "index":
            return _decode(content).index
        case "texts":
            return np.array(*_decode(content))
        case "dict":
            return dict(_decode(content))
        case "record":
            return _record(*_decode(content))
    return {"list": list, "tuple": tuple, "frozenset": frozenset}[kind](map(_decode, content))
