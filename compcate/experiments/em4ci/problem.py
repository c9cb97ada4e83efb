"""One query on one set of samples: EM4CI's answer, how it moves with k_hyp, and the baselines beside it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from compcate.analysis.effect import Effect
from compcate.arrays import FloatArray
from compcate.diagrams import Diagram, Estimand, Query, identify
from compcate.em4ci import EM4CI, Samples, Settings
from compcate.em4ci.baselines.frequencies import naive, plug_in
from compcate.em4ci.benchmarks import Deviation, benchmark, draw_samples, random_network
from compcate.em4ci.estimator import relevant_part
from compcate.em4ci.learning.em import Pulse
from compcate.em4ci.learning.learner import Learner
from compcate.em4ci.learning.shrinkage import smallest_adequate
from compcate.errors import InputError
from compcate.progress import Progress

DEFAULT_KS = (1, 2, 4, 8, 16)
BASELINES = ("naive", "plug-in", "WERM")
_UNKNOWN = Deviation(np.nan, np.nan)


@dataclass(frozen=True)
class Problem:
    """An identifiable query and its samples. The truth, where there is one, is used only to score answers."""

    diagram: Diagram
    estimand: Estimand
    samples: Samples
    truth: FloatArray | None = None

    @classmethod
    def of(cls, diagram: Diagram, query: Query, samples: Samples, truth: FloatArray | None = None) -> "Problem":
        query.shape(samples.states)
        estimand = identify(diagram, query.outcome, query.do, query.given)
        return cls(diagram, replace(estimand, query=query), samples, truth)

    @classmethod
    def simulated(
        cls, diagram: Diagram, query: Query, rows: int = 1000, d: int = 2, k: int = 2, seed: int = 0
    ) -> "Problem":
        """Samples from random tables, with d states for each observed variable and k for each latent."""
        network = random_network(diagram, d, k, seed)
        return cls.of(diagram, query, draw_samples(network, rows, seed), network.effects(query)[0])

    @classmethod
    def benchmark(cls, name: str, rows: int = 1000, d: int = 2, k: int = 2, seed: int = 0) -> "Problem":
        return cls.simulated(*benchmark(name), rows, d, k, seed)

    @property
    def query(self) -> Query:
        return self.estimand.query

    def deviation(self, answer: FloatArray) -> Deviation:
        return _UNKNOWN if self.truth is None else Deviation.of(answer, self.truth)

    def learner(self, k: int, settings: Settings, pulse: Pulse | None = None) -> Learner:
        return Learner(relevant_part(self.diagram, self.samples, self.query, k), self.samples, k, settings, pulse)

    def answer(self, k: int, settings: Settings, progress: Progress | None = None) -> pd.DataFrame:
        """The table that `EM4CI.query` gives at this k_hyp."""
        part = relevant_part(self.diagram, self.samples, self.query, k)
        model = EM4CI(
            part,
            k,
            settings.prior,
            settings.restarts,
            settings.bootstrap,
            settings.max_iter,
            settings.tol,
            settings.seed,
        )
        return model.fit(self.samples, progress).answer(self.query)


@dataclass(frozen=True)
class KPoint:
    """EM4CI at one k_hyp. Log-likelihoods are averages over the samples; what is not known is NaN."""

    k_hyp: int
    answer: FloatArray  # an axis for each of the query's variables
    mad: float
    mrd: float
    log_likelihood: float
    held_out: float
    held_out_rows: FloatArray | None  # for each distinct row of the samples
    bic: float
    seconds: float  # this thread's time to learn and infer, without cross-validation
    converged: bool
    traces: pd.DataFrame  # restart, iteration, log_likelihood, objective


def k_point(problem: Problem, k: int, settings: Settings, held_out: bool = True, pulse: Pulse | None = None) -> KPoint:
    learner, rows = problem.learner(k, settings, pulse), problem.samples.size
    fit = learner.fit
    started = time.thread_time()
    answer = fit.network.effects(problem.query).mean(axis=0)
    seconds = fit.seconds + time.thread_time() - started
    error = problem.deviation(answer)
    traces = fit.traces.assign(log_likelihood=fit.traces.log_likelihood / rows, objective=fit.traces.objective / rows)
    unseen = learner.held_out if held_out else None
    return KPoint(
        k_hyp=k,
        answer=answer,
        mad=error.mad,
        mrd=error.mrd,
        log_likelihood=fit.log_likelihood / rows,
        held_out=np.nan if unseen is None else float(problem.samples.counts @ unseen) / rows,
        held_out_rows=unseen,
        bic=fit.bic,
        seconds=seconds,
        converged=fit.converged,
        traces=traces,
    )


def sweep_k(
    problem: Problem, ks: Iterable[int] = DEFAULT_KS, settings: Settings | None = None, held_out: bool = True
) -> Iterator[KPoint]:
    """Points as they finish. A k_hyp that would not fit is refused before any is learned."""
    ks, settings = sorted(set(ks)), settings or Settings()
    for k in ks[:1] + ks[-1:]:
        problem.learner(k, settings)
    return (k_point(problem, k, settings, held_out) for k in ks)


def chosen_k(points: Sequence[KPoint], samples: Samples) -> int | None:
    """The default rule's choice among the points. k_hyp 1 means no confounding, so it is never preferred."""
    scores = {point.k_hyp: point.held_out_rows for point in points if point.held_out_rows is not None}
    scores = {k: score for k, score in scores.items() if k > 1} or scores
    return smallest_adequate(scores, samples.counts) if scores else None


def sweep_table(points: Sequence[KPoint], samples: Samples) -> pd.DataFrame:
    columns = ("k_hyp", "mad", "mrd", "log_likelihood", "held_out", "bic", "seconds", "converged")
    table = pd.DataFrame({column: [getattr(point, column) for point in points] for column in columns})
    return table.assign(chosen=table.k_hyp == chosen_k(points, samples))


@dataclass(frozen=True)
class Baseline:
    """Another method's answer, or why it has none."""

    name: str
    answer: FloatArray | None
    mad: float
    mrd: float
    seconds: float
    refusal: str = ""


def baseline(problem: Problem, name: str, seed: int = 0) -> Baseline:
    method: Callable[[], FloatArray]
    if name == "WERM":
        from compcate.em4ci.baselines.werm import werm  # LightGBM takes a second to import

        method = partial(werm, problem.diagram, problem.estimand, problem.samples, seed)
    elif name == "plug-in":
        method = partial(plug_in, problem.estimand, problem.samples)
    elif name == "naive":
        method = partial(naive, problem.query, problem.samples)
    else:
        raise InputError(f"The baselines are {', '.join(BASELINES)}, not {name}.")
    started = time.thread_time()
    try:
        answer = method()
    except InputError as refusal:
        return Baseline(name, None, np.nan, np.nan, np.nan, str(refusal))
    error = problem.deviation(answer)
    return Baseline(name, answer, error.mad, error.mrd, time.thread_time() - started)


def baseline_columns(diagram: Diagram, found: Effect, seed: int = 0) -> tuple[dict[str, pd.Series], list[str]]:
    """Each baseline's answer as a column for the effect's table, and why the others have none."""
    if found.model is None or found.answer.outcome_range:
        return {}, ["The baselines are for probabilities that EM4CI learned, so this answer has none."]
    query, samples = found.answer.query, found.model.samples_
    problem = Problem.of(diagram.ancestral(query.variables), query, samples)
    others = [baseline(problem, name, seed) for name in BASELINES]
    columns = {
        o.name: query.table(samples.states, probability=o.answer)["probability"] for o in others if o.answer is not None
    }
    return columns, [other.refusal for other in others if other.refusal]
