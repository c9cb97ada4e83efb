"""How close estimated effects are to true ones."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

METRICS = {
    "r2": "R² of effects",
    "pehe": "PEHE",
    "root_pehe": "Root PEHE",
    "ate_error": "Error of the average effect",
    "coverage": "Coverage of 90% intervals",
}
CHOICE_METRICS = {"gap_closed": "Share of the gap to perfect choices closed"}


@dataclass(frozen=True)
class Scores:
    """Each figure is NaN where it is not defined: without truth, without intervals, or R² of a constant effect."""

    r2: float
    pehe: float  # the mean squared error of effects
    root_pehe: float
    ate_error: float  # absolute
    coverage: float
    scored: int  # units with a true effect
    without_truth: int  # units left out: timed out, or measured under one arm only
    missing: int  # scored units for which the model gave no estimate
    gap_closed: float = math.nan  # by the model's choice of an arm for each unit, where there are more than two


def score_effects(predictions: pd.DataFrame, truth: pd.Series) -> Scores:
    """Score `effect`, and `lower` and `upper` if there, against true effects with the same index.

    Declining a unit earns a model nothing: there it is scored on its average estimate, and its interval misses.
    """
    known = truth.dropna()
    given = predictions.reindex(index=known.index, columns=["effect", "lower", "upper"]).astype(float)
    missing = int(given["effect"].isna().sum())
    counts = (len(known), len(truth) - len(known), missing)
    if missing == len(known):
        return Scores(math.nan, math.nan, math.nan, math.nan, math.nan, *counts)
    error = (given["effect"].fillna(given["effect"].mean()) - known).to_numpy()
    pehe, variance = float(np.mean(error**2)), float(np.var(known.to_numpy()))
    covered = (given["lower"] <= known) & (known <= given["upper"])
    return Scores(
        1 - pehe / variance if variance else math.nan,
        pehe,
        math.sqrt(pehe),
        abs(float(error.mean())),
        float(covered.mean()) if given["lower"].notna().any() else math.nan,
        *counts,
    )


def gap_closed(worth: pd.DataFrame, chosen: pd.Series) -> float:
    """How far choices go from the best single arm, at 0, to the best arm for each unit, at 1.

    `worth` has a column for each arm's label, and more is better. Units with an unknown arm are left out.
    """
    known = worth.dropna()
    single, perfect = known.mean().max(), known.max(axis=1).mean()
    if not perfect > single:
        return math.nan
    got = known.to_numpy()[np.arange(len(known)), known.columns.get_indexer(chosen[known.index])]
    return float((got.mean() - single) / (perfect - single))
