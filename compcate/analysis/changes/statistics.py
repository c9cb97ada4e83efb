"""Weighted means and quantiles, and their intervals from a Bayesian bootstrap (Rubin, 1981).

Weights are (draws, runs). Draw 0 is the data as it is; in each other draw, every cluster has a random weight.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from compcate.analysis.changes.runs import Runs
from compcate.arrays import BoolArray, FloatArray, IntArray

QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
STATISTICS = ("mean", *QUANTILES)
LEVEL = 0.9
DRAWS = 500
# Runs beyond a quantile, in each arm. With 3, one sample in 20 has none there, and its interval falls short.
FEWEST_BEYOND = 3
_CELLS_AT_ONCE = 4_000_000


def weights(runs: Runs, seed: int) -> Iterator[FloatArray]:
    """All the draws, some at a time. On either side, a stratum weighs what its runs of both sides do together."""
    rng, count = np.random.default_rng(seed), len(runs.side)
    cell = 2 * runs.stratum + runs.side
    in_cell = indicators(cell, 2 * runs.stratum.max() + 2)
    once = 1 / np.bincount(runs.units.tree_unit)[runs.units.tree_unit]  # a unit counts once, however many its runs
    step = max(1, _CELLS_AT_ONCE // count)
    for first in range(0, DRAWS + 1, step):
        luck = rng.exponential(size=(min(step, DRAWS + 1 - first), runs.cluster.max() + 1))
        if not first:
            luck[0] = 1
        luck = luck[:, runs.cluster]
        size = ((luck * once) @ in_cell).reshape(len(luck), -1, 2).sum(axis=2)
        own = luck * runs.weight
        yield own / (own @ in_cell)[:, cell] * (size / size.sum(axis=1, keepdims=True))[:, runs.stratum]


def indicators(codes: IntArray, count: int) -> sparse.csr_array:
    """(rows, count)"""
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), (len(codes), count))


def summaries(values: FloatArray, weight: FloatArray) -> FloatArray:
    """(draws, statistics). A quantile q is the least value with at least q of the weight at or below it."""
    order = np.argsort(values)
    share = weight[:, order] / weight.sum(axis=1, keepdims=True)
    below = share.cumsum(axis=1)
    places = [(below < level - 1e-12).sum(axis=1) for level in QUANTILES.values()]
    return np.column_stack([share @ values[order], *(values[order][place] for place in places)])


def effective_count(weight: FloatArray) -> float:
    """How many equally weighted runs would be as precise (Kish, 1965)."""
    return float(weight.sum() ** 2 / (weight**2).sum())


def runs_needed(statistic: str) -> int:
    """The runs of each arm that an interval needs."""
    return round(FEWEST_BEYOND / (1 - QUANTILES[statistic])) if statistic in QUANTILES else 2


def widening(runs: Runs, rows: IntArray) -> float:
    """By how much the bootstrap understates the doubt in few runs: as a normal interval does beside Student's."""
    count, cells = min((len(own), len(set(own))) for own in (runs.stratum[rows][runs.side[rows] == s] for s in (0, 1)))
    freedom = max(1, min(count - cells, len(set(runs.cluster[rows])) - 1))
    tail = (1 + LEVEL) / 2
    return float(stdtrit(freedom, tail) / ndtri(tail) * np.sqrt((count + cells) / max(count - cells, 1)))


def interval(draws: FloatArray, wider: float) -> tuple[FloatArray, FloatArray]:
    """From (draws, ...) of which the first is the estimate."""
    lower, upper = np.quantile(draws[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    return draws[0] - wider * np.maximum(draws[0] - lower, 0), draws[0] + wider * np.maximum(upper - draws[0], 0)


def stand_out(draws: FloatArray, wider: float) -> BoolArray:
    """(columns,) which changes are further from 0 than chance takes the furthest of them all.

    Distance is measured twice, each with half of the allowed error: as it is, which finds the large changes, and
    in standard errors, which finds the precise ones.
    """
    spread, clear = draws[1:].std(axis=0), np.zeros(draws.shape[1], bool)
    for scale in (np.ones_like(spread), np.maximum(spread, 1e-9 * spread.max() or 1.0)):
        furthest = np.quantile((np.abs(draws[1:] - draws[0]) / scale).max(axis=1), (1 + LEVEL) / 2)
        clear |= np.abs(draws[0]) / scale > wider * furthest
    return clear
