"""Learning one component's tables under a prior that is centred on what the samples show.

Each context gets imaginary rows that follow the `Centre`. A prior of strength s is s rows for each state of the
variable, spread over the states of its latent parents.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TypeVar

import numpy as np
from scipy.special import gammaln, softmax

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.learning.centre import Centre
from compcate.em4ci.learning.component import Component, Table
from compcate.em4ci.learning.em import Run, Stop, run_em

FOLDS = 4
VALIDATION_ITER = 150
PRIORS = (0.01, 0.03, 0.1, 0.3)
_SPARSE_PRIORS = (0.01, 0.1, 1.0, 30.0)  # a learned centre may be better than any cell's own rows
# With nothing hidden, more candidates cost nothing.
_COUNTED_PRIORS = (*PRIORS, 1.0, 3.0)
_COUNTED_SPARSE_PRIORS = (*_COUNTED_PRIORS, 10.0, 30.0, 100.0)
_ROUGH_TOL = 0.02  # nats, for runs whose last digits do not matter
_RIDGE = 0.25  # the information of one row with even odds, which is about what the centre's own prior adds

Setting = TypeVar("Setting", int, float)


def smallest_adequate(held_out: Mapping[Setting, FloatArray], counts: np.ndarray) -> Setting:
    """The smallest setting whose held-out likelihood is within a standard error of the best one's.

    An intervention leans on rare rows, which count for little in a likelihood. Spare latent states and a strong prior
    both blur those rows, so either has to show a gain.
    """
    best = max(held_out.values(), key=lambda rows: float(counts @ rows))

    def adequate(rows: FloatArray) -> bool:
        gain = best - rows
        total = counts @ gain
        return bool(total <= 1 + np.sqrt(counts @ (gain - total / counts.sum()) ** 2))

    return min(setting for setting, rows in held_out.items() if adequate(rows))


def split_counts(counts: IntArray, rng: np.random.Generator) -> IntArray:
    """Deal the samples into folds: (fold, row)."""
    return rng.multinomial(counts, np.full(FOLDS, 1 / FOLDS)).T


@dataclass(eq=False)
class Shrunk:
    """One component, learned on demand. `folds` holds all the samples' counts; a `fixed` prior is not chosen."""

    component: Component
    folds: IntArray
    fixed: float | None
    restarts: int
    stop: Stop
    seed: tuple[int, ...]

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, purpose])

    @cached_property
    def centre(self) -> Centre:
        return Centre(self.component)

    @cached_property
    def _weights(self) -> FloatArray:
        return self.component.weights(self.folds.sum(axis=0, keepdims=True))

    def _centres(self, start: FloatArray, weights: FloatArray, stop: Stop) -> FloatArray:
        if not self.centre.is_learned:
            return start
        prior = np.broadcast_to(self.centre.pseudo_counts, start.shape)
        return run_em(self.centre, start, np.broadcast_to(weights, (len(weights), len(start))), prior, stop).parameters

    def _rows(self, table: Table, strengths: FloatArray) -> FloatArray:
        """The imaginary rows of each context. A table with ample rows gains nothing from a sparse one's strength."""
        sizes = self.component.sizes
        if self.centre.is_learned and table.name not in self.centre.sparse and self.fixed is None:
            strengths = np.minimum(strengths, PRIORS[-1])
        return strengths * table.shape[0] / prod(sizes[name] for name in table.loose if name in self.component.latents)

    def _pseudo_counts(self, centres: FloatArray, strengths: FloatArray) -> FloatArray:
        counts = self.centre.tables(centres)
        for table in self.component.tables:
            counts[:, table.span] *= self._rows(table, strengths)[:, None].astype(counts.dtype)
        return counts

    def _start(self, centres: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Random, but near a learned centre, so that a latent's states mean the same in both."""
        start = self.component.random_start(len(centres), rng)
        return self.component.normalise(start * self.centre.tables(centres)) if self.centre.is_learned else start

    def _run(self, start: FloatArray, weights: FloatArray, pseudo_counts: FloatArray, stop: Stop) -> Run:
        # With nothing hidden, one step finds the optimum and one more scores it.
        stop = stop if self.component.has_hidden else Stop(2, 0)
        return run_em(self.component, start, np.broadcast_to(weights, (len(weights), len(start))), pseudo_counts, stop)

    @cached_property
    def _fitted_centres(self) -> FloatArray:
        """One for each restart. They can differ only where there is a latent."""
        start = self.centre.start(self.restarts if self.component.latents else 1, self._rng(0))
        return np.resize(self._centres(start, self._weights, self.stop), (self.restarts, self.centre.size))

    def _cross_validated(self, priors: Sequence[float]) -> FloatArray:
        """(prior, row): the log-likelihood of each of the component's rows, under a model that did not see it."""
        stop = Stop(min(self.stop.max_iter, VALIDATION_ITER), _ROUGH_TOL, self.stop.pulse)
        rng, held = self._rng(1), self.component.weights(self.folds)
        training = self._weights - held
        centres = self._centres(self.centre.start(FOLDS, rng), training, stop)
        # Every prior gets the same starts, so that luck does not tell them apart.
        start, centres = (np.tile(values, (len(priors), 1)) for values in (self._start(centres, rng), centres))
        pseudo_counts = self._pseudo_counts(centres, np.repeat(priors, FOLDS))
        scores = self._run(start, np.tile(training, len(priors)), pseudo_counts, stop).row_log_likelihood
        return np.einsum("rpf,rf->pr", scores.reshape(-1, len(priors), FOLDS), held) / self._weights.T

    @cached_property
    def _validated(self) -> dict[float, FloatArray]:
        searched = self.fixed is None and self.component.has_hidden
        priors = (_SPARSE_PRIORS if self.centre.is_learned else PRIORS) if searched else (self.prior,)
        return dict(zip(priors, self._cross_validated(priors), strict=True))

    @property
    def held_out(self) -> FloatArray:
        """The cross-validated log-likelihood of each distinct row of the samples."""
        return self._validated[self.prior][self.component.row_of]

    @cached_property
    def _strengths(self) -> tuple[FloatArray, FloatArray]:
        """The strengths that the prior may have, and the chance of each."""
        if self.fixed is not None:
            return np.array([self.fixed]), np.ones(1)
        if self.component.has_hidden:
            return np.array([smallest_adequate(self._validated, self._weights[:, 0])]), np.ones(1)
        strengths = np.array(_COUNTED_SPARSE_PRIORS if self.centre.is_learned else _COUNTED_PRIORS)
        return strengths, softmax([self._evidence(strength) for strength in strengths])

    def _evidence(self, strength: float) -> float:
        """With nothing hidden: the log of the Dirichlet-multinomial likelihood of the one table's counts.

        The centre was fitted to the same counts, so its parameters are integrated out (Laplace). A centre that could
        fit any counts then says nothing for a strong prior.
        """
        (table,) = self.component.tables
        centre, counts = self._counted
        rows, imagined = counts.sum(axis=0), self._rows(table, np.array(strength))
        evidence = (gammaln(counts + imagined * centre) - gammaln(imagined * centre)).sum()
        evidence -= (gammaln(rows + imagined) - gammaln(imagined)).sum()
        if not self.centre.is_learned:
            return float(evidence)
        free = max(1, 1 / (self.centre.margins[table.name] ** 2).sum() - 1)
        worth = rows * (imagined + 1) / (imagined + rows) * (1 - (centre**2).sum(axis=0)) / (free + 1)
        design = self.centre.design(table.name)
        information = ((design * worth) @ design.T).toarray()
        return float(evidence - free / 2 * np.linalg.slogdet(information + _RIDGE * np.eye(len(information)))[1])

    @cached_property
    def _counted(self) -> tuple[FloatArray, FloatArray]:
        """The centre and the counts of a table with nothing hidden, each with axes (state, context)."""
        (table,) = self.component.tables
        centre = self.centre.tables(self._fitted_centres[:1])
        counts = self.component.expected_counts(centre, self._weights)[0]
        return table.of(centre)[0].astype(float), table.of(counts)[0].astype(float)

    @property
    def prior(self) -> float:
        """The median strength."""
        strengths, chances = self._strengths
        return float(strengths[np.searchsorted(chances.cumsum(), 0.5)])

    @cached_property
    def run(self) -> Run:
        centres = self._fitted_centres
        pseudo_counts = self._pseudo_counts(centres, np.full(self.restarts, self.prior))
        return self._run(self._start(centres, self._rng(2)), self._weights, pseudo_counts, self.stop)

    @cached_property
    def good(self) -> IntArray:
        """The restarts, best first, whose objective is as near the best as chance would put two equally good fits."""
        objective = self.run.objective
        if self.centre.is_learned:  # each has a prior of its own, so only the likelihoods can be compared
            objective = np.array([trace[-1, 1] for trace in self.run.traces])
        ranked = np.argsort(-objective, kind="stable")
        return ranked[objective[ranked] >= objective[ranked[0]] - 2 - np.sqrt(self.component.size)]

    def tables(self) -> dict[str, FloatArray]:
        """A member for each restart, with good ones in place of poor ones. An unseen context has the centre."""
        good = np.resize(self.good, self.restarts)
        centres = self._fitted_centres[good]
        return self.component.dense(self.run.parameters[good], lambda table: self.centre.whole(table, centres))

    def replicates(self, counts: FloatArray) -> dict[str, FloatArray]:
        """A member for each row of resampled `counts`, carried on from a good restart.

        Resampling the rows alone would repeat the prior's guess every time, and take it for knowledge. So the centre
        is learned again, and the strength and the imaginary rows are drawn too (a Bayesian bootstrap). One more row
        for each state, spread over the table, gives room to a state that an arm never showed.
        """
        rng, weights, good = self._rng(3), self.component.weights(counts), np.resize(self.good, len(counts))
        centres = self._centres(self._fitted_centres[good], weights, replace(self.stop, tol=10 * self.stop.tol))
        strengths = rng.choice(self._strengths[0], len(counts), p=self._strengths[1])
        pseudo_counts = self._pseudo_counts(centres, strengths)
        for table in self.component.tables:
            pseudo_counts[:, table.span] += 1 / prod(table.shape[1:])
        pseudo_counts = rng.standard_gamma(pseudo_counts, dtype=pseudo_counts.dtype)
        run = self._run(self.run.parameters[good], weights, pseudo_counts, self.stop)

        def unseen(table: Table) -> FloatArray:
            centre = self.centre.whole(table, centres).astype(float)
            shape = (len(counts), *(self.component.sizes[name] for name in (*table.fixed, *table.loose, table.name)))
            imagined = np.expand_dims(self._rows(table, strengths), tuple(range(1, len(shape))))
            drawn = rng.standard_gamma(imagined * centre, shape) + 1e-290 * centre
            return drawn / drawn.sum(axis=-1, keepdims=True)

        return self.component.dense(run.parameters, unseen)
