"""The plant's event loop, compiled in memory on first use. Judging advice takes millions of runs.

Events of one instant happen in the order in which they arose, and the pool serves first come, first served. The tests
hold every run to that of a plain SimPy model with the same random numbers.
"""

import numba
import numpy as np
import numpy.typing as npt

from compcate.arrays import FloatArray, IntArray

REWORK_TIME = 0.6  # of a part's own time
STANDARD_SKILL = 0.85  # works at the standard time
LEAST_SKILL = 0.3

_GIVEN = [(name, np.int64) for name in ("feeds", "kits", "order", "arm", "places")]
_GIVEN_RATES = [(name, np.float64) for name in ("minutes", "complexity", "setup_minutes", "scrap", "rework")]
# What changes in a run. `size`, `good`, `skill` and `ends` belong to the lot in hand.
_STATE = [(name, np.int64) for name in ("made", "started", "size", "good", "stopped", "starved")]
STATION = np.dtype([*_GIVEN, *_GIVEN_RATES, *_STATE, ("skill", np.float64), ("ends", np.float64)])

Stations = npt.NDArray[np.void]

_LOOK, _STAFFED, _RETURNED = range(3)  # a station looks for work; it has got its worker; a worker is back in the pool
_STARVED = -(2**62)  # in place of a lot's size


def play(
    line: Stations,
    turns: IntArray,
    crews: FloatArray,
    places: int,
    lot: int,
    deadline: float,
    runs: int,
    rng: np.random.Generator,
) -> FloatArray:
    """(runs, stations) good parts. `turns` orders the stations at the start; a crew is (size, mean skill, spread)."""
    made = np.zeros((runs, len(line)))
    # Queues, each a ring: this instant's events, the stations that wait for a worker, and each crew's idle workers.
    due, waiting = np.zeros((2 * len(line) + 2, 2), np.int64), np.zeros(len(line), np.int64)
    idle, next_idle = np.zeros((len(crews), places)), np.zeros((len(crews), 2), np.int64)
    _play(line, turns, crews, places, lot, deadline, rng, due, waiting, idle, next_idle, made)
    return made


@numba.njit(nogil=True)
def _play(
    line: Stations,
    turns: IntArray,
    crews: FloatArray,
    places: int,
    lot: int,
    deadline: float,
    rng: np.random.Generator,
    due: IntArray,
    waiting: IntArray,
    idle: FloatArray,
    next_idle: IntArray,
    made: FloatArray,
) -> None:
    count, ring = len(line), len(due)
    for run in range(len(made)):
        for arm in range(len(crews)):
            next_idle[arm, 0], next_idle[arm, 1] = 0, int(crews[arm, 0])  # where to take one, and to put one back
            for worker in range(next_idle[arm, 1]):
                idle[arm, worker] = min(max(rng.normal(crews[arm, 1], crews[arm, 2]), LEAST_SKILL), 1.0)
        for at in range(count):
            station = line[at]
            station["made"] = station["started"] = station["stopped"] = station["starved"] = 0
            station["ends"] = np.inf
            due[at, 0], due[at, 1] = _LOOK, turns[at]
        now, free, handled, raised, served, queued = 0.0, places, 0, count, 0, 0
        while True:
            if handled < raised:
                event, at = due[handled % ring, 0], due[handled % ring, 1]
                handled += 1
            else:
                event, at = _LOOK, _first_to_end(line)
                if at < 0:
                    break
                station = line[at]
                now, station["ends"], arm = station["ends"], np.inf, station["arm"]
                idle[arm, next_idle[arm, 1] % places] = station["skill"]
                next_idle[arm, 1] += 1
                free += station["places"]
                station["started"] += station["size"]
                station["made"] += station["good"]
                due[raised % ring, 0] = _RETURNED
                raised = _wake(line, station["feeds"], due, raised + 1)
            station = line[at]
            if event == _STAFFED:
                station["skill"] = idle[station["arm"], next_idle[station["arm"], 0] % places]
                next_idle[station["arm"], 0] += 1
                _work(line, at, now, deadline, rng)
                continue
            if event == _LOOK:
                station["size"] = _next_lot(line, at, lot) if now < deadline else 0
                if station["size"] == _STARVED:
                    station["starved"] = 1
                    continue
                if station["size"] <= 0:
                    station["stopped"] = 1
                    raised = _wake(line, station["feeds"], due, raised)
                    continue
                waiting[queued % count] = at
                queued += 1
            while served < queued and line[waiting[served % count]]["places"] <= free:
                free -= line[waiting[served % count]]["places"]
                due[raised % ring, 0], due[raised % ring, 1] = _STAFFED, waiting[served % count]
                served, raised = served + 1, raised + 1
        for at in range(count):
            made[run, at] = line[at]["made"]


@numba.njit(inline="always")
def _first_to_end(line: Stations) -> int:
    """The station whose lot is done soonest; -1 if none is at work."""
    first, soonest = -1, np.inf
    for at in range(len(line)):
        if line[at]["ends"] < soonest:
            first, soonest = at, line[at]["ends"]
    return first


@numba.njit
def _wake(line: Stations, at: int, due: IntArray, raised: int) -> int:
    """Have a starved station look for work again. Gives the new count of events."""
    if at < 0 or not line[at]["starved"]:
        return raised
    line[at]["starved"] = 0
    due[raised % len(due), 0], due[raised % len(due), 1] = _LOOK, at
    return raised + 1


@numba.njit
def _next_lot(line: Stations, at: int, lot: int) -> int:
    """As many parts as are there, up to a lot. `_STARVED` while under half a lot waits and more may come."""
    station = line[at]
    wanted = size = min(lot, station["order"] - station["made"], station["kits"] - station["started"])
    for source in range(len(line)):
        if line[source]["feeds"] == at:
            there = line[source]["made"] - station["started"]
            if 2 * there < wanted and not line[source]["stopped"]:
                return _STARVED
            size = min(size, there)
    return size


@numba.njit
def _work(line: Stations, at: int, now: float, deadline: float, rng: np.random.Generator) -> None:
    """Settle a lot's good parts and its end. Of a lot that runs into the deadline, the finished parts count."""
    station = line[at]
    size, skill = station["size"], station["skill"]
    slips = station["complexity"] * (1 - skill) ** 2
    reworked = rng.binomial(size, min(1.0, station["rework"] * slips))
    pace = 1 + (0.5 + station["complexity"]) * (STANDARD_SKILL - skill)
    shape = 4 * (size + REWORK_TIME * reworked)  # each part's time is gamma, with a standard deviation of half
    working = station["minutes"] * pace * rng.standard_gamma(shape) / 4
    left = deadline - now - station["setup_minutes"]
    if working > left:
        size = max(0, int(size * left / working))
    station["good"] = size - rng.binomial(size, station["scrap"] * slips)
    station["ends"] = now + (station["setup_minutes"] + working)
