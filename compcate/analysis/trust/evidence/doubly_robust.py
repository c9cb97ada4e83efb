"""A noisy stand-in for each unit's effect, whose mean is right if the outcome model or the propensity is."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.runs import Runs
from compcate.arrays import FloatArray

LEAST_CHANCE = 0.02  # so that no run counts for more than 50


@dataclass(frozen=True, eq=False)
class DoublyRobust:
    """A row for each of `Runs.comparable`."""

    expected: FloatArray  # (units, 2) the blend of the models' held-out outcomes
    residual: FloatArray  # (units, 2) measured less expected; NaN where not measured
    chance: FloatArray  # (units, 2) of being measured, at least LEAST_CHANCE

    @classmethod
    def of(cls, runs: Runs, fits: Collection[CrossFit]) -> "DoublyRobust":
        outcome = runs.outcome[runs.comparable]
        expected = blend(np.stack([fit.outcome[runs.comparable] for fit in fits], axis=-1), outcome)
        return cls(expected, outcome - expected, runs.chance.clip(min=LEAST_CHANCE))

    @property
    def effect(self) -> FloatArray:
        """m1 + (y1 - m1) / p1 - m0 - (y0 - m0) / p0, without the residual of an arm that was not measured.

        Where every unit was measured under both arms, this is the measured effect.
        """
        return (self.expected + np.nan_to_num(self.residual) / self.chance) @ [-1.0, 1.0]

    @property
    def weight(self) -> FloatArray:
        """With a mean of 1: less for noisy units, where noise is a + b |expected outcome|. Even noise weighs evenly.

        Adding the mean noise keeps the quietest units, whose effects matter least, from deciding alone.
        """
        seen, size = ~np.isnan(self.residual), np.abs(self.expected) / (np.abs(self.expected).mean() or 1.0)
        (base, slope), _ = nnls(np.column_stack([np.ones(seen.sum()), size[seen]]), np.abs(self.residual[seen]))
        noise = base + slope * size.mean(axis=1)
        weight = (1 + noise / (noise.mean() or 1.0)) ** -2.0
        return weight / weight.mean()


def blend(predicted: FloatArray, outcome: FloatArray) -> FloatArray:
    """(units, 2, models) -> (units, 2): the weighted mean of the models that is closest to the measured outcomes."""
    seen = ~np.isnan(outcome)
    filled = np.where(np.isnan(predicted), np.nanmean(outcome, axis=0)[:, None], predicted)
    errors = filled[seen] - outcome[seen][:, None]
    errors /= np.linalg.norm(errors, axis=0).min() or 1.0
    # Least squares with one row that asks for a sum of 1 has, once scaled, the solution under that constraint.
    weights = nnls(np.vstack([errors, np.ones(errors.shape[1])]), np.append(np.zeros(len(errors)), 1))[0]
    return filled @ (weights / weights.sum())
