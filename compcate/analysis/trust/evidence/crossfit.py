"""A model's predictions for units that it never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from compcate.analysis.trust.evidence.runs import FOLDS, Runs
from compcate.arrays import FloatArray
from compcate.models import MODELS, make_model

MOST_TO_LEARN_FROM = 10_000  # units in one fold's fit; all are predicted


@dataclass(frozen=True, eq=False)
class CrossFit:
    outcome: FloatArray  # (units, 2) NaN where the model declines
    residual: FloatArray  # (rows,) given the measured inputs; NaN where not measured, and for a unitary model
    spread: FloatArray  # (rows,) the residual's standard deviation, as the model expects it


def cross_fit(runs: Runs, model: str, progress: Callable[[float], None] = lambda fraction: None) -> CrossFit:
    """Predict each fold from a quick fit to the others."""
    units, compositional = runs.units, MODELS[model].family == "compositional"
    outcome, by_row = np.full((len(units), 2), np.nan), np.full((len(units.tree), 2), np.nan)
    order = np.random.default_rng([runs.seed, 8]).permutation(len(units))
    for fold in range(FOLDS):
        held = runs.fold == fold
        train, test = units.take(order[~held[order]][:MOST_TO_LEARN_FROM]), units.take(held)
        estimator: Any = make_model(model, composition=runs.composition, random_state=runs.seed, quick=True)
        estimator.fit(train, lambda done, fold=fold: progress((fold + done) / FOLDS), overlap=False)
        predicted = estimator.predict(test)
        outcome[held] = predicted[["y0", "y1"]].to_numpy(float)
        if compositional:
            from compcate.models.compositional.inference.residuals import component_residuals  # loads torch

            by_row[held[units.unit]] = component_residuals(estimator.fitted_, test).to_numpy()
    return CrossFit(outcome, *by_row.T)
