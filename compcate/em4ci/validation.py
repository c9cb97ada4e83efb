"""How well a component predicts rows that it did not learn from, and so which prior it should have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.component import Component
from compcate.em4ci.em import run_em

PRIORS = (0.03, 0.1, 0.3, 1.0)
FOLDS = 4
_MAX_ITER = 150
_TOL = 0.02


@dataclass(frozen=True)
class Validation:
    prior: float
    held_out: float  # the log-likelihood of all rows, each under a model that did not see it


def split_counts(counts: IntArray, rng: np.random.Generator) -> IntArray:
    """Deal the samples into folds: (fold, row)."""
    return rng.multinomial(counts, np.full(FOLDS, 1 / FOLDS)).T


def validate(
    component: Component, priors: Sequence[float], folds: IntArray, max_iter: int, rng: np.random.Generator
) -> Validation:
    """The best of `priors`."""
    held = component.weights(folds)
    if component.has_hidden:
        scores = _cross_validated(component, priors, held, min(max_iter, _MAX_ITER), rng)
    else:
        scores = _leave_one_out(component, priors, held.sum(axis=1, keepdims=True))
    return Validation(priors[scores.argmax()], float(scores.max()))


def _cross_validated(
    component: Component, priors: Sequence[float], held: FloatArray, max_iter: int, rng: np.random.Generator
) -> FloatArray:
    # Every prior gets the same starts, so that luck does not tell them apart.
    start = np.tile(component.random_start(FOLDS, rng), (len(priors), 1))
    training = np.tile(held.sum(axis=1, keepdims=True) - held, len(priors))
    run = run_em(component, start, training, np.repeat(priors, FOLDS), max_iter, _TOL)
    return np.einsum("rpf,rf->p", run.row_log_likelihood.reshape(-1, len(priors), FOLDS), held)


def _leave_one_out(component: Component, priors: Sequence[float], weights: FloatArray) -> FloatArray:
    """A table with nothing hidden has a closed form."""
    shape = component.tables[0].shape
    counts = component.expected_counts(np.ones((1, component.size), component.dtype), weights)[0].reshape(shape)
    extra = np.multiply.outer(priors, component.pseudo_counts.reshape(shape)) + 1e-10
    left_out = (np.maximum(counts - 1, 0) + extra) / (counts.sum(axis=0) - 1 + extra.sum(axis=1, keepdims=True))
    return (counts * np.log(left_out)).sum(axis=(1, 2))
