"""One estimator on one scenario."""

import math
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from compcate.analysis.metrics import Scores, gap_closed, score_effects
from compcate.experiments.scenario import Scenario
from compcate.models import Model, model_entry
from compcate.progress import Progress, no_progress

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

    def on(self, scenario: Scenario) -> "Result":
        """The same fit, scored on a scenario that differs only in its pair of arms."""
        return _scored(scenario, self.model, self.estimator, self.fit_seconds, self.scores.gap_closed)


def evaluate(
    scenario: Scenario,
    model: Model,
    progress: Progress = no_progress,
    *,
    overlap: bool = True,
    with_parts: bool = False,
    **settings: Any,
) -> Result:
    """Fit a model, ours or yours, on the scenario's training units, and score it on the test units.

    `with_parts` adds the runs with some parts treated, which what-ifs need and a like-for-like contest leaves out.
    """
    entry, study, domain = model_entry(model), scenario.study(), scenario.system
    estimator = entry.make(**{"composition": domain.composition, "random_state": scenario.seed} | settings)
    train, started = study.with_parts if with_parts else study.train, time.perf_counter()
    estimator.fit(train, progress, overlap=overlap)
    seconds, closed = time.perf_counter() - started, math.nan
    if study.test.n_arms > 2:
        closed = gap_closed(domain.sign * study.truth.bounded, estimator.best_arm(study.test, domain.better)["arm"])
    return _scored(scenario, entry.name, estimator, seconds, closed)


def _scored(scenario: Scenario, model: str, estimator: "Estimator", fit_seconds: float, closed: float) -> Result:
    study, started = scenario.study(), time.perf_counter()
    control, treated = (study.test.arm_labels[arm] for arm in scenario.pair)
    predictions = estimator.predict(study.test, scenario.system.interval, control=control, treated=treated)
    seconds, truth = time.perf_counter() - started, study.truth.units["effect"]
    scores = replace(score_effects(predictions, truth), gap_closed=closed)
    return Result(model, estimator, predictions.assign(truth=truth), scores, fit_seconds, seconds)
