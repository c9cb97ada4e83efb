"""Observational data from experimental data: hide one arm of each unit, with a probability that follows a score."""

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.units import Units

MAX_BIAS = 10.0


def treatment_probability(score: FloatArray, strength: float) -> FloatArray:
    """P(T=1) for each unit, within .01-.99 and rising with its score's rank; strength 0 is a fair coin."""
    centred_rank = (pd.Series(score).rank().to_numpy() - 0.5) / len(score) - 0.5
    return np.clip(1 / (1 + np.exp(-strength * centred_rank)), 0.01, 0.99)


def measured_arms(units: Units) -> IntArray:
    """(units,) 0 or 1 where only that arm was measured, 2 where both were, and -1 where neither was."""
    return np.bincount(units.tree_unit, units.measured * (units.tree_arm + 1), len(units)).astype(np.int64) - 1


def assign_treatment(units: Units, probability: FloatArray, seed: int) -> IntArray:
    """(units,) the arm to show. A unit that was measured under one arm only keeps it.

    One seed uses the same random numbers at every strength, so a stronger bias moves only the units that it must.
    """
    drawn = np.random.default_rng([seed, 2]).random(len(units)) < probability
    measured = measured_arms(units)
    return np.where((measured == 0) | (measured == 1), measured, drawn)
