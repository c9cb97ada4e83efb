"""How well a component predicts rows that it did not learn from, and the choices that follow from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.learning.component import Component
from compcate.em4ci.learning.em import Stop, run_em

PRIORS = (0.01, 0.03, 0.1, 0.3)
FOLDS = 4
_COUNTED_PRIORS = (*PRIORS, 1.0, 3.0)  # for a table with nothing hidden, where more candidates cost nothing
VALIDATION_ITER = 150
_TOL = 0.02

Setting = TypeVar("Setting", int, float)


@dataclass(frozen=True)
class Validation:
    prior: float
    held_out: FloatArray  # each of the component's rows' log-likelihood, under a model that did not see it


def smallest_adequate(held_out: Mapping[Setting, FloatArray], counts: np.ndarray, errors: float = 2) -> Setting:
    """The smallest setting whose held-out likelihood is within so many standard errors of the best one's.

    An intervention leans on rare rows, which count for little in a likelihood. Spare latent states and a strong prior
    both blur those rows, so either has to show a clear gain.
    """
    best = max(held_out.values(), key=lambda rows: float(counts @ rows))

    def adequate(rows: FloatArray) -> bool:
        gain = best - rows
        total = counts @ gain
        return bool(total <= 1 + errors * np.sqrt(counts @ (gain - total / counts.sum()) ** 2))

    return min(setting for setting, rows in held_out.items() if adequate(rows))


def split_counts(counts: IntArray, rng: np.random.Generator) -> IntArray:
    """Deal the samples into folds: (fold, row)."""
    return rng.multinomial(counts, np.full(FOLDS, 1 / FOLDS)).T


def validate(
    component: Component, prior: float | None, folds: IntArray, stop: Stop, rng: np.random.Generator
) -> Validation:
    """Score the given prior, or choose one."""
    held = component.weights(folds)
    counts = held.sum(axis=1)
    priors = (prior,) if prior is not None else PRIORS if component.has_hidden else _COUNTED_PRIORS
    if component.has_hidden:
        scores = (
            _cross_validated(component, priors, held, Stop(min(stop.max_iter, VALIDATION_ITER), _TOL, stop.pulse), rng)
            / counts
        )
        prior = smallest_adequate(dict(zip(priors, scores, strict=True)), counts, errors=1)
    else:
        scores = _leave_one_out(component, priors, counts)
        prior = priors[(scores @ counts).argmax()]
    return Validation(prior, scores[priors.index(prior)])


def _cross_validated(
    component: Component, priors: Sequence[float], held: FloatArray, stop: Stop, rng: np.random.Generator
) -> FloatArray:
    """Total held-out log-likelihoods (prior, row)."""
    # Every prior gets the same starts, so that luck does not tell them apart.
    start = np.tile(component.random_start(FOLDS, rng), (len(priors), 1))
    training = np.tile(held.sum(axis=1, keepdims=True) - held, len(priors))
    run = run_em(component, start, training, np.repeat(priors, FOLDS), stop)
    return np.einsum("rpf,rf->pr", run.row_log_likelihood.reshape(-1, len(priors), FOLDS), held)


def _leave_one_out(component: Component, priors: Sequence[float], counts: FloatArray) -> FloatArray:
    """With nothing hidden there is one table, each row is one of its cells, and (prior, row) has a closed form."""
    (table,) = component.tables
    extra = np.array(priors)[:, None] + 1e-10
    in_context = np.bincount(table.context, counts)[table.context]
    return np.log((counts - 1 + extra) / (in_context - 1 + table.shape[0] * extra))
