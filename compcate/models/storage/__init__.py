"""The model file: safetensors arrays and a JSON description, with a version and a checksum. No pickle.

    objects  <- objects.py, by schema/ ->  records  <- file.py ->  bytes

`upgrades/` turns the records of an older format into today's. docs/model-file.md describes the format.
"""

from typing import Any

from compcate.errors import InputError
from compcate.models.storage import file, objects
from compcate.models.storage.about import About
from compcate.models.storage.file import FORMAT, damaged
from compcate.models.storage.objects import has_kind
from compcate.models.storage.upgrades import upgraded

__all__ = ["FORMAT", "About", "damaged", "has_kind", "pack", "unpack"]


def pack(value: Any) -> bytes:
    """`value` may nest arrays, numbers, text, lists, dicts and the schema's kinds. Tuples come back as lists."""
    return file.write(objects.describe(value))


def unpack(content: bytes, name: str) -> Any:
    """What `pack` was given, by this version or an earlier one. `name` is the file's, for messages."""
    try:
        return objects.rebuild(upgraded(*file.read(content, name)))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise damaged(name) from None
