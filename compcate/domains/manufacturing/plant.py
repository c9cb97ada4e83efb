"""A production line: its crews, its stations, and runs of it.

Stations make parts in lots. A lot needs a part from every input station and a kit from the station's own stock for
each of its parts, and one worker from the shared pool, whose skill sets its time, its scrap and its rework.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray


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


def run_line(
    stations: Sequence[Station], demand: float, hours: float, rng: np.random.Generator, runs: int = 1
) -> FloatArray:
    """(runs, stations) the good parts that each station has made when time is up."""
    from compcate.domains.manufacturing.events import STATION, play  # compiles, which reading a recording need not

    lot = math.ceil(min(demand / 10, 0.75 * hours))  # small enough to flow down the line in the time allowed
    table = np.zeros(len(stations), STATION)
    for name in ("feeds", "minutes", "complexity", "kits", "order", "arm"):
        table[name] = [getattr(station, name) for station in stations]
    for name in ("setup_minutes", "scrap", "rework"):
        table[name] = [getattr(station.process, name) for station in stations]
    table["places"] = [PLACES // CREWS[station.arm].size for station in stations]
    crews = np.array([(crew.size, crew.mean_skill, crew.skill_spread) for crew in CREWS])
    turns = np.argsort([station.turn for station in stations], kind="stable")
    return play(table, turns, crews, PLACES, lot, 60.0 * hours, runs, rng)
