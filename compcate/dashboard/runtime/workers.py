"""A process that does a server's work beside it.

Threads of one process take turns at Python, so a fit in the server slows every page and uses no second core. A worker
has a core of its own, and a low priority, so that it gets only the time that pages and first results leave.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from compcate.dashboard.runtime import imports
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.domains import DEFAULT_DOMAIN, get_domain
from compcate.errors import CompcateError

_log = logging.getLogger(__name__)
_NICENESS = 10  # on a core that the server needs too, a worker gets a tenth
_REPORT_EVERY = 0.1  # seconds; each report waits for the server's answer


class Cancelled(BaseException):
    """Raised inside work that nobody wants any more. Not an Exception, so that no library swallows it."""


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str | None = None  # for the visitor


def attempt(task: Task[Any], report: Report) -> Outcome | None:
    """Do the work in this thread. None if it was cancelled."""
    try:
        return Outcome(task.work(*task.args, report))
    except Cancelled:
        return None
    except CompcateError as error:
        return Outcome(error=str(error))
    except Exception as error:
        _log.exception("A background job failed")
        return Outcome(error=f"It stopped on a {type(error).__name__}; see the server's log.")


class Worker:
    """Runs one task at a time. Its process starts with the first, if not before, and ends with the server."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_started(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def attempt(self, task: Task[Any], report: Report) -> Outcome | None:
        """As `attempt`, in the worker's process. Called from within `report`, it puts that work on hold meanwhile."""
        try:
            process = self.start()
            assert process.stdin and process.stdout
            _send(process.stdin, task)
            while isinstance(message := pickle.load(process.stdout), tuple):
                _send(process.stdin, _goes_on(report, *message))
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            return Outcome(error="Its process was stopped or could not start, perhaps for lack of memory.")
        return message

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()

    def start(self, *, ahead: bool = False) -> subprocess.Popen[bytes]:
        """One that starts `ahead` of its work uses the time to load what the opening page's fits need."""
        if self._process is None or not self.is_started:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({ahead})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                process_group=0,  # out of the reach of Ctrl+C, even while it starts
                # glibc would keep what each thread frees for that thread alone.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "MALLOC_ARENA_MAX": "1"},
            )
        return self._process


FIRST = Worker()  # the server starts it with itself


def _goes_on(report: Report, fraction: float, partial: Any) -> bool:
    try:
        report(fraction, partial)
    except Cancelled:
        return False
    return True


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def serve(ahead: bool) -> None:
    """The worker's side. It is sent a task, and answers with reports, as tuples, and then the outcome.

    The server answers each report with whether to go on, or first with another task.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no such groups. The server's end closes the pipes
    if sys.platform != "win32":
        os.nice(_NICENESS)
    requests, replies, reported = sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), 0.0
    os.dup2(2, 1)  # libraries print

    def obey() -> bool:
        """Do tasks until the server says whether the one on hold goes on."""
        try:
            while isinstance(message := pickle.load(requests), Task):
                # In a thread of its own, it neither inherits the other's modes nor adds to its processor time.
                with ThreadPoolExecutor(1) as apart:
                    _send(replies, apart.submit(attempt, message, report).result())
        except (OSError, EOFError):
            os._exit(0)  # the server has gone
        return bool(message)

    def report(fraction: float, partial: Any = None) -> None:
        nonlocal reported
        if partial is not None or time.monotonic() - reported > _REPORT_EVERY:
            reported = time.monotonic()
            with suppress(OSError):
                _send(replies, (fraction, partial))
            if not obey():
                raise Cancelled

    imports.for_a_worker(ahead=ahead)
    if ahead:
        get_domain(DEFAULT_DOMAIN).draw(1, 0)
    obey()
