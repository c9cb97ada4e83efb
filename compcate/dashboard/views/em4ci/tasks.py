"""The background work behind an EM4CI answer: loading a case, each point of its sweep, each baseline, its bounds."""

import time
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import pandas as pd

from compcate.analysis.bounds import Bounds, bounds
from compcate.analysis.effect import Effect, effect
from compcate.dashboard.runtime import imports
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.diagrams import Diagram, Query, parse_diagram, read_diagram
from compcate.diagrams.diagram import Names
from compcate.em4ci import EM4CI, Settings
from compcate.em4ci.answer import LEVEL
from compcate.em4ci.benchmarks import draw_samples, random_network
from compcate.em4ci.samples import Observations, Reading, SampleSource, read_observations
from compcate.errors import LimitError
from compcate.experiments.em4ci.problem import Baseline, KPoint, Problem, baseline, baseline_columns, k_point
from compcate.io.files import Upload

MAX_SECONDS = 60  # of one task, as estimated beforehand
_KERNEL = "compcate.em4ci.learning.kernel"


class Case(Hashable, Protocol):
    """A recipe for a problem. Only one that holds nothing of a visitor's is public, and then its repr names it."""

    @property
    def public(self) -> bool: ...

    def problem(self) -> Problem: ...


@dataclass(frozen=True)
class Contrast:
    """What to bound, and with what help."""

    treated: str
    control: str
    event: str
    trial: Upload | None = None
    monotone: Names = ()
    level: float = LEVEL

    def bounds(self, diagram: Diagram, samples: SampleSource, query: Query, report: Report, **reading: Any) -> Bounds:
        outcome, do = {query.outcome[0]: self.event}, {query.do[0]: self.treated}
        aids: dict[str, Any] = {"experiment": self.trial, "monotone": self.monotone, "level": self.level}
        return bounds(diagram, samples, outcome, do, control=self.control, progress=_timed(report), **aids, **reading)


@dataclass(frozen=True)
class Simulated:
    diagram: str  # DAGitty, as `str(Diagram)` gives
    query: Query
    rows: int = 1000
    d: int = 2
    k: int = 2
    seed: int = 0
    public: bool = False

    def problem(self) -> Problem:
        return Problem.simulated(parse_diagram(self.diagram), self.query, self.rows, self.d, self.k, self.seed)

    def bounds(self, contrast: Contrast, report: Report) -> tuple[Bounds, float | None]:
        """With the true effect."""
        network = random_network(parse_diagram(self.diagram), self.d, self.k, self.seed)
        found = contrast.bounds(network.diagram, draw_samples(network, self.rows, self.seed), self.query, report)
        question, risks = found.question, network.effects(self.query)[0]
        return found, float(risks[question.treated, question.event] - risks[question.control, question.event])


@dataclass(frozen=True)
class Files:
    """A visitor's diagram and samples, and how to read them."""

    diagram: Upload
    latent: Names
    samples: Upload
    reading: Reading


@dataclass(frozen=True)
class Study:
    """What was read from them. It goes by the files' name, so that tasks share it."""

    files: Files
    diagram: Diagram = field(compare=False, repr=False)
    observations: Observations = field(compare=False, repr=False)


@dataclass(frozen=True)
class Uploaded:
    study: Study
    query: Query
    public = False

    def problem(self) -> Problem:
        return Problem.of(self.study.diagram, self.query, self.study.observations.samples())

    def bounds(self, contrast: Contrast, report: Report) -> tuple[Bounds, float | None]:
        study = self.study
        return contrast.bounds(
            study.diagram, study.observations, self.query, report, **asdict(study.files.reading)
        ), None


@dataclass(frozen=True)
class Bounded:
    case: Simulated | Uploaded
    contrast: Contrast
    bounds: Bounds = field(compare=False, repr=False)
    truth: float | None = field(compare=False, repr=False)


@dataclass(frozen=True)
class Loaded:
    """A problem that goes by its case's name, so that tasks share it without making it again."""

    case: Case
    problem: Problem = field(compare=False, repr=False)


