"""The errors that users see. Each message names the place and the cause."""

import json
from collections.abc import Iterable


class CompcateError(Exception):
    """A problem that the user can act on: shown as a message, never as a traceback."""

    exit_status = 2


class InputError(CompcateError, ValueError):
    """A file, table or setting that cannot be used as it is."""


class LimitError(InputError):
    """Input past a stated limit."""


class WriteError(InputError):
    """An output that the system would not take, as on a full disk."""


class CompcateWarning(UserWarning):
    """Something that the user should know, though the work goes on."""


def quoted(value: object) -> str:
    """A user's value as it should stand in a message: in quotes, on one line, and short."""
    text = str(value)
    return json.dumps(text if len(text) <= 80 else text[:77] + "...", ensure_ascii=False)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Users' names as they should stand in a message: the first few, and the number of the rest."""
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
