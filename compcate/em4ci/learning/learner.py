"""Learning a whole network at one k_hyp."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, prod, sqrt

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Diagram
from compcate.em4ci.inference.elimination import refuse_if_too_wide
from compcate.em4ci.inference.network import Network
from compcate.em4ci.learning.component import Component, components
from compcate.em4ci.learning.em import Pulse, Run, Stop, run_em
from compcate.em4ci.learning.validation import FOLDS, PRIORS, VALIDATION_ITER, Validation, split_counts, validate
from compcate.em4ci.samples import Samples
from compcate.errors import InputError

MAX_K = 1024
MAX_MEMBERS = 1000


@dataclass(frozen=True)
class Settings:
    """How to learn. `prior` is in pseudo-counts for each observed cell; None chooses it for each component."""

    prior: float | None = None
    restarts: int = 16
    max_iter: int = 500
    tol: float = 0.002
    bootstrap: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.prior is not None and not 0 <= self.prior <= 1e6:
            raise InputError(f"The prior must be from 0 to a million, not {self.prior}.")
        for name, least, most in (("restarts", 1, MAX_MEMBERS), ("bootstrap", 0, MAX_MEMBERS), ("max_iter", 2, 10**6)):
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name} must be from {least} to {most:,}, not {getattr(self, name)}.")
        if self.seed < 0:
            raise InputError(f"The seed must not be negative, as {self.seed} is.")


@dataclass(frozen=True)
class Fit:
    """What was learned at one k_hyp. Log-likelihoods are totals over the samples, for the best restart."""

    k: int
    network: Network  # a member for each restart, the best first; good restarts stand in for poor ones
    priors: dict[str, float]  # of each variable's table
    log_likelihood: float
    bic: float
    latent_bic: float  # the authors' version, whose penalty counts only the latents' own parameters
    converged: bool
    traces: pd.DataFrame  # restart, iteration, log_likelihood, objective
    seconds: float


class Learner:
    """One diagram, one set of samples, one k_hyp. Making one checks the memory; the work is done on demand."""

    def __init__(
        self, diagram: Diagram, samples: Samples, k: int, settings: Settings, pulse: Pulse | None = None
    ) -> None:
        if not 1 <= k <= MAX_K:
            raise InputError(f"k_hyp must be from 1 to {MAX_K}, not {k}.")
        self.diagram, self.samples, self.k, self.settings = diagram.ancestral(diagram.observed), samples, k, settings
        self.stop = Stop(settings.max_iter, settings.tol, pulse)
        self.components = components(self.diagram, samples, k)
        refuse_if_too_wide("Learning this diagram", k, self._needs)
        self.work = sum(component.work for component in self.components if component.has_hidden)

    def _needs(self, k: int) -> tuple[int, int]:
        parts = self.components if k == self.k else components(self.diagram, self.samples, k)
        settings = self.settings
        members = max(settings.restarts, settings.bootstrap, FOLDS * len(PRIORS) if settings.prior is None else 1)
        kept = sum((settings.restarts + settings.bootstrap) * (part.size + part.dense_size) for part in parts)
        working = max((8 + members) * part.size + 3 * part.cells for part in parts)
        return 4 * (kept + working), max(part.width for part in parts)

    @property
    def most_seconds(self) -> float:
        """A rough bound on the time to cross-validate, learn and resample, were no run to converge early."""
        settings = self.settings
        validating = FOLDS * (len(PRIORS) if settings.prior is None else 1) * min(settings.max_iter, VALIDATION_ITER)
        return self.work * (validating + (settings.restarts + settings.bootstrap) * settings.max_iter) / 1e9

    def _rng(self, purpose: int, component: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, component])

    @cached_property
    def _validations(self) -> list[Validation]:
        folds = split_counts(self.samples.counts, self._rng(0))
        return [
            validate(component, self.settings.prior, folds, self.stop, self._rng(1, i))
            for i, component in enumerate(self.components)
        ]

    @property
    def held_out(self) -> FloatArray:
        """The cross-validated log-likelihood of each distinct row, on the same folds at every k_hyp."""
        pairs = zip(self.components, self._validations, strict=True)
        return np.sum([validation.held_out[component.row_of] for component, validation in pairs], axis=0)

    @cached_property
    def _priors(self) -> list[float]:
        if self.settings.prior is None:
            return [validation.prior for validation in self._validations]
        return [self.settings.prior] * len(self.components)

    def _run(self, i: int, start: FloatArray, counts: IntArray) -> Run:
        component = self.components[i]
        weights = np.broadcast_to(component.weights(counts), (component.rows, len(start)))
        # With nothing hidden, one step finds the optimum and one more scores it.
        stop = self.stop if component.has_hidden else Stop(2, 0)
        return run_em(component, start, weights, np.full(len(start), self._priors[i]), stop)

    @cached_property
    def _runs(self) -> list[Run]:
        return [
            self._run(i, component.random_start(self.settings.restarts, self._rng(2, i)), self.samples.counts[None])
            for i, component in enumerate(self.components)
        ]

    def _network(self, parameters: Sequence[FloatArray]) -> Network:
        tables: dict[str, FloatArray] = {}
        for component, values in zip(self.components, parameters, strict=True):
            tables |= component.dense(values)
        states = {name: self.samples.states[name] for name in self.diagram.observed}
        states |= dict.fromkeys(self.diagram.latents, tuple(f"s{i}" for i in range(self.k)))
        return Network(self.diagram, states, tables)

    def _good(self, members: int) -> list[FloatArray]:
        """For each component, its good restarts' parameters, best first, repeated to fill the members."""
        return [
            run.parameters[np.resize(_good_restarts(component, run), members)]
            for component, run in zip(self.components, self._runs, strict=True)
        ]

    @cached_property
    def fit(self) -> Fit:
        priors = {t.name: prior for c, prior in zip(self.components, self._priors, strict=True) for t in c.tables}
        started = time.thread_time()
        network = self._network(self._good(self.settings.restarts))
        best = [int(run.objective.argmax()) for run in self._runs]
        fitted = float(sum(run.traces[i][-1, 1] for run, i in zip(self._runs, best, strict=True)))
        converged = all(
            run.converged[i] or not component.has_hidden
            for component, run, i in zip(self.components, self._runs, best, strict=True)
        )
        sizes, parents = network.sizes, self.diagram.parents
        free = {name: (sizes[name] - 1) * prod(sizes[parent] for parent in parents[name]) for name in parents}
        bic, latent_bic = (
            sum(free[name] for name in names) * log(self.samples.size) - 2 * fitted
            for names in (parents, self.diagram.latents)
        )
        traces = _traces(self._runs, [component.has_hidden for component in self.components])
        return Fit(self.k, network, priors, fitted, bic, latent_bic, converged, traces, time.thread_time() - started)

    @cached_property
    def replicates(self) -> Network | None:
        """A member for each bootstrap resample, each carried on from a good restart."""
        if not self.settings.bootstrap:
            return None
        size = self.samples.size
        counts = self._rng(3).multinomial(size, self.samples.counts / size, self.settings.bootstrap)
        starts = self._good(self.settings.bootstrap)
        return self._network([self._run(i, start, counts).parameters for i, start in enumerate(starts)])


def _good_restarts(component: Component, run: Run) -> IntArray:
    """Those whose objective is as near the best as chance would put two equally good fits of this size."""
    ranked = np.argsort(-run.objective, kind="stable")
    return ranked[run.objective[ranked] >= run.objective[ranked[0]] - 2 - sqrt(component.size)]


def _traces(runs: Sequence[Run], iterated: Sequence[bool]) -> pd.DataFrame:
    """Components stop at different times, so each holds its last value while the others go on."""
    frames = []
    for restart, traces in enumerate(zip(*(run.traces for run in runs), strict=True)):
        traces = tuple(trace if hidden else trace[-1:] for trace, hidden in zip(traces, iterated, strict=True))
        steps = max(traces, key=lambda trace: (trace[-1, 0], len(trace)))[:, 0]
        totals = [sum(np.interp(steps, trace[:, 0], trace[:, column]) for trace in traces) for column in (1, 2)]
        frames.append(np.column_stack([np.full(len(steps), restart + 1), steps, *totals]))
    frame = pd.DataFrame(np.vstack(frames), columns=["restart", "iteration", "log_likelihood", "objective"])
    return frame.astype({"restart": int, "iteration": int})
