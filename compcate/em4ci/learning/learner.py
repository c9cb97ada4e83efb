"""Learning a whole network at one k_hyp."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, prod

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Diagram
from compcate.em4ci.inference.elimination import refuse_if_too_wide
from compcate.em4ci.inference.network import Network
from compcate.em4ci.learning.component import components
from compcate.em4ci.learning.em import Pulse, Run, Stop
from compcate.em4ci.learning.shrinkage import FOLDS, PRIORS, VALIDATION_ITER, Shrunk, split_counts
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
        working = max((9 + 2 * members) * part.size + 3 * part.cells for part in parts)
        return 4 * (kept + working), max(part.width for part in parts)

    @property
    def most_seconds(self) -> float:
        """A rough bound on the time to cross-validate, learn and resample, were no run to converge early."""
        settings = self.settings
        validating = FOLDS * (len(PRIORS) if settings.prior is None else 1) * min(settings.max_iter, VALIDATION_ITER)
        return self.work * (validating + (settings.restarts + settings.bootstrap) * settings.max_iter) / 1e9

    @cached_property
    def _parts(self) -> list[Shrunk]:
        settings = self.settings
        folds = split_counts(self.samples.counts, np.random.default_rng([settings.seed, 0]))
        return [
            Shrunk(component, folds, settings.prior, settings.restarts, self.stop, (settings.seed, 1, i))
            for i, component in enumerate(self.components)
        ]

    @property
    def held_out(self) -> FloatArray:
        """The cross-validated log-likelihood of each distinct row, on the same folds at every k_hyp."""
        return np.sum([part.held_out for part in self._parts], axis=0)

    def _network(self, parts: Iterable[dict[str, FloatArray]]) -> Network:
        states = {name: self.samples.states[name] for name in self.diagram.observed}
        states |= dict.fromkeys(self.diagram.latents, tuple(f"s{i}" for i in range(self.k)))
        return Network(self.diagram, states, {name: table for part in parts for name, table in part.items()})

    @cached_property
    def fit(self) -> Fit:
        parts = self._parts
        priors = {table.name: part.prior for part in parts for table in part.component.tables}
        started = time.thread_time()
        network = self._network(part.tables() for part in parts)
        fitted = float(sum(part.run.traces[part.good[0]][-1, 1] for part in parts))
        converged = all(part.run.converged[part.good[0]] or not part.component.has_hidden for part in parts)
        sizes, parents = network.sizes, self.diagram.parents
        free = {name: (sizes[name] - 1) * prod(sizes[parent] for parent in parents[name]) for name in parents}
        bic, latent_bic = (
            sum(free[name] for name in names) * log(self.samples.size) - 2 * fitted
            for names in (parents, self.diagram.latents)
        )
        traces = _traces([part.run for part in parts], [component.has_hidden for component in self.components])
        return Fit(self.k, network, priors, fitted, bic, latent_bic, converged, traces, time.thread_time() - started)

    @cached_property
    def replicates(self) -> Network | None:
        """A member for each bootstrap resample, each carried on from a good restart."""
        if not self.settings.bootstrap:
            return None
        shape = (self.settings.bootstrap, len(self.samples.counts))
        counts = np.random.default_rng([self.settings.seed, 2]).standard_gamma(self.samples.counts, shape)
        return self._network(part.replicates(counts) for part in self._parts)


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
