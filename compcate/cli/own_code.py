"""`package.module:object` on the command line. Nothing else in compcate imports code by a name that it was given."""

import pkgutil
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compcate.errors import InputError
from compcate.models import ModelEntry, model_entry

_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def names_code(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def imported(name: str) -> Any:
    """From an installed package, or else from the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that no file here stands in for a library
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"{name}: cannot be imported. {type(error).__name__}: {error}") from error


def words_of(given: Iterable[str] | None) -> list[str]:
    """The words of an option that may be repeated, or hold several with commas between them."""
    return list(dict.fromkeys(word for text in given or () for word in text.replace(",", " ").split()))


def model_named(name: str) -> ModelEntry:
    """One of ours, an installed one, or `package.module:object`."""
    return model_entry(imported(name), name) if names_code(name) else model_entry(name)
