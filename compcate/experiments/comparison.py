"""One estimator on one scenario."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from compcate.analysis.metrics import Scores, score_effects
from compcate.experiments.scenario import Scenario
from compcate.models import make_model

if TYPE_CHECKING:
    from compcate.models.estimator import Estimator


@dataclass(frozen=True, eq=False)
class Result:
    model: str
    estimator: "Estimator"
    predictions: pd.DataFrame  # by test unit: what `predict` gives, and `truth`
    scores: Scores
    fit_seconds: float
    predict_seconds: float


def evaluate(
    scenario: Scenario,
    model: str,
    progress: Callable[[float], None] = lambda fraction: None,
    *,
    overlap: bool = True,
    **settings: Any,
) -> Result:
    """Fit a model from `MODELS` on the scenario's training units, and score it on the test units."""
    study, domain = scenario.study(), scenario.system
    estimator = make_model(model, **{"composition": domain.composition, "random_state": scenario.seed} | settings)
    started = time.perf_counter()
    estimator.fit(study.train, progress, overlap=overlap)
    fitted = time.perf_counter()
    predictions = estimator.predict(study.test, domain.interval)
    predict_seconds = time.perf_counter() - fitted
    truth = study.truth.units["effect"]
    scores = score_effects(predictions, truth)
    return Result(model, estimator, predictions.assign(truth=truth), scores, fitted - started, predict_seconds)
