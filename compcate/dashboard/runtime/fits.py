"""The work that several pages share: a scenario's data, its overlap, and models fitted to it."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from compcate.analysis.metrics import Scores
from compcate.analysis.overlap import Overlap, measure_overlap
from compcate.dashboard.runtime import background, imports
from compcate.dashboard.runtime.tasks import Report, Status, Task
from compcate.experiments import Scenario, Study, evaluate
from compcate.io.files import Upload
from compcate.models import MODELS, load_model

if TYPE_CHECKING:
    from compcate.models.estimator import Estimator

DEFAULT_MODEL = "compositional"


@dataclass(frozen=True, eq=False)
class Fit:
    """A model's answers for a scenario's test units. Visitors share it, so it must not be changed."""

    model: str
    quick: bool  # a first answer, without intervals
    predictions: pd.DataFrame  # by unit id: what `predict` gives, and `truth`
    components: pd.DataFrame | None  # what `component_effects` gives, for the default model
    scores: Scores
    fit_seconds: float
    model_file: bytes

    @cached_property
    def estimator(self) -> "Estimator":
        return load_model(Upload(self.model, self.model_file))


def is_public(scenario: Scenario) -> bool:
    """A named domain is everyone's; any other holds a visitor's own data."""
    return isinstance(scenario.domain, str)


def load_models(names: tuple[str, ...]) -> None:
    """Call this in a job before it fits these models."""
    for name in names:
        imports.finish(f"compcate.models.{MODELS[name].home.partition(':')[0]}")


def _study(scenario: Scenario, report: Report) -> Study:
    return scenario.study()


def _overlap(scenario: Scenario, report: Report) -> Overlap:
    return measure_overlap(scenario.study().train, seed=scenario.seed, progress=report)


def _fit(scenario: Scenario, model: str, quick: bool, report: Report) -> Fit:
    load_models((model,))
    study, moments = scenario.study(), []

    def progress(fraction: float) -> None:
        moments.append(time.thread_time())
        report(0.9 * fraction)

    # The thread's own time: on the clock, a model would seem slow for having run beside another.
    progress(0.0)
    result = evaluate(scenario, model, progress, **({"quick": True} if quick else {}))
    estimator: Any = result.estimator
    components = None
    if model == DEFAULT_MODEL:
        components = estimator.component_effects(study.test, scenario.system.interval)
    seconds = moments[-1] - moments[0]
    return Fit(model, quick, result.predictions, components, result.scores, seconds, estimator.to_bytes())


def study_task(scenario: Scenario) -> Task[Study]:
    return Task("Preparing the units", _study, (scenario,), public=is_public(scenario), stored=False, quick=True)


def overlap_task(scenario: Scenario) -> Task[Overlap]:
    return Task("Measuring overlap", _overlap, (scenario,), public=is_public(scenario))


def fit_task(scenario: Scenario, model: str = DEFAULT_MODEL, *, quick: bool = False) -> Task[Fit]:
    label = f"{MODELS[model].label}: {'quick fit' if quick else 'fit'}"
    return Task(label, _fit, (scenario, model, quick), public=is_public(scenario), quick=quick)


def best_so_far(scenario: Scenario) -> Status[Fit]:
    """The default model: its quick fit, and then its full one. They run in turn, so that the first is not slowed."""
    quick = background.request(fit_task(scenario, quick=True))
    if not quick.done:
        return quick
    full = background.request(fit_task(scenario))
    return full if full.done else quick
