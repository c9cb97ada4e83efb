"""The work that several pages share: a scenario's data, its overlap, and models fitted to it."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from compcate.analysis.metrics import Scores
from compcate.analysis.overlap import Overlap, measure_overlap
from compcate.dashboard.runtime import background, imports
from compcate.dashboard.runtime.tasks import Report, Status, Task
from compcate.experiments import Scenario, Study, evaluate
from compcate.experiments.comparison import Result
from compcate.io.files import Upload
from compcate.models import MODELS, SHIPPED_MODELS, load_model
from compcate.models.isolation import Answers

if TYPE_CHECKING:
    from compcate.models.estimator import Estimator

DEFAULT_MODEL = "compositional"


@dataclass(frozen=True, eq=False)
class Fit:
    """A model's answers for a scenario's test units. Visitors share it, so it must not be changed."""

    model: str
    quick: bool  # a first answer, without intervals
    predictions: pd.DataFrame  # by unit id: what `predict` gives, and `truth`
    scores: Scores
    fit_seconds: float
    model_file: bytes
    with_parts: bool = False  # it also learned from runs with some parts treated
    description: str = ""  # of what was chosen for each class
    set_aside: tuple[str, ...] = ()
    has_components: bool = True  # False for a unitary model
    unsaved: "Estimator | None" = None  # another package's model, which has no file
    components: pd.DataFrame | None = None  # what `component_effects` gives, if that was asked beforehand

    @cached_property
    def estimator(self) -> "Estimator":
        load_models((self.model,))
        return self.unsaved or load_model(Upload(self.model, self.model_file))


def is_public(scenario: Scenario) -> bool:
    """A named domain is everyone's; any other holds a visitor's own data."""
    return isinstance(scenario.domain, str)


def load_models(names: tuple[str, ...]) -> None:
    """Call this before fitting or opening these models."""
    for name in names:
        imports.finish(f"compcate.models.{MODELS[name].home.partition(':')[0]}")


def _study(scenario: Scenario, report: Report) -> Study:
    return scenario.study()


def _overlap(scenario: Scenario, report: Report) -> Overlap:
    control, treated = scenario.pair
    return measure_overlap(
        scenario.study().train, control=control, treated=treated, seed=scenario.seed, progress=report
    )


def _fit(scenario: Scenario, model: str, quick: bool, with_parts: bool, report: Report) -> Fit:
    load_models((model,))
    moments = []

    def progress(fraction: float) -> None:
        moments.append(time.thread_time())
        report(0.9 * fraction)

    # The thread's own time: on the clock, a model would seem slow for having run beside another.
    progress(0.0)
    result = evaluate(scenario, model, progress, with_parts=with_parts, **({"quick": True} if quick else {}))
    about = Answers.of(result.estimator, None)
    return Fit(
        model,
        quick,
        result.predictions,
        result.scores,
        moments[-1] - moments[0],
        result.estimator.to_bytes() if model in SHIPPED_MODELS else b"",
        with_parts,
        about.description,
        tuple(about.set_aside),
        hasattr(result.estimator, "component_effects"),
        None if model in SHIPPED_MODELS else result.estimator,
    )


def _between(fit: Fit, scenario: Scenario, report: Report) -> Fit:
    result = Result(fit.model, fit.estimator, fit.predictions, fit.scores, fit.fit_seconds, 0.0).on(scenario)
    return replace(fit, predictions=result.predictions, scores=result.scores)


def study_task(scenario: Scenario) -> Task[Study]:
    return Task("Preparing the units", _study, (scenario,), public=is_public(scenario), stored=False, quick=True)


def overlap_task(scenario: Scenario) -> Task[Overlap]:
    public, apart = is_public(scenario), scenario.is_shipped
    return Task("Measuring overlap", _overlap, (scenario,), public=public, refines=True, apart=apart)


def fit_task(
    scenario: Scenario, model: str = DEFAULT_MODEL, *, quick: bool = False, with_parts: bool = False
) -> Task[Fit]:
    """One fit serves every pair of arms. For a pair other than the first, this asks for that fit, and then moves on."""
    label, public = f"{MODELS[model].label}: {'quick fit' if quick else 'fit'}", is_public(scenario)
    any_pair = replace(scenario, control=None, treated=None)
    settings, ours = (any_pair, model, quick, with_parts), model in SHIPPED_MODELS
    apart = ours and scenario.is_shipped
    task = Task(label, _fit, settings, public=public, stored=ours, quick=quick, refines=not quick, apart=apart)
    if scenario != any_pair and (fit := background.request(task).value):
        return Task("Comparing the arms", _between, (fit, scenario), public=public, stored=False, quick=True)
    return task


def best_so_far(scenario: Scenario, *, with_parts: bool = False) -> Status[Fit]:
    """The default model: its quick fit, and then its full one, which uses only the time that the first leaves."""
    quick, full = (background.request(fit_task(scenario, quick=each, with_parts=with_parts)) for each in (True, False))
    return full if full.done else quick
