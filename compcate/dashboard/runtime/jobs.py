"""The queue of background work that all visitors share."""

import atexit
import dataclasses
import itertools
import logging
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from compcate.dashboard.runtime.store import Store
from compcate.dashboard.runtime.tasks import Status, Task, Value
from compcate.errors import CompcateError

_log = logging.getLogger(__name__)
_EXIT_PATIENCE = 5.0  # seconds; work notices that it is cancelled only when it reports progress


class Cancelled(BaseException):
    """Raised inside work that nobody wants any more. Not an Exception, so that no library swallows it."""


@dataclass(frozen=True)
class Limits:
    workers: int = 2  # two more stand by: one for quick tasks, and one for work that bulk work would hold up
    waiting: int = 2000
    waiting_per_visitor: int = 200
    memory: int = 600_000_000  # bytes of results that nobody is looking at
    grace: float = 15.0  # seconds for which an absent visitor's work goes on, as it should across a reload


@dataclass(eq=False)
class _Job:
    task: Task[Any]
    key: tuple[str | None, Hashable]  # its owner, if it is private, and its task's key
    status: Status[Any]
    size: int = 0


Lane = Literal["quick", "spare", "any"]


@dataclass
class _Visitor:
    owner: str  # whose private work it shares: the tabs of one browser have one owner
    seen: float = field(default_factory=time.monotonic)
    served: int = 0  # when its work was last started, in turns
    wants: dict[Hashable, None] = field(default_factory=dict)  # keys, in the order asked
    places: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # what it last asked for in each place
    left: set[Hashable] = field(default_factory=set)  # the wants of places that it has left


