"""A command's progress, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

_STEPS = 1000


@contextmanager
def progress_bar(label: str, *, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """A function to call with the fraction done. It draws a bar on a terminal, and nothing in a log."""
    hidden = not (shown and sys.stderr.isatty())
    with typer.progressbar(length=_STEPS, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield lambda done: bar.update(max(round(_STEPS * done) - bar.pos, 0))
