"""Production lines that no model is trained on, with the simulator's truth for treating some of their stations.

python -m benchmarks.manufacturing_truth    makes the file again, in about two minutes
"""

import itertools
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from compcate import Units
from compcate.domains.manufacturing.orders import draw_orders
from compcate.domains.manufacturing.simulation import Line, lines, replicate
from compcate.domains.manufacturing.trials import draw_design

PATH = Path(__file__).with_name("manufacturing_truth.parquet")
SEED = 2027  # the recording's orders have seed 0
LINES, ADVISED = 500, 200  # ten and four on each layout
BUDGET = 3
REPLICATIONS = 256
# The search for the best stations runs every choice a few times, then ever fewer choices ever more often.
_ROUNDS = ((8, 30), (64, 4), (512, 1))  # (runs, choices kept)


@cache
def orders() -> Units:
    """The lines, without arms or outcomes."""
    return draw_orders(LINES, SEED)


def truth() -> pd.DataFrame:
    """A row for each row of `orders()`. For each case, its arm in `arm_CASE` and its mean outcome in `CASE`.

    The cases are none, all, share, few, class and best. The last treats the best stations within `BUDGET`, on the
    first `ADVISED` lines, and its outcomes come from other runs than those that chose them.
    """
    return pd.read_parquet(PATH)


def expected(units: Units, arm: np.ndarray, runs: int = REPLICATIONS, stream: int = 0) -> np.ndarray:
    """(rows,) each station's mean outcome."""
    made = [replicate(line, runs, [SEED, stream, number]) for number, line in enumerate(lines(units, arm))]
    return np.concatenate(made, axis=1).mean(axis=0)


def best_stations(line: Line, number: int) -> tuple[int, ...]:
    stations, demand, hours = line
    either = [(station, replace(station, arm=1)) for station in stations]
    choices = [each for count in range(BUDGET + 1) for each in itertools.combinations(range(len(stations)), count)]
    for runs, kept in _ROUNDS:
        tried = (([pair[at in choice] for at, pair in enumerate(either)], demand, hours) for choice in choices)
        made = np.array([replicate(each, runs, [SEED, 1, number, runs])[:, 0].mean() for each in tried])
        choices = [choices[at] for at in np.argsort(-made, kind="stable")[:kept]]
    return choices[0]


def main() -> None:
    units = orders()
    none = np.zeros(len(units.tree), np.int64)
    best = none.copy()
    for number, line in enumerate(itertools.islice(lines(units, none), ADVISED)):
        best[units.root[number] + np.array(best_stations(line, number), np.int64)] = 1
    arms = {"none": none, "all": none + 1, **draw_design(units, SEED), "best": best}
    table = pd.DataFrame({"unit_id": units.ids[units.unit], "node_id": units.node_id})
    for case, arm in arms.items():
        table[f"arm_{case}"], table[case] = arm.astype(np.int8), expected(units, arm).astype(np.float32)
    table.to_parquet(PATH, compression="zstd")


if __name__ == "__main__":
    main()
