"""A category with very many levels as a few numbers: what each level does to the outcome, the arm and the effect.

A level's mean outcome and its share of each arm are taken from the rows that the model then learns from, and not from
other folds. Adjusting for the shares is Mundlak's (1978) form of a fixed effect for each level, which is exact; means
from other folds are noisy stand-ins, and leave confounding behind.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.units import trees
from compcate.units.units import Units

LEAST_UNITS = 5  # of a level, for its outcomes to be averaged: with fewer, a row's score is mostly its own outcome
_BY_CHANCE = 0.002  # a score is kept if levels that do nothing would differ so much less often; 500 columns let in one
_LINEAR_WITHIN = 3  # spreads of a class's outcomes; beyond them outcomes count by their logarithm
_ROWS_FOR_A_SLOPE = 10
_LEAST_WITHIN = 0.02  # of the arm's variance, within levels. With less, the level's share is the arm itself


@dataclass(frozen=True)
class LevelScores:
    """An empty cell, or a level that is not listed, scores 0."""

    levels: list[str]
    names: list[str]
    values: FloatArray  # (levels, names)

    def of(self, cells: pd.Series) -> FloatArray:
        return np.pad(self.values, ((0, 1), (0, 0)))[pd.Index(self.levels).get_indexer(cells)]


@dataclass(frozen=True)
class Scorer:
    """The measured rows of some units, with what their class, arm, numbers and inputs leave of their outcomes."""

    units: Units
    rows: IntArray
    arms: FloatArray  # (rows, arms - 1) indicators, less their class's mean
    residual: FloatArray

    @classmethod
    def of(cls, units: Units, numbers: FloatArray) -> "Scorer":
        own = ~np.isnan(units.outcome)
        outcome = np.where(own, units.outcome, units.unit_outcome[units.tree])
        rows = np.flatnonzero(~np.isnan(outcome) & (units.arm >= 0))
        fed = units.parent >= 0
        inputs = np.bincount(units.parent[fed], np.nan_to_num(units.outcome[fed]), len(fed))
        arms, residual = np.eye(units.n_arms)[units.arm[rows], 1:], np.zeros(len(rows))
        for group in filter(len, trees.groups((2 * units.component + own)[rows])):
            arms[group] -= arms[group].mean(axis=0)
            known = _tamed(np.column_stack([outcome[rows[group]], inputs[rows[group]], numbers[rows[group]]]))
            y, x = known[:, 0], np.column_stack([arms[group], known[:, 1:]])
            x = x[:, x.any(axis=0)][:, : len(group) // _ROWS_FOR_A_SLOPE]
            residual[group] = y - x @ np.linalg.lstsq(x, y)[0]
        return cls(units, rows, arms, residual)

    def scores(self, cells: pd.Series) -> tuple[LevelScores, float]:
        """The scores that the data show, and the chance that levels which do nothing would show as much."""
        code, levels = pd.factorize(cells, sort=True)
        filled = code[self.rows] >= 0
        level, rows = code[self.rows][filled], self.rows[filled]
        size = np.bincount(np.unique(self.units.unit[rows] * len(levels) + level) % len(levels), minlength=len(levels))
        arms, residual = self.arms[filled], self.residual[filled]
        found = {}
        if (size > 1).sum() > 1:
            # A tree's rows share their luck, so together they are one observation of a level.
            cell = pd.factorize(self.units.tree[rows] * len(levels) + level)[0]
            within = arms - pd.DataFrame(arms).groupby(level).transform("mean").to_numpy()
            varies = (within**2).sum(axis=0) > _LEAST_WITHIN * (arms**2).sum(axis=0)
            # The arm's effect is taken from within levels, where the level cannot confound it.
            residual = residual - arms[:, varies] @ np.linalg.lstsq(within[:, varies], residual)[0]
            enough = (size >= LEAST_UNITS)[level]
            found["outcome"] = _shrunk(residual, 1.0 * enough, cell, level, len(levels))
            own = residual - pd.Series(residual).groupby(level).transform("mean").to_numpy()
            for arm in np.flatnonzero(varies):
                label, apart = self.units.arm_labels[arm + 1], within[:, arm]
                found[f"share of {label}"] = _shrunk(arms[:, arm], np.ones(len(rows)), cell, level, len(levels), False)
                slope = np.divide(own, apart, out=np.zeros(len(own)), where=np.abs(apart) > 1e-9)
                many = (size >= 2 * LEAST_UNITS)[level]
                found[f"effect of {label}"] = _shrunk(slope, apart**2 * many, cell, level, len(levels))
        kept = {name: score for name, (score, chance) in found.items() if chance < _BY_CHANCE}
        listed = size > (0 if kept else 1)
        values = np.array(list(kept.values())).reshape(len(kept), len(levels)).T[listed]
        least = min((chance for _, chance in found.values()), default=1.0)
        return LevelScores(levels[listed].tolist(), list(kept), values), least


def _tamed(values: FloatArray) -> FloatArray:
    """Columns centred and on one scale, with 0 for an empty cell, and with no value that can outweigh the rest."""
    frame = pd.DataFrame(values).dropna(axis=1, how="all")
    frame -= frame.median()
    spread = frame.abs().quantile(0.9).replace(0, np.nan).fillna(frame.abs().max())
    tamed = np.arcsinh((frame / (_LINEAR_WITHIN * spread)).fillna(0).to_numpy())
    return np.asarray(tamed - tamed.mean(axis=0))


def _shrunk(
    values: FloatArray, weight: FloatArray, cell: IntArray, level: IntArray, levels: int, shrink: bool = True
) -> tuple[FloatArray, float]:
    """Each level's weighted mean less that of all, and the p-value of a one-way analysis of variance.

    A mean of weight w is shrunk by w t / (w t + s), for the variances t between levels and s within them.
    """
    from scipy.special import fdtrc

    total = np.bincount(cell, weight)
    at = np.zeros(len(total), np.int64)
    at[cell] = level
    kept = total > 1e-12
    y, w, at = np.bincount(cell, weight * values)[kept] / total[kept], (total / np.bincount(cell))[kept], at[kept]
    mass = np.bincount(at, w, levels)
    between, within = int((mass > 0).sum()) - 1, len(y) - int((mass > 0).sum())
    if min(between, within) < 1:
        return np.zeros(levels), 1.0
    y = y - np.average(y, weights=w)
    mean = np.bincount(at, w * y, levels) / np.maximum(mass, 1e-300)
    noise, shown = w @ (y - mean[at]) ** 2 / within + 1e-12, mass @ mean**2 / between
    signal = max(float(shown - noise), 0.0) * between / (mass.sum() - mass @ mass / mass.sum())
    factor = mass * signal / (mass * signal + noise) if shrink else 1.0
    return mean * factor, float(fdtrc(between, within, shown / noise))
