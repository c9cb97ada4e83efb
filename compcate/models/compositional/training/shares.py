"""Weighing mechanisms for each class by their error on held-out components."""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.learners.means import Means
from compcate.models.compositional.learners.spline.dense import DENSE
from compcate.models.compositional.learners.spread import row_weights

_SHARED_ROWS = 60  # how many rows' worth of say the other classes have in a class's shares
SIMPLE = (DENSE, Means.name)
_UNEVEN = 15.0  # nats against giving all to one of the two: on a long tail a few rows would decide between them
_SMALLEST = 0.1
_FLATTERY, _FEW_ROWS = 6.0, 150  # nats, for a class with at most these rows
_FLATTERY_OF_WIDTH = 100.0  # and as many more for a class with as many variables as rows
_DISSENT = 0.7  # how far each member leans to one of its class's mechanisms


@dataclass(frozen=True)
class HeldOut:
    """One mechanism's predictions for examples that it did not see, each (n,); NaN for classes that it leaves out."""

    mean: FloatArray
    variance: FloatArray
    extrapolated: FloatArray  # of the largest, from the member that never saw them

    def take(self, which: IntArray) -> "HeldOut":
        return HeldOut(self.mean[which], self.variance[which], self.extrapolated[which])


@cache
def _mixtures(count: int) -> FloatArray:
    """(mixtures, count) a grid of shares that add up to 1."""
    steps = 10 if count < 5 else 5
    picks = itertools.combinations_with_replacement(range(count), steps)
    return np.array([np.bincount(pick, minlength=count) for pick in picks]) / steps


def choose_shares(examples: Examples, held_out: list[HeldOut], names: list[str]) -> FloatArray:
    """(mechanisms, classes) the posterior mean of each one's share, over a grid, given the held-out errors.

    The prior goes by the learners' `names`. It favours the simple ones, and an even mix of two fits by boosting.
    """
    near, variance, far = (np.column_stack([getattr(h, name) for h in held_out]) for name in vars(held_out[0]))
    rivals: dict[bytes, dict[int, FloatArray]] = {}  # classes that have the same mechanisms, and what each says
    for code, own in enumerate(examples.by_class):
        if len(own) and (offered := ~np.isnan(near[own[0]])).any():
            precision = row_weights(np.exp(-np.log(variance[own][:, offered] + 1e-150).mean(axis=1)))
            errors, largest = near[own][:, offered] - examples.outcome[own, None], examples.largest[own]
            far_errors = (far[own][:, offered] - examples.outcome[own, None])[largest]
            say = _say(errors, precision) + _say(far_errors, precision[largest])
            rivals.setdefault(offered.tobytes(), {})[code] = say
    shares = np.zeros((len(held_out), examples.n_classes))
    for key, says in rivals.items():
        offered, codes, say = np.frombuffer(key, bool), np.array(list(says)), np.array(list(says.values()))
        score = say + say.sum(axis=0) * min(1, _SHARED_ROWS / examples.count[codes].sum())
        grid, kinds = _mixtures(offered.sum()), np.array(names)[offered]
        score -= np.outer(_flattery(examples)[codes], grid @ np.isin(kinds, SIMPLE))
        if (trees := kinds == "boosting").sum() > 1:
            score += _UNEVEN * np.ptp(grid[:, trees], axis=1) ** 2
        belief = np.exp(score.min(axis=1, keepdims=True) - score)
        shares[np.ix_(offered, codes)] = (belief @ grid / belief.sum(axis=1, keepdims=True)).T
    shares[shares < _SMALLEST] = 0
    return shares / shares.sum(axis=0).clip(min=1e-300)


def _flattery(examples: Examples) -> FloatArray:
    """(classes,) nats. A search saw every row when it chose its terms, which flatters its held-out errors."""
    rows, variables = examples.count.clip(min=1), (examples.scaling.gain > 0).sum(axis=1)
    return _FLATTERY * np.minimum(_FEW_ROWS / rows, 1) + _FLATTERY_OF_WIDTH * np.minimum(variables / rows, 1)


def _say(errors: FloatArray, weight: FloatArray) -> FloatArray:
    """(mixtures,) nats against each, from errors (rows, mechanisms): the weighted squared error over 2 phi.

    phi is the size of the best mixture's errors where the mechanisms disagree, since only those rows tell them apart.
    """
    grid = _mixtures(errors.shape[1])
    errors = errors * np.sqrt(weight / weight.max(initial=1e-300))[:, None]
    errors = errors / np.abs(errors).max(initial=1e-300)
    loss, dispute = ((grid @ (errors.T @ errors)) * grid).sum(axis=1), errors.var(axis=1)
    phi = (errors @ grid[loss.argmin()]) ** 2 @ dispute / (dispute.sum() + 1e-300)
    return (loss - loss.min()) / (2 * phi + 1e-6 * loss.max() / (len(errors) + 1) + 1e-300)


def mixed(held_out: list[HeldOut], shares: FloatArray, component: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each example's held-out mean and variance under these shares (mechanisms, classes)."""
    mean = np.nansum(shares[:, component] * [each.mean for each in held_out], axis=0)
    return mean, np.nansum(shares[:, component] * [each.variance for each in held_out], axis=0) + 1e-300


def by_member(shares: FloatArray, members: int, rng: np.random.Generator) -> FloatArray:
    """(mechanisms, classes, members) with these means, so that the members' spread holds the mechanisms' dispute.

    A mixture is as wrong as its parts disagree: with independent errors, its own has the variance of a random pick.
    """
    edges, upper = np.arange(members + 1) / members, np.cumsum(shares, axis=0)[..., None]
    picked = members * np.diff(edges.clip(upper - shares[..., None], upper), axis=2)
    order = rng.permuted(np.tile(np.arange(members), (shares.shape[1], 1)), axis=1)
    return (1 - _DISSENT) * shares[..., None] + _DISSENT * np.take_along_axis(picked, order[None], axis=2)
