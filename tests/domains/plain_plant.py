"""The plant as a plain SimPy model, to hold the compiled one against."""

import math
from collections import deque

import simpy

from compcate.domains.manufacturing.plant import CREWS, PLACES

REWORK_TIME, STANDARD_SKILL = 0.6, 0.85


def run_line(stations, demand, hours, rng):
    """The good parts that each station has made when time is up."""
    lot = math.ceil(min(demand / 10, 0.75 * hours))  # small enough to flow down the line in the time allowed
    line = _Line(stations, lot, 60 * hours, rng)
    for position in sorted(range(len(stations)), key=lambda position: stations[position].turn):
        line.env.process(line.operate(position))
    line.env.run()
    return line.made


class _Line:
    def __init__(self, stations, lot, deadline, rng):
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

    def operate(self, position):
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

    def _next_lot(self, position, started):
        """As many parts as are there, up to a lot. None while under half a lot waits and more may come."""
        station = self.stations[position]
        wanted = size = min(self.lot, station.order - self.made[position], station.kits - started)
        for source in self.inputs[position]:
            waiting = self.made[source] - started
            if 2 * waiting < wanted and not self.stopped[source]:
                return None
            size = min(size, waiting)
        return size

    def _work(self, station, size, skill):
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

    def _wake(self, position):
        if position in self.starved:
            self.starved.pop(position).succeed()
