"""A command's progress, on standard error: a line that rewrites itself on a terminal, and one now and then in a log."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from typing import Any, TextIO

PATIENCE = 2.0  # seconds; a command that is over sooner shows nothing
_REDRAW = 0.2
_LOG_PAUSE = 30.0
_BAR = 20


class _Display:
    """Draws from a thread of its own, so that work that cannot count its steps still shows that it is alive."""

    def __init__(self, label: str, stream: TextIO) -> None:
        self.label, self.done = label, 0.0
        self.over = threading.Event()
        self._stream, self._on_terminal = stream, stream.isatty()
        self._turn = threading.RLock()
        self._started = time.monotonic()
        self._due = self._started + PATIENCE
        self._drawn, self._in_a_line = 0, False

    def run(self) -> None:
        while not self.over.wait(_REDRAW):
            with self._turn, suppress(OSError):
                if time.monotonic() >= self._due and not self._in_a_line:
                    self._draw()

    def _draw(self) -> None:
        filled = round(_BAR * self.done)
        bar = f"[{'#' * filled:-<{_BAR}}] " * self._on_terminal
        share = f"{bar}{self.done:.0%}, " if self.done else ""
        line = f"{self.label}: {share}{time.monotonic() - self._started:.0f} s"
        if self._on_terminal:
            line = line.ljust(self._drawn)[: shutil.get_terminal_size().columns - 1]
            self._drawn = len(line)
            print(line, end="\r", file=self._stream, flush=True)
        else:
            self._due = time.monotonic() + _LOG_PAUSE
            print(line, file=self._stream, flush=True)

    def erase(self) -> None:
        if self._drawn:
            print(" " * self._drawn, end="\r", file=self._stream, flush=True)
            self._drawn = 0

    def write(self, stream: TextIO, text: str) -> int:
        """The command's own output, which takes the line's place."""
        with self._turn:
            self.erase()
            count = stream.write(text)
            if text:
                self._in_a_line = not text.endswith("\n")
            if stream is self._stream and not self._on_terminal:
                self._due = max(self._due, time.monotonic() + PATIENCE)
            return count


class _Sharing:
    """A stream that shares the screen with the display."""

    def __init__(self, stream: TextIO, display: _Display) -> None:
        self._stream, self._display = stream, display

    def write(self, text: str) -> int:
        return self._display.write(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_shown: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """For the whole of a command, unless COMPCATE_PROGRESS is 0."""
    if os.environ.get("COMPCATE_PROGRESS") == "0":
        yield
        return
    display = _Display(label, sys.stderr)
    thread, token = threading.Thread(target=display.run, name="compcate-progress", daemon=True), _shown.set(display)
    try:
        thread.start()
        with redirect_stdout(_Sharing(sys.stdout, display)), redirect_stderr(_Sharing(sys.stderr, display)):
            yield
    finally:
        display.over.set()
        _shown.reset(token)
        thread.join()
        display.erase()


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """A stage of the command that can count: gives the function to call with the fraction done."""
    display = _shown.get() or _Display(label, sys.stderr)
    before = display.label, display.done
    display.label, display.done = label, 0.0
    try:
        yield lambda done: setattr(display, "done", min(max(done, display.done), 1.0))
    finally:
        display.label, display.done = before
