"""Orders on 50 layouts of line, with what a planner knows of them before any worker is chosen."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.domains.building import build_units, required_covariate
from compcate.domains.manufacturing.plant import PROCESSES
from compcate.units import Units

CLASSES = list(PROCESSES)
STOCKS = ("raw_material", "fasteners", "electronics", "misc_parts")
PLANNED = ("order", "utilisation", "unit_stations", "unit_work_minutes", "unit_workers_needed")
"""Covariates that `plan` works out from the others."""

LAYOUTS = 50
DEPTHS = range(3, 9)
SCRAP_ALLOWANCE = 1.04  # per station downstream
LIMITS = {"unit_demand": (1, 20_000), "unit_hours": (1, 2000), "minutes": (0.01, 1000), "complexity": (0, 1)}


@cache
def layouts() -> list[list[tuple[int, int]]]:
    """For each layout, each station's class and the position of the station that it feeds. An assembly ends it."""
    rng, found = np.random.default_rng(50), list[list[tuple[int, int]]]()
    while len(found) < LAYOUTS:
        layout = _layout(DEPTHS[-1 - len(found) % len(DEPTHS)], rng)
        if layout not in found:
            found.append(layout)
    return found


def _layout(depth: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    stations: list[tuple[int, int]] = []
    pending = [(-1, depth - 1)]
    for feeds, height in pending:
        shares = [0.4, 0.3, 0.15, 0.15] if height else [0.7, 0, 0.3, 0]
        name = "Assembly" if feeds < 0 else CLASSES[rng.choice(len(CLASSES), p=shares)]
        if height:
            fewest, most = PROCESSES[name].inputs
            side_branches = rng.integers(min(height, 3), size=rng.integers(max(fewest, 1), most + 1) - 1)
            pending += [(len(stations), int(below)) for below in (height - 1, *side_branches)]
        stations.append((CLASSES.index(name), feeds))
    return stations


def draw_orders(size: int, seed: int) -> Units:
    """Units without outcomes, on each layout in turn. Stocks are counted in kits, of which a part takes one."""
    rng = np.random.default_rng(seed)
    lines = [layouts()[number % LAYOUTS] for number in range(size)]
    unit = np.repeat(np.arange(size), [len(line) for line in lines])
    component, feeds = np.concatenate(lines).T
    parent = np.where(feeds < 0, -1, feeds + np.searchsorted(unit, unit))
    quickest, slowest = np.array([process.minutes for process in PROCESSES.values()])[component].T
    given = {
        "minutes": rng.uniform(quickest, slowest).round(1),
        "complexity": rng.uniform(0.1, 0.9, len(unit)).round(2),
        "unit_demand": rng.integers(5, 1001, size)[unit].astype(float),
        "unit_hours": 8.0 * rng.integers(2, 11, size)[unit],
    }
    ids = [f"line{number % LAYOUTS + 1:02}-{number // LAYOUTS + 1:03}" for number in range(size)]
    units = plan(build_units(ids, CLASSES, unit, parent, component, pd.DataFrame(given)))
    supplied = units.covariates["order"].to_numpy() * rng.uniform(0.8, 1.4, size)[unit]
    stocks = {}
    for stock in STOCKS:
        used = np.array([stock in process.stocks for process in PROCESSES.values()])[component]
        stocks[stock] = np.where(used, np.ceil(supplied * rng.uniform(0.9, 1.3, len(unit))), np.nan)
    columns = units.covariates.assign(**stocks)
    return replace(units, covariates=columns[sorted(columns, key=lambda name: name.startswith("unit_"))])


def plan(units: Units) -> Units:
    """The units with their `PLANNED` covariates, by rough-cut capacity planning at standard times."""
    minutes = required_covariate(units, "minutes", within=LIMITS["minutes"])
    demand, hours = (
        required_covariate(units, name, units.parent < 0, within=LIMITS[name])[units.root][units.tree]
        for name in ("unit_demand", "unit_hours")
    )
    return replace(
        units, covariates=units.covariates.assign(**planned(units.tree, units.depth, minutes, demand, hours))
    )


def planned(
    tree: IntArray, depth: IntArray, minutes: FloatArray, demand: FloatArray, hours: FloatArray
) -> dict[str, FloatArray]:
    """Each has a row per station."""
    order = np.ceil(demand * SCRAP_ALLOWANCE ** np.minimum(depth - 1, 100) - 1e-9)
    utilisation = order * minutes / (60 * hours)
    return {
        "order": order,
        "utilisation": utilisation.round(3),
        "unit_stations": np.bincount(tree)[tree].astype(float),
        "unit_work_minutes": np.bincount(tree, minutes).round(1)[tree],
        "unit_workers_needed": np.bincount(tree, utilisation).round(2)[tree],
    }
