"""The plant, run on units."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.domains.base import Sample
from compcate.domains.building import class_positions, required_covariate, under_both_arms
from compcate.domains.manufacturing.orders import CLASSES, LIMITS, STOCKS, draw_orders, plan
from compcate.domains.manufacturing.plant import PROCESSES, Station, run_line
from compcate.domains.recordings import write_recording
from compcate.progress import Progress
from compcate.units import Units

REPLICATIONS = 8
RECORDED_UNITS = 10_000

Line = tuple[list[Station], float, float]  # stations, demand, hours


def lines(units: Units, arm: IntArray) -> Iterator[Line]:
    """Each tree as the plant takes it. Planned covariates are worked out afresh, so an edit cannot leave them stale."""
    processes, component = list(PROCESSES.values()), class_positions(units, CLASSES)
    units = plan(units)
    kits = np.full(len(component), np.inf)
    for stock in STOCKS:
        used = np.array([stock in process.stocks for process in processes])[component]
        kits = np.where(used, np.minimum(kits, required_covariate(units, stock, used, within=(0, 1e9))), kits)
    first = np.searchsorted(units.tree, np.arange(len(units.tree_unit) + 1))
    # By name, n9 before n10, so that the order of a table's rows decides nothing.
    turns = {name: turn for turn, name in enumerate(sorted(set(units.node_id), key=lambda name: (len(name), name)))}
    columns = (
        [processes[position] for position in component],
        np.where(units.parent < 0, -1, units.parent - first[units.tree]).tolist(),
        required_covariate(units, "minutes").tolist(),
        required_covariate(units, "complexity", within=LIMITS["complexity"]).tolist(),
        kits.astype(int).tolist(),
        units.covariates["order"].astype(int).tolist(),
        arm.tolist(),
        [turns[name] for name in units.node_id],
    )
    stations = [Station(*row) for row in zip(*columns, strict=True)]
    demand, hours = units.covariates[["unit_demand", "unit_hours"]].to_numpy(float)[units.root].T.tolist()
    for tree in range(len(units.tree_unit)):
        yield stations[first[tree] : first[tree + 1]], demand[tree], hours[tree]


def replicate(line: Line, runs: int, seed: list[int]) -> FloatArray:
    """(runs, stations) parts made."""
    return run_line(*line, np.random.default_rng(seed), runs)


def run_orders(
    size: int, seed: int, replications: int = REPLICATIONS, progress: Progress = lambda done: None
) -> Sample:
    """New orders, each run once under each arm. The truth is the mean of further runs, independent of that one."""
    units = draw_orders(size, seed)
    arms = [lines(units, np.full(len(units.tree), arm)) for arm in (0, 1)]
    made = []
    for number, pair in enumerate(zip(*arms, strict=True)):
        made.append(np.stack([replicate(pair[arm], 1 + replications, [seed, number, arm]) for arm in (0, 1)], axis=2))
        progress((number + 1) / size)
    runs = np.concatenate(made, axis=1)  # (runs, rows, arms)
    return Sample(*under_both_arms(units, runs[0], runs[1:].mean(axis=0)))


def record(path: Path, size: int, seed: int, replications: int, progress: Progress) -> None:
    about = {"seed": seed, "replications": replications, "numpy": np.__version__}
    write_recording(run_orders(size, seed, replications, progress), path, about)
