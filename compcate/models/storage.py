"""The model file: safetensors arrays and a JSON description, with a version and a checksum. No pickle."""

import dataclasses
import hashlib
import json
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from compcate import __version__
from compcate.errors import InputError
from compcate.units.covariates import Encoding
from compcate.units.flatten import Flattening

FORMAT = 1
_KEY = "compcate"
_RECORDS: dict[str, type] = {"Encoding": Encoding, "Flattening": Flattening}

Record = TypeVar("Record", bound=type)


def stored(record: Record) -> Record:
    """Let a dataclass stand in a model file. Its name and its fields' names become part of the format."""
    if _RECORDS.setdefault(record.__name__, record).__module__ != record.__module__:
        raise TypeError(f"Two stored records are named {record.__name__}.")
    return record


def _describe(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[str(len(arrays))] = np.array(value, order="C")
        return {"array": str(len(arrays) - 1)}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return [_describe(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"items": [[key, _describe(item, arrays)] for key, item in value.items()]}
    if dataclasses.is_dataclass(value) and type(value).__name__ in _RECORDS:
        fields = {field.name: _describe(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"record": type(value).__name__, "fields": fields}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"A {type(value).__name__} cannot be saved in a model file, which holds only numbers and text.")


def _rebuild(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_rebuild(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays.pop(value["array"]).copy()
    if "items" in value:
        return {key: _rebuild(item, arrays) for key, item in value["items"]}
    return _RECORDS[value["record"]](**{name: _rebuild(item, arrays) for name, item in value["fields"].items()})


def _checksum(description: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def damaged(name: str) -> InputError:
    return InputError(f"{name}: is damaged, or is not a compcate model file. Make one with `compcate fit`.")


def pack(kind: str, state: Any) -> bytes:
    """`state` may nest arrays, numbers, text, lists, dicts and `stored` dataclasses. Tuples come back as lists."""
    arrays: dict[str, np.ndarray] = {}
    description = json.dumps(_describe(state, arrays))
    about = {"format": FORMAT, "version": __version__, "kind": kind, "sha256": _checksum(description, arrays)}
    return safetensors.numpy.save(arrays, {_KEY: json.dumps(about | {"state": description})})


def read_header(content: bytes, name: str) -> dict[str, Any]:
    """What the file says of itself, once its format is known to be one that this version reads."""
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        about = json.loads(header["__metadata__"][_KEY])
        written, version, _ = about["format"], about["version"], about["kind"] + ""
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(name) from None
    if written != FORMAT:
        raise InputError(
            f"{name}: was saved by compcate {version} in format {written}, and this is compcate {__version__}, "
            f"which reads format {FORMAT}. Upgrade compcate."
        )
    return about


def unpack(content: bytes, name: str) -> Any:
    """The state given to `pack`. The modules that define its records must have been imported."""
    about = read_header(content, name)
    try:
        arrays = safetensors.numpy.load(content)
        if _checksum(about["state"], arrays) != about["sha256"]:
            raise damaged(name)
        return _rebuild(json.loads(about["state"]), arrays)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(name) from None
