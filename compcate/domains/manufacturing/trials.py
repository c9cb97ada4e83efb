"""Runs in which only some stations are treated, by a design that is drawn from a seed and reads no outcome."""

from pathlib import Path

import numpy as np
import pandas as pd

from compcate.arrays import IntArray
from compcate.domains.manufacturing.simulation import lines, replicate
from compcate.domains.recordings import write_about
from compcate.io.tables import write_table
from compcate.progress import Progress
from compcate.units import Units

DESIGNS = ("share", "few", "class")
MOST_FEW = 4  # stations; budgets are usually this small
_STREAM = 12  # keeps these random numbers apart from those of the whole-line runs


def draw_design(orders: Units, seed: int) -> dict[str, IntArray]:
    """For each of `DESIGNS`, each station's arm (rows,): a random share of a line, one to four stations, one class."""
    rng, tree, count = np.random.default_rng([seed, _STREAM]), orders.tree, len(orders.tree_unit)
    first = np.searchsorted(tree, np.arange(count))
    shuffled = np.lexsort((rng.random(len(tree)), tree))
    place = shuffled.argsort() - first[tree]
    share = rng.random(len(tree)) < rng.random(count)[tree]
    few = place < rng.integers(1, MOST_FEW + 1, count)[tree]
    # Of the classes that a line has, each is as likely as any other.
    lot = rng.random((count, len(orders.classes)))[tree, orders.component]
    one_class = lot == np.maximum.reduceat(lot, first)[tree]
    return {name: treated.astype(np.int64) for name, treated in zip(DESIGNS, (share, few, one_class), strict=True)}


def run_parts(orders: Units, seed: int, progress: Progress = lambda done: None) -> pd.DataFrame:
    """One run of each order under each design: `unit_id`, `run_id`, `node_id`, `treatment` and `outcome`."""
    tables = []
    for kind, (name, arm) in enumerate(draw_design(orders, seed).items()):
        made = [replicate(line, 1, [seed, _STREAM, number, kind])[0] for number, line in enumerate(lines(orders, arm))]
        keys = {"unit_id": orders.ids[orders.unit], "run_id": name, "node_id": orders.node_id}
        tables.append(pd.DataFrame(keys | {"treatment": arm, "outcome": np.concatenate(made)}))
        progress((kind + 1) / len(DESIGNS))
    return pd.concat(tables, ignore_index=True)


def record_parts(orders: Units, path: Path, seed: int, progress: Progress) -> None:
    write_table(run_parts(orders, seed, progress), path)
    write_about(path, len(orders), {"seed": seed, "designs": DESIGNS, "numpy": np.__version__})
