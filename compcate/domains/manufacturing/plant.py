"""One run of a production line, as a SimPy discrete-event simulation.

Stations make parts in lots. A lot needs a part from every input station and a kit from the station's own stock for
each of its parts, and one worker from the shared pool, whose skill sets its time, its scrap and its rework.
"""

import math
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np
import simpy

REWORK_TIME = 0.6  # of a part's own time
STANDARD_SKILL = 0.85  # works at the standard time


@dataclass(frozen=True)
class Crew:
    size: int
    mean_skill: float
    skill_spread: float


CREWS = (Crew(5, 0.85, 0.05), Crew(15, 0.60, 0.10))  # control, treated

# The pool has 15 places. A skilled worker fills three and a less skilled one fills one, so a line that is all in one
# arm has that arm's crew, and a line with some stations treated shares the same places between both.
PLACES = 15


@dataclass(frozen=True)
class Process:
    """A class of station."""

    stocks: tuple[str, ...]
    inputs: tuple[int, int]  # fewest and most stations that feed it
    minutes: tuple[float, float]  # range of the standard time per part
    setup_minutes: float  # per lot
    scrap: float
    rework: float


PROCESSES = {
    "Material processing": Process(("raw_material",), (0, 1), (0.8, 3.0), 6.0, scrap=0.35, rework=0.6),
    "Joining": Process(("fasteners",), (2, 2), (1.0, 3.5), 4.0, scrap=0.5, rework=1.2),
    "Electronics": Process(("electronics",), (0, 2), (1.5, 4.5), 8.0, scrap=0.9, rework=1.6),
    "Assembly": Process(("fasteners", "misc_parts"), (2, 3), (2.0, 5.0), 3.0, scrap=0.2, rework=2.0),
}


@dataclass(frozen=True)
class Station:
    process: Process
    feeds: int  # position in the line; -1 at its end
    minutes: float
    complexity: float  # 0 to 1
    kits: int  # how many parts its scarcest stock is enough for
    order: int  # it stops at this many good parts
    arm: int
    turn: int = 0  # in the first queue for workers, which can decide who waits for the rest of the run


def run_line(stations: Sequence[Station], demand: float, hours: float, rng: np.random.Generator) -> list[int]:
    """The good parts that each station has made when time is up."""
    lot = math.ceil(min(demand / 10, 0.75 * hours))  # small enough to flow down the line in the time allowed
    line = _Line(stations, lot, 60 * hours, rng)
    for position in sorted(range(len(stations)), key=lambda position: stations[position].turn):
        line.env.process(line.operate(position))
    line.env.run()
    return line.made


class _Line:
    def __init__(self, stations: Sequence[Station], lot: int, deadline: float, rng: np.random.Generator) -> None:
        self.stations, self.lot, self.deadline, self.rng = stations, lot, deadline, rng
        self.env = simpy.Environment()
        self.pool = simpy.Container(self.env, PLACES, init=PLACES)
        self.idle = [
            deque(rng.normal(crew.mean_skill, crew.skill_spread, crew.size).clip(0.3, 1).tolist()) for crew in CREWS
        ]
        self.made = [0] * len(stations)
        self.stopped = [False] * len(stations)
        self.starved: dict[int, simpy.Event] = {}
        self.inputs: list[list[int]] = [[] for _ in stations]
        for position, station in enumerate(stations):
            if station.feeds >= 0:
                self.inputs[station.feeds].append(position)

    def operate(self, position: int) -> Generator[simpy.Event, None, None]:
        station, env, started = self.stations[position], self.env, 0
        places, idle = PLACES // CREWS[station.arm].size, self.idle[station.arm]
        while env.now < self.deadline:
            size = self._next_lot(position, started)
            if size is None:
                self.starved[position] = env.event()
                yield self.starved[position]
                continue
            if size <= 0:
                break
            yield self.pool.get(places)
            skill = idle.popleft()
            good, minutes = self._work(station, size, skill)
            yield env.timeout(minutes)
            idle.append(skill)
            self.pool.put(places)
            started += size
            self.made[position] += good
            self._wake(station.feeds)
        self.stopped[position] = True
        self._wake(station.feeds)

    def _next_lot(self, position: int, started: int) -> int | None:
        """As many parts as are there, up to a lot. None while under half a lot waits and more may come."""
        station = self.stations[position]
        wanted = size = min(self.lot, station.order - self.made[position], station.kits - started)
        for source in self.inputs[position]:
            waiting = self.made[source] - started
            if 2 * waiting < wanted and not self.stopped[source]:
                return None
            size = min(size, waiting)
        return size

    def _work(self, station: Station, size: int, skill: float) -> tuple[int, float]:
        """A lot's good parts and its minutes. Of a lot that runs into the deadline, the finished parts count."""
        process, rng = station.process, self.rng
        slips = station.complexity * (1 - skill) ** 2
        reworked = rng.binomial(size, min(1.0, process.rework * slips))
        pace = 1 + (0.5 + station.complexity) * (STANDARD_SKILL - skill)
        shape = 4 * (size + REWORK_TIME * reworked)  # each part's time is gamma, with a standard deviation of half
        working = station.minutes * pace * rng.standard_gamma(shape) / 4
        left = self.deadline - self.env.now - process.setup_minutes
        if working > left:
            size = max(0, int(size * left / working))
        return size - rng.binomial(size, process.scrap * slips), process.setup_minutes + working

    def _wake(self, position: int) -> None:
        if position in self.starved:
            self.starved.pop(position).succeed()
