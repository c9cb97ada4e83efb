"""Records as the bytes of a safetensors file, and back."""

import hashlib
import json
import math
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from compcate import __version__
from compcate.errors import InputError
from compcate.models.storage.record import Record

FORMAT = 2
_KEY = "compcate"

Arrays = dict[str, np.ndarray]


def damaged(name: str) -> InputError:
    return InputError(f"{name}: is damaged, or is not a compcate model file. Make one with `compcate fit`.")


def write(plain: Any) -> bytes:
    arrays: Arrays = {}
    state = json.dumps(_to_json(plain, arrays), allow_nan=False)
    header = {"format": FORMAT, "version": __version__, "sha256": _checksum(state, arrays), "state": state}
    return safetensors.numpy.save(arrays, {_KEY: json.dumps(header)})


def read(content: bytes, name: str) -> tuple[Any, dict[str, Any]]:
    """What `write` was given, and the header, whose `format` is one that this version reads."""
    try:
        tensors = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        header = json.loads(tensors["__metadata__"][_KEY])
        written, version = header["format"], header["version"]
        if written in range(1, FORMAT + 1):
            arrays = safetensors.numpy.load(content)
            if _checksum(header["state"], arrays) != header["sha256"]:
                raise ValueError("The checksum differs.")
            return _from_json(json.loads(header["state"]), arrays), header
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(name) from None
    raise InputError(
        f"{name}: was saved by compcate {version} in format {written}, and this is compcate {__version__}, "
        f"which reads formats up to {FORMAT}. Upgrade compcate."
    )


def _to_json(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray):
        arrays[str(len(arrays))] = np.array(value, order="C")
        return {"array": str(len(arrays) - 1)}
    if isinstance(value, list):
        return [_to_json(item, arrays) for item in value]
    if isinstance(value, Record):
        return {"record": value.kind, "fields": {key: _to_json(item, arrays) for key, item in value.items()}}
    if isinstance(value, dict):
        return {"items": [[key, _to_json(item, arrays)] for key, item in value.items()]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    return value


def _from_json(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays.pop(value["array"]).copy()
    if "number" in value:
        return float(value["number"])
    if "items" in value:
        return {key: _from_json(item, arrays) for key, item in value["items"]}
    return Record(value["record"], **{key: _from_json(item, arrays) for key, item in value["fields"].items()})


def _checksum(state: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(state.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
