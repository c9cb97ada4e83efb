"""The background work behind an EM4CI answer: loading a case, each point of its sweep, and each baseline."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Protocol

import pandas as pd

from compcate.dashboard.runtime import imports
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.diagrams import Query, parse_diagram
from compcate.em4ci import EM4CI, Settings, read_samples
from compcate.errors import LimitError
from compcate.experiments.em4ci import Baseline, KPoint, Problem, baseline, k_point
from compcate.io.files import Upload

MAX_SECONDS = 60  # of one task, as estimated beforehand


class Case(Hashable, Protocol):
    """A recipe for a problem. Only one that holds nothing of a visitor's is public, and then its repr names it."""

    @property
    def public(self) -> bool: ...

    def problem(self) -> Problem: ...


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


@dataclass(frozen=True)
class Uploaded:
    diagram: str
    query: Query
    samples: Upload
    public = False

    def problem(self) -> Problem:
        diagram = parse_diagram(self.diagram)
        return Problem.of(diagram, self.query, read_samples(self.samples, diagram))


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
        imports.finish("compcate.em4ci.learning.kernel")


def _point(loaded: Loaded, k: int, settings: Settings, report: Report) -> KPoint:
    _check_time(loaded.problem, k, settings)
    return k_point(loaded.problem, k, settings, pulse=lambda: report(0.5))


def _answer(loaded: Loaded, k: int, settings: Settings, report: Report) -> pd.DataFrame:
    settings = replace(settings, bootstrap=EM4CI.bootstrap)
    _check_time(loaded.problem, k, settings)
    return loaded.problem.answer(k, settings, report)


def _baseline(loaded: Loaded, name: str, seed: int, report: Report) -> Baseline:
    return baseline(loaded.problem, name, seed)
