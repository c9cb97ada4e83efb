"""Observational data from experimental data: show one arm of each unit, with a probability that follows a score."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from compcate.arrays import FloatArray
from compcate.domains.base import BiasSource, Domain
from compcate.units import MIXED, Units

MAX_BIAS = 10.0
LEAST_CHANCE = 0.01  # of any arm, as in the paper


def arm_probabilities(score: FloatArray, strength: float, arms: int) -> FloatArray:
    """(units, arms) the higher a unit's score ranks, the more it favours the later arms; strength 0 favours none.

        P(arm k) ∝ exp(strength * r * k / (arms - 1)),  r the score's rank from -.5 to .5

    An arm below `LEAST_CHANCE` is raised to it, at the others' expense.
    """
    centred_rank = (pd.Series(score).rank().to_numpy() - 0.5) / len(score) - 0.5
    above = (softmax(strength * np.outer(centred_rank, np.linspace(0, 1, arms)), axis=1) - LEAST_CHANCE).clip(min=0)
    return LEAST_CHANCE + above / above.sum(axis=1, keepdims=True) * (1 - arms * LEAST_CHANCE)


def observational(
    domain: Domain, runs: Units, strength: float, source: BiasSource, seed: int
) -> tuple[Units, pd.DataFrame]:
    """The units with one arm's outcomes, and by unit the `score`, the `probability` of treatment and the `treatment`.

    With more than two arms, `probability` is that of any but the control, and `probability_LABEL` that of each.
    A unit gets one of the arms that it was measured under, and keeps any runs with some parts treated. One seed uses
    the same random numbers at every strength, so a stronger bias moves only the units that it must.
    """
    score, measured = domain.bias_score(runs, source), np.zeros((len(runs), runs.n_arms), bool)
    whole = runs.measured & (runs.tree_arm >= 0)
    measured[runs.tree_unit[whole], runs.tree_arm[whole]] = True
    chance = arm_probabilities(score, strength, runs.n_arms) * measured
    chance /= np.where(measured.any(axis=1), chance.sum(axis=1), 1)[:, None]
    this_or_later = chance[:, :0:-1].cumsum(axis=1)
    treatment = (np.random.default_rng([seed, 2]).random(len(runs))[:, None] < this_or_later).sum(axis=1)

    seen, mixed = runs.observe(treatment), runs.tree_arm == MIXED
    if mixed.any():
        seen = replace(
            seen,
            outcome=np.where(mixed[runs.tree], runs.outcome, seen.outcome),
            unit_outcome=np.where(mixed, runs.unit_outcome, seen.unit_outcome),
            at_least=np.where(mixed, runs.at_least, seen.at_least),
        )
    elif domain.same_tree:
        seen = seen.take_trees(np.union1d(np.flatnonzero(seen.measured), seen.tree_of[np.arange(len(seen)), treatment]))
    chance[measured.sum(axis=1) < 2] = np.nan
    columns = {"score": score, "probability": chance[:, 1:].sum(axis=1), "treatment": treatment}
    if runs.n_arms > 2:
        columns |= {f"probability_{label}": own for label, own in zip(runs.arm_labels, chance.T, strict=True)}
    return seen, pd.DataFrame(columns, index=runs.ids)
