"""The queue of background work that all visitors share.

Work runs in four lanes. `quick` has the tasks that a blank page waits for. Slower ones go to a worker `process` if
they can, and otherwise to a `thread` of the server. While those are full, a `spare` thread gives a first result to a
visitor who has nothing else under way.
"""

import atexit
import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from compcate.dashboard.runtime.sizes import size_of
from compcate.dashboard.runtime.store import Store
from compcate.dashboard.runtime.tasks import Status, Task, Value
from compcate.dashboard.runtime.workers import Cancelled, Worker, attempt

_EXIT_PATIENCE = 5.0  # seconds; work notices that it is cancelled only when it reports progress
_LONGEST_PAUSE = 2.0  # seconds for which work gives way at one report, so that it moves on even in a rush


@dataclass(frozen=True)
class Limits:
    workers: int = 2  # in each lane. A process takes 700 MB, and more threads would only slow each other
    waiting: int = 2000
    waiting_per_visitor: int = 200
    memory: int = 250_000_000  # bytes of results that nobody is looking at
    grace: float = 15.0  # seconds for which an absent visitor's work goes on, as it should across a reload


@dataclass(eq=False)
class _Job:
    task: Task[Any]
    key: tuple[str | None, Hashable]  # its owner, if it is private, and its task's key
    status: Status[Any]
    size: int = 0


Lane = Literal["quick", "process", "thread", "spare"]


@dataclass
class _Visitor:
    owner: str  # whose private work it shares: the tabs of one browser have one owner
    seen: float = field(default_factory=time.monotonic)
    served: list[int] = field(default_factory=lambda: [0, 0])  # the turns at which slow and quick work last started
    wants: dict[Hashable, None] = field(default_factory=dict)  # keys, in the order asked
    places: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # what it last asked for in each place
    left: set[Hashable] = field(default_factory=set)  # the wants of places that it has left


