"""A model's predictions for units that it never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from compcate.analysis.trust.evidence.runs import FOLDS, Runs
from compcate.arrays import BoolArray, FloatArray
from compcate.models import Model, make_model
from compcate.progress import Progress, no_progress

MOST_TO_LEARN_FROM = 10_000  # units in one fold's fit; all are predicted
_ENOUGH_HELD_OUT = 60  # units, for a check that looks only for a large difference


@dataclass(frozen=True, eq=False)
class CrossFit:
    outcome: FloatArray  # (units, arms) NaN where the model declines
    residual: FloatArray  # (rows,) given the measured inputs; NaN where not measured, and for a unitary model
    spread: FloatArray  # (rows,) the residual's standard deviation, as the model expects it
    done: BoolArray  # (units,) False in a fold that was not fitted, where all else is NaN


def cross_fit(
    runs: Runs,
    model: Model,
    progress: Progress = no_progress,
    *,
    enough: Callable[[CrossFit], bool] = lambda fit: False,
    residuals: bool = True,
) -> CrossFit:
    """Predict each fold from a fit to the others, made as a user's fit is, until the folds so far are `enough`.

    Components' `residuals` take a further pass over the fold, and are NaN if they are not asked for.
    """
    units = runs.units
    residual, spread = np.full((2, len(units.tree)), np.nan)
    fit = CrossFit(np.full((len(units), units.n_arms), np.nan), residual, spread, np.zeros(len(units), bool))
    order = np.random.default_rng([runs.seed, 8]).permutation(len(units))
    for fold in range(FOLDS):
        held = runs.fold == fold
        train, test = units.take(order[~held[order]][:MOST_TO_LEARN_FROM]), units.take(held)
        estimator: Any = make_model(model, composition=runs.composition, random_state=runs.seed, quick=runs.quick)
        estimator.fit(train, lambda done, fold=fold: progress((fold + done) / FOLDS), overlap=False)
        y0, y1 = (column.reshape(len(test), -1) for column in estimator.predict(test)[["y0", "y1"]].to_numpy(float).T)
        fit.outcome[held], fit.done[held] = np.column_stack([y0[:, 0], y1]), True
        if residuals and hasattr(estimator, "assembly"):
            rows = held[units.unit]
            residual[rows], spread[rows] = estimator.assembly.residuals(test)[["residual", "spread"]].to_numpy().T
        if not fit.done.all() and enough(fit):
            break
    return fit


def holds_enough_units(fit: CrossFit) -> bool:
    return bool(fit.done.sum() >= _ENOUGH_HELD_OUT)
