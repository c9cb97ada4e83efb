"""Observational data from experimental data: hide one arm of each unit, with a probability that follows a score."""

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.domains.base import BiasSource, Domain
from compcate.units import Units

MAX_BIAS = 10.0


def treatment_probability(score: FloatArray, strength: float) -> FloatArray:
    """P(T=1) for each unit, within .01-.99 and rising with its score's rank; strength 0 is a fair coin."""
    centred_rank = (pd.Series(score).rank().to_numpy() - 0.5) / len(score) - 0.5
    return np.clip(1 / (1 + np.exp(-strength * centred_rank)), 0.01, 0.99)


def observational(
    domain: Domain, runs: Units, strength: float, source: BiasSource, seed: int
) -> tuple[Units, pd.DataFrame]:
    """The units with one arm's outcomes, and by unit the `score`, the `probability` of treatment and the `treatment`.

    A unit that was measured under one arm only keeps it. One seed uses the same random numbers at every strength,
    so a stronger bias moves only the units that it must.
    """
    score = domain.bias_score(runs, source)
    probability = treatment_probability(score, strength)
    drawn = np.random.default_rng([seed, 2]).random(len(runs)) < probability
    control, treated = (np.bincount(runs.tree_unit, runs.measured & (runs.tree_arm == arm)) > 0 for arm in (0, 1))
    treatment = np.where(control & treated, drawn, treated).astype(np.int64)
    seen = runs.observe(treatment)
    if domain.same_tree:
        seen = seen.take_trees(seen.tree_of[np.arange(len(seen)), treatment])
    columns = {"score": score, "probability": np.where(control & treated, probability, np.nan), "treatment": treatment}
    return seen, pd.DataFrame(columns, index=runs.ids)