class Jobs:
    """Runs each distinct task once, for as long as a visitor wants it, taking visitors in turn."""

    def __init__(self, store: Store, limits: Limits, present: Callable[[str], bool]) -> None:
        self._store, self._limits, self._present = store, limits, present
        self._changed = threading.Condition()
        self._jobs: OrderedDict[Hashable, _Job] = OrderedDict()  # the least recently asked for first
        self._visitors: dict[str, _Visitor] = {}
        self._turns = itertools.count(1)
        self._closed = False
        self._busy: list[_Job] = []  # with the workers of any lane
        self._workers = [
            threading.Thread(target=self._serve, args=(lane,), name="compcate-job", daemon=True)
            for lane in ["quick", "spare"] + ["any"] * limits.workers
        ]
        for worker in self._workers:
            worker.start()
        atexit.register(self._wind_down)
        threading.Thread(target=self._see_visitors_out, name="compcate-visitors", daemon=True).start()

    def admit(self, visitor: str, owner: str) -> None:
        """Visitors with one owner share their private work, so that a reload finds it. By default nobody does."""
        with self._changed:
            self._visitors.setdefault(visitor, _Visitor(owner)).owner = owner

    def request(self, visitor: str, task: Task[Value], patience: float = 0.0) -> Status[Value]:
        """Start the task unless it is known, and wait up to `patience` seconds for it.

        A task for which the queue has no room reads as waiting, and gets its place on a later request.
        """
        key = self._key(visitor, task)
        found = self._store.load(task.key) if task.on_disk and key not in self._jobs else None
        with self._changed:
            asker = self._visitors.setdefault(visitor, _Visitor(visitor))
            asker.seen = time.monotonic()
            if key not in self._jobs:
                if found is None and not self._has_room(asker, task):
                    return Status(task.label, "waiting")
                status = Status(task.label, "waiting") if found is None else Status(task.label, "done", 1, found, "", 1)
                self._jobs[key] = _Job(task, key, status, size_of(found))
                self._changed.notify_all()
            job = self._jobs[key]
            asker.wants[key] = None
            self._jobs.move_to_end(key)
            self._changed.wait_for(lambda: not job.status.pending, patience)
            return job.status

    def keep_only(self, visitor: str, tasks: Collection[Task[Any]], place: Hashable = None) -> None:
        """In this place the visitor wants no other tasks. Work that nobody wants is cancelled.

        What it asked for in other places goes on, behind the rest, unless it is bulk work.
        """
        with self._changed:
            if asker := self._visitors.get(visitor):
                here = [key for task in tasks if (key := self._key(visitor, task)) in asker.wants]
                asker.places[place] = [key for key in here if not self._jobs[key].task.bulk]
                asker.left = {key for keys in asker.places.values() for key in keys} - set(here)
                asker.wants = dict.fromkeys([*here, *(key for key in asker.wants if key in asker.left)])
                self._tidy()
                self._changed.notify_all()

    def abandon(self, visitor: str, places: Collection[Hashable]) -> None:
        """What the visitor asked for in these places is out of date, and the next `keep_only` will not keep it."""
        with self._changed:
            if asker := self._visitors.get(visitor):
                asker.places = {place: keys for place, keys in asker.places.items() if place not in places}

    def retry(self, visitor: str, task: Task[Any]) -> None:
        with self._changed:
            job = self._jobs.get(self._key(visitor, task))
            if job and job.status.state == "failed":
                job.status = Status(task.label, "waiting", revision=job.status.revision + 1)
                self._changed.notify_all()

    def visitors_waiting(self) -> int:
        with self._changed:
            wanted = (visitor.wants for visitor in self._visitors.values())
            return sum(any(self._jobs[key].status.pending for key in keys) for keys in wanted)

    def close(self) -> None:
        """Cancel everything and let the threads end."""
        with self._changed:
            self._closed = True
            self._visitors.clear()
            self._jobs.clear()
            self._changed.notify_all()

    def _wind_down(self) -> None:
        """A thread that is still inside torch when Python exits aborts the process."""
        self.close()
        deadline = time.monotonic() + _EXIT_PATIENCE
        for worker in self._workers:
            worker.join(max(deadline - time.monotonic(), 0))

    def _waiting_for(self, visitor: _Visitor) -> list[_Job]:
        return [job for key in visitor.wants if (job := self._jobs[key]).status.state == "waiting"]

    def _has_room(self, asker: _Visitor, task: Task[Any]) -> bool:
        own = sum(job.task.quick == task.quick for job in self._waiting_for(asker))
        everyones = sum(job.status.state == "waiting" for job in self._jobs.values())
        # Each visitor may always queue one task, so that a few cannot shut out the rest.
        return not own or (own < self._limits.waiting_per_visitor and everyones < self._limits.waiting)

    def _tidy(self) -> None:
        """Drop unwanted jobs, except the latest results that fit in memory."""
        wanted = {key for visitor in self._visitors.values() for key in visitor.wants}
        room = self._limits.memory
        for key, job in reversed(list(self._jobs.items())):
            if key in wanted:
                continue
            if job.status.done and job.size <= room:
                room -= job.size
            else:
                del self._jobs[key]

    def _see_visitors_out(self) -> None:
        while not self._closed:
            time.sleep(self._limits.grace / 5)
            with self._changed:
                now = time.monotonic()
                for name, visitor in list(self._visitors.items()):
                    if self._present(name):
                        visitor.seen = now
                    elif now - visitor.seen > self._limits.grace:
                        del self._visitors[name]
                owners = {visitor.owner for visitor in self._visitors.values()}
                for job in list(self._jobs.values()):
                    if not job.task.public and job.key[0] not in owners:
                        del self._jobs[job.key]
                self._tidy()

    def _key(self, visitor: str, task: Task[Any]) -> tuple[str | None, Hashable]:
        asker = self._visitors.get(visitor)
        return (None if task.public else asker.owner if asker else visitor, task.key)

    def _can_wait(self, job: _Job) -> bool:
        """Whether it is bulk work, or work that nobody is looking at."""
        visitors = self._visitors.values()
        return job.task.bulk or not any(job.key in each.wants and job.key not in each.left for each in visitors)

    def _next(self, lane: Lane) -> _Job | None:
        """The first quick job of the visitor who was served longest ago, or failing that, the first other job."""
        held_up = len(self._busy) == self._limits.workers and any(map(self._can_wait, self._busy))
        if lane == "spare" and not held_up:
            return None
        in_turn = sorted(self._visitors.values(), key=lambda visitor: visitor.served)
        for quick in (True,) if lane == "quick" else (True, False):
            for visitor in in_turn:
                for job in sorted(self._waiting_for(visitor), key=lambda job: job.key in visitor.left or job.task.bulk):
                    if job.task.quick == quick and not (lane == "spare" and self._can_wait(job)):
                        visitor.served = next(self._turns)
                        job.status = replace(job.status, state="running")
                        return job
        return None

    def _serve(self, lane: Lane) -> None:
        busy = self._busy if lane == "any" else []
        while True:
            with self._changed:
                job = self._changed.wait_for(lambda: self._closed or self._next(lane))
                if not isinstance(job, _Job):
                    return
                busy.append(job)
                self._changed.notify_all()
            self._run(job)
            with self._changed:
                busy.remove(job)
            del job  # an idle worker must not keep a visitor's data alive

    def _run(self, job: _Job) -> None:
        def report(fraction: float, partial: Any = None) -> None:
            if self._jobs.get(job.key) is not job:
                raise Cancelled
            status = replace(job.status, fraction=min(max(fraction, 0.0), 1.0))
            job.status = status if partial is None else replace(status, value=partial, revision=status.revision + 1)

        outcome: dict[str, Any]
        try:
            value = job.task.work(*job.task.args, report)
            job.size = size_of(value) + (0 if job.task.public else size_of(job.task.args))
            outcome = {"state": "done", "fraction": 1.0, "value": value}
        except Cancelled:
            return
        except CompcateError as error:
            outcome = {"state": "failed", "error": str(error)}
        except Exception as error:
            _log.exception("A background job failed")
            outcome = {"state": "failed", "error": f"It stopped on a {type(error).__name__}; see the server's log."}
        with self._changed:
            job.status = replace(job.status, revision=job.status.revision + 1, **outcome)
            self._changed.notify_all()
        if job.status.done and job.task.on_disk:
            self._store.save(job.task.key, job.status.value)


def size_of(value: Any) -> int:
    """Roughly the bytes that a value holds, with all that it refers to."""
    total, seen, unseen = 0, set(), [value]
    while unseen:
        item = unseen.pop()
        if id(item) in seen or isinstance(item, type) or callable(item):
            continue
        seen.add(id(item))
        if isinstance(item, pd.DataFrame | pd.Series | pd.Index):
            total += int(np.sum(item.memory_usage()))
        elif hasattr(item, "nbytes"):
            total += item.nbytes
        else:
            total += sys.getsizeof(item)
            if isinstance(item, dict):
                unseen += item.values()
            elif isinstance(item, list | tuple | set | frozenset):
                unseen += item
            elif type(item).__module__.startswith("compcate.") or dataclasses.is_dataclass(item):
                unseen += getattr(item, "__dict__", {}).values()
    return total