def load_task(case: Case) -> Task[Loaded]:
    return Task("Preparing the samples", _load, (case,), public=case.public, stored=False, quick=True)


def point_task(loaded: Loaded, k: int, settings: Settings) -> Task[KPoint]:
    return Task(f"Learning at k_hyp {k}", _point, (loaded, k, settings), public=loaded.case.public)


def answer_task(loaded: Loaded, k: int, settings: Settings) -> Task[pd.DataFrame]:
    return Task(f"The answer and its interval at k_hyp {k}", _answer, (loaded, k, settings), public=loaded.case.public)


def baseline_task(loaded: Loaded, name: str, seed: int) -> Task[Baseline]:
    return Task(f"The {name} answer", _baseline, (loaded, name, seed), public=loaded.case.public, quick=name != "WERM")


def study_task(files: Files) -> Task[Study]:
    return Task("Reading the samples", _study, (files,), quick=True)


def effect_task(case: Uploaded) -> Task[tuple[Effect, dict[str, pd.Series], list[str]]]:
    """The answer as the command gives it, the baselines' columns, and why any has none."""
    return Task("The answer and its interval", _effect, (case,))


def bounds_task(case: Simulated | Uploaded, contrast: Contrast) -> Task[Bounded]:
    return Task("The bounds", _bounds, (case, contrast), public=case.public, stored=False)


def restarts_task(bounded: Bounded, ks: tuple[int, ...]) -> Task[pd.DataFrame]:
    return Task("EM from many starts", _restarts, (bounded, ks), public=bounded.case.public)


def _timed(report: Report) -> Callable[[float], None]:
    """For work whose time cannot be estimated beforehand."""
    imports.finish("numba")  # nor whether it will need the compiled loop
    end = time.thread_time() + MAX_SECONDS

    def progress(fraction: float) -> None:
        report(fraction)
        if time.thread_time() > end:
            raise LimitError(f"It takes more than the {MAX_SECONDS} s that a page allows. Use the compcate command.")

    return progress


def _study(files: Files, report: Report) -> Study:
    diagram = read_diagram(files.diagram, files.latent)
    observations = read_observations(files.samples, diagram, files.reading)
    imports.finish("compcate.analysis.adjustment")
    return Study(files, diagram, observations)


def _effect(case: Uploaded, report: Report) -> tuple[Effect, dict[str, pd.Series], list[str]]:
    study, query = case.study, case.query
    found = effect(study.diagram, study.observations, query.outcome, query.do, query.given, progress=_timed(report))
    return found, *baseline_columns(study.diagram, found)


def _bounds(case: Simulated | Uploaded, contrast: Contrast, report: Report) -> Bounded:
    return Bounded(case, contrast, *case.bounds(contrast, report))


def _restarts(bounded: Bounded, ks: tuple[int, ...], report: Report) -> pd.DataFrame:
    return bounded.bounds.restarts(ks, pulse=partial(_timed(report), 0.5))


def _load(case: Case, report: Report) -> Loaded:
    return Loaded(case, case.problem())


def _check_time(problem: Problem, k: int, settings: Settings) -> None:
    learner = problem.learner(k, settings)
    if learner.most_seconds > MAX_SECONDS:
        raise LimitError(
            f"It could take {learner.most_seconds:,.0f} s, and a page allows {MAX_SECONDS}. "
            "Use fewer restarts or iterations, or the compcate command."
        )
    if any(component.compiled for component in learner.components):
        imports.finish(_KERNEL)


def _point(loaded: Loaded, k: int, settings: Settings, report: Report) -> KPoint:
    _check_time(loaded.problem, k, settings)
    return k_point(loaded.problem, k, settings, pulse=lambda: report(0.5))


def _answer(loaded: Loaded, k: int, settings: Settings, report: Report) -> pd.DataFrame:
    settings = replace(settings, bootstrap=EM4CI.bootstrap)
    _check_time(loaded.problem, k, settings)
    return loaded.problem.answer(k, settings, report)


def _baseline(loaded: Loaded, name: str, seed: int, report: Report) -> Baseline:
    return baseline(loaded.problem, name, seed)
