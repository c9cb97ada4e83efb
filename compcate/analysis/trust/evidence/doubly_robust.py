"""A noisy stand-in for each unit's effects, whose mean is right if the outcome model or the propensity is."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import nnls

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.runs import Runs
from compcate.arrays import BoolArray, FloatArray
from compcate.models.propensity import DoublyRobust, blend


def doubly_robust(runs: Runs, fits: Iterable[CrossFit], among: BoolArray | slice = slice(None)) -> DoublyRobust:
    """A row for each of `runs.comparable[among]`, with the blend of the models' held-out outcomes as expected."""
    units = runs.comparable[among]
    expected = blend(np.stack([fit.outcome[units] for fit in fits], axis=-1), runs.outcome[units])
    return DoublyRobust(expected, runs.outcome[units], runs.chance[among])


def over_control(by_arm: FloatArray) -> FloatArray:
    """(units, arms) outcomes as effects: the control's column is 0."""
    return by_arm - by_arm[:, :1]


def held_out_effects(runs: Runs, fit: CrossFit) -> FloatArray:
    """(comparable, arms)"""
    return over_control(fit.outcome[runs.comparable])


def noise_weights(robust: DoublyRobust) -> FloatArray:
    """With a mean of 1: less for noisy units, where noise is a + b |expected outcome|. Even noise weighs evenly.

    Adding the mean noise keeps the quietest units, whose effects matter least, from deciding alone.
    """
    seen, size = ~np.isnan(robust.residual), np.abs(robust.expected) / (np.abs(robust.expected).mean() or 1.0)
    (base, slope), _ = nnls(np.column_stack([np.ones(seen.sum()), size[seen]]), np.abs(robust.residual[seen]))
    noise = base + slope * size.mean(axis=1)
    weight = (1 + noise / (noise.mean() or 1.0)) ** -2.0
    return weight / weight.mean()
