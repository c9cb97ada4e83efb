"""Ctrl-C and its kin, as an orderly end: every `finally` runs, and one line says what happened."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

_SIGNALS = {"SIGINT": "Ctrl-C", "SIGTERM": "SIGTERM", "SIGHUP": "SIGHUP"}
_AGAIN = 0.05  # seconds after which an interrupt that a destructor or a C library's callback swallowed is repeated


@contextlib.contextmanager
def stoppable(afterwards: str) -> Iterator[None]:
    """On a signal, unwind, say so with `afterwards`, and exit with the status that a shell would report.

    A signal that the caller ignores, as `nohup` does, stays ignored.
    """
    received: list[signal.Signals] = []
    repeats: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, frame: object) -> None:
        received.append(signal.Signals(number))
        raise KeyboardInterrupt

    def repeat_if_swallowed(lost: Any) -> None:
        if received and lost.exc_type is KeyboardInterrupt:
            repeats.append(threading.Timer(_AGAIN, signal.raise_signal, received[:1]))
            repeats[-1].start()
        else:
            usual_hook(lost)

    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    usual = {each: signal.signal(each, interrupt) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    sys.unraisablehook = repeat_if_swallowed
    try:
        yield
    except BaseException:  # a library may have made the interrupt into an error of its own
        if not received:
            raise
        with contextlib.suppress(OSError):  # the terminal may be gone
            print(f"Stopped by {_SIGNALS[received[0].name]}. {afterwards}", file=sys.stderr)
        sys.exit(128 + received[0])
    finally:
        for timer in repeats:
            timer.cancel()
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, handler)
