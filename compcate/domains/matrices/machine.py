"""Timing on a machine that has other work. Linux tells what is needed; elsewhere every run counts as undisturbed."""

import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Measured = TypeVar("Measured")

_THREADS = Path("/proc/self/task")
_TOLERATED = 0.05  # the share of a run that its threads may spend waiting for a core


@dataclass
class QuietRuns:
    """Repeats a run that had to wait for a core, until `patience` seconds have been lost that way in all."""

    patience: float
    disturbed: int = 0  # runs that were kept after that

    def run(self, measure: Callable[[], Measured]) -> Measured:
        pause = 0.01
        while True:
            started, waited = time.perf_counter(), _seconds_waited()
            result = measure()
            if _seconds_waited() - waited <= _TOLERATED * (time.perf_counter() - started):
                return result
            if self.patience <= 0:
                self.disturbed += 1
                return result
            time.sleep(pause)
            pause = min(2 * pause, 2.0)
            self.patience -= time.perf_counter() - started


def _seconds_waited() -> float:
    waited = 0
    for thread in _THREADS.glob("*"):
        with suppress(OSError):
            waited += int((thread / "schedstat").read_text().split()[1])
    return waited / 1e9


@contextmanager
def own_core() -> Iterator[None]:
    """Keep the BLAS threads off this thread's core. Linux may stack them there, where they spin against each other."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if len(cores) < 2:
        yield
        return
    _pin({min(cores)}, cores - {min(cores)})
    try:
        yield
    finally:
        _pin(cores, cores)


def _pin(own: set[int], others: set[int]) -> None:
    for thread in _THREADS.glob("*"):
        with suppress(OSError):  # the thread has ended
            os.sched_setaffinity(int(thread.name), others)
    os.sched_setaffinity(0, own)


def processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