class Jobs:
    """Runs each distinct task once, for as long as a visitor wants it, taking visitors in turn."""

    def __init__(
        self, store: Store, limits: Limits, present: Callable[[str], bool], first: Worker | None = None
    ) -> None:
        self._store, self._limits, self._present = store, limits, present
        self._changed = threading.Condition()
        self._jobs: OrderedDict[Hashable, _Job] = OrderedDict()  # the least recently asked for first
        self._visitors: dict[str, _Visitor] = {}
        self._turns = itertools.count(1)
        self._closed = False
        self._busy: dict[Lane, list[_Job]] = {lane: [] for lane in get_args(Lane)}
        self._workers = [*(Worker() for _ in range(limits.workers - 1)), first or Worker()]
        self._idle = list(self._workers)  # the last to have worked goes first, so that none starts without need
        self._threads = [
            threading.Thread(target=self._serve, args=(lane,), name="compcate-job", daemon=True)
            for lane in get_args(Lane) * limits.workers
        ]
        for thread in self._threads:
            thread.start()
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

    def await_news(self, visitor: str, known: Mapping[Task[Any], Status[Any]], patience: float) -> bool:
        """Whether one of these tasks has a new value or error, having waited up to `patience` seconds for that."""
        revisions = [(self._key(visitor, task), status.revision) for task, status in known.items()]

        def has_news() -> bool:
            return any((job := self._jobs.get(key)) and job.status.revision != seen for key, seen in revisions)

        with self._changed:
            return self._changed.wait_for(has_news, patience)

    def visitors_waiting(self) -> int:
        with self._changed:
            wanted = (visitor.wants for visitor in self._visitors.values())
            return sum(any(self._jobs[key].status.pending for key in keys) for keys in wanted)

    def close(self) -> None:
        """Cancel everything and let the threads and the workers end."""
        with self._changed:
            self._closed = True
            self._visitors.clear()
            self._jobs.clear()
            self._changed.notify_all()
        for worker in self._workers:
            worker.stop()

    def _wind_down(self) -> None:
        """A thread that is still inside torch when Python exits aborts the process."""
        self.close()
        deadline = time.monotonic() + _EXIT_PATIENCE
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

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
        """Whether it is a refinement, bulk work, or work that nobody is looking at."""
        looked_at = any(job.key in each.wants and job.key not in each.left for each in self._visitors.values())
        return job.task.refines or job.task.bulk or not looked_at

    def _suits(self, lane: Lane, job: _Job, visitor: _Visitor) -> bool:
        task, own = job.task, _lane_of(job.task)
        # Two fits in the server would slow each other, and hold up the small tasks.
        fit_too_many = task.quick and task.apart and any(other.task.apart for other in self._busy["quick"])
        if not (fit_too_many or len(self._busy[own]) == self._limits.workers):
            return lane == own
        if lane == "process":
            return task.quick and task.apart
        if lane == "spare" and not (task.quick or task.refines or job.key in visitor.left):
            running = (other for jobs in self._busy.values() for other in jobs)
            return not any(other.key in visitor.wants and not self._is_behind(other, job, visitor) for other in running)
        return False

    def _is_behind(self, other: _Job, job: _Job, visitor: _Visitor) -> bool:
        """Whether the visitor needs `job` more than the `other`."""
        return other.task.refines or other.key in visitor.left or (other.task.bulk and not job.task.bulk)

    def _take(self, lane: Lane, *, quick: bool) -> _Job | None:
        """The first such job of the visitor who was served longest ago."""
        for visitor in sorted(self._visitors.values(), key=lambda visitor: visitor.served[quick]):
            for job in sorted(self._waiting_for(visitor), key=lambda job: job.key in visitor.left or job.task.bulk):
                if job.task.quick == quick and self._suits(lane, job, visitor):
                    visitor.served[quick] = next(self._turns)
                    job.status = replace(job.status, state="running")
                    return job
        return None

    def _next(self, lane: Lane) -> _Job | None:
        """Quick jobs first, but none waits for a process to start."""
        is_ready = lane != "process" or self._idle[-1].is_started
        return (self._take(lane, quick=True) if is_ready else None) or self._take(lane, quick=False)

    def _serve(self, lane: Lane) -> None:
        while True:
            with self._changed:
                job = self._changed.wait_for(lambda: self._closed or self._next(lane))
                if not isinstance(job, _Job):
                    return
                self._busy[lane].append(job)
                worker = self._idle.pop() if lane == "process" else None
                self._changed.notify_all()
            self._run(job, worker)
            with self._changed:
                self._busy[lane].remove(job)
                if worker:
                    self._idle.append(worker)
                self._changed.notify_all()
            del job  # an idle thread must not keep a visitor's data alive

    def _give_way(self, job: _Job) -> None:
        """Threads share one core's worth of Python, so work that can wait stands still while a quick task runs."""
        with self._changed:
            if self._can_wait(job):
                self._changed.wait_for(lambda: not self._busy["quick"], _LONGEST_PAUSE)

    def _help_out(self, worker: Worker) -> None:
        """In a rush, a worker puts its work on hold for the quick tasks that have found no place."""
        while self._busy["quick"]:
            with self._changed:
                job = self._take("process", quick=True)
            if job is None:
                return
            self._run(job, worker)

    def _run(self, job: _Job, worker: Worker | None) -> None:
        def report(fraction: float, partial: Any = None) -> None:
            if self._busy["quick"] and not job.task.quick:
                if worker:
                    self._help_out(worker)
                else:
                    self._give_way(job)
            if self._jobs.get(job.key) is not job:
                raise Cancelled
            status = replace(job.status, fraction=min(max(fraction, 0.0), 1.0))
            job.status = status if partial is None else replace(status, value=partial, revision=status.revision + 1)

        outcome = (worker.attempt if worker else attempt)(job.task, report)
        if outcome is None:
            return
        if outcome.error is None:
            job.size = size_of(outcome.value) + (0 if job.task.public else size_of(job.task.args))
            ended = replace(job.status, state="done", fraction=1.0, value=outcome.value)
        else:
            ended = replace(job.status, state="failed", error=outcome.error)
        with self._changed:
            job.status = replace(ended, revision=ended.revision + 1)
            self._changed.notify_all()
        if job.status.done and job.task.on_disk:
            self._store.save(job.task.key, job.status.value)


def _lane_of(task: Task[Any]) -> Lane:
    return "quick" if task.quick else "process" if task.apart else "thread"
