"""Weighing learners for each class by their error on held-out components."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Learner, Rows, Step

_SHARED_ROWS = 60  # how many rows' worth of say the other classes have in a class's weights
_SMALLEST = 0.1
_JUDGED_ROWS = 20_000


@dataclass(frozen=True)
class Stack:
    """A weighted mean of learners. A class and arm whose weights are all 0 has no model."""

    learners: dict[str, Learner]
    shares: FloatArray  # (learners, classes, arms)
    variance_factor: FloatArray  # (classes,) brings the learners' variance in line with held-out error

    def first_members(self, count: int) -> "Stack":
        used = self.shares.sum(axis=(1, 2)) > 0
        kept = {name: fit.first_members(count) for (name, fit), u in zip(self.learners.items(), used, strict=True) if u}
        return replace(self, learners=kept, shares=self.shares[used])

    def prepare(self, rows: Rows) -> Step:
        shares = self.shares[:, rows.component, rows.arm]
        used = shares > 0
        steps = [
            learner.prepare(rows.take(np.flatnonzero(own))) if own.any() else None
            for learner, own in zip(self.learners.values(), used, strict=True)
        ]
        places, factor = np.cumsum(used, axis=1) - 1, self.variance_factor[rows.component]

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            mean, variance = pooled.new_zeros(2, *pooled.shape[:-1])
            for learner_step, share, place in zip(steps, shares[:, which], places[:, which], strict=True):
                part = np.flatnonzero(share)
                if learner_step and len(part):
                    index, weight = torch.from_numpy(part), torch.from_numpy(share[part])[:, None, None]
                    own_mean, own_variance = learner_step(place[part], pooled if share.all() else pooled[index])
                    mean.index_add_(0, index, own_mean * weight)
                    variance.index_add_(0, index, own_variance * weight)
            return mean, variance * torch.from_numpy(factor[which])[:, None, None]

        return step


@dataclass(frozen=True)
class HeldOut:
    """One learner's predictions for examples that it did not see, each (n,)."""

    mean: FloatArray
    variance: FloatArray
    extrapolated: FloatArray  # from the member that never saw the largest inputs

    @classmethod
    def of(cls, learner: Learner, examples: Examples) -> "HeldOut":
        mean, variance = examples.predictions(learner)
        return cls(examples.held_out(mean), examples.held_out(variance), mean[:, -1])

    def take(self, which: IntArray) -> "HeldOut":
        return HeldOut(self.mean[which], self.variance[which], self.extrapolated[which])


def choose_shares(examples: Examples, held_out: list[HeldOut]) -> FloatArray:
    """(learners, classes) the posterior mean of each learner's share, over a grid, given the held-out errors."""
    grid = np.array([w for w in itertools.product(range(11), repeat=len(held_out)) if sum(w) == 10]) / 10
    spread = np.exp(np.mean([np.log(h.variance + 1e-300) for h in held_out], axis=0) / 2)
    near, far = np.column_stack([h.mean for h in held_out]), np.column_stack([h.extrapolated for h in held_out])
    own_say, rows_worth = np.zeros((examples.n_classes, len(grid))), 1e-9
    for code, own in enumerate(examples.by_class):
        for means, rows in ((near, own), (far, own[examples.largest[own]])):
            if len(rows):
                rows = rows[:: -(-len(rows) // _JUDGED_ROWS)]
                each = _losses(examples, rows, means[rows] @ grid.T, spread[rows])
                total = each.sum(axis=0).clip(min=1e-300)
                # Gaussian errors give the number of rows; a few large errors give far fewer.
                worth = min(len(rows), 3 / (((each[:, total.argmin()] / total.min()) ** 2).sum() + 1e-300))
                own_say[code] += worth * np.log(total / total.min())
                rows_worth += worth
    score = own_say + own_say.sum(axis=0) * min(1, _SHARED_ROWS / rows_worth)
    belief = np.exp((score.min(axis=1, keepdims=True) - score) / 2)
    shares = (belief @ grid / belief.sum(axis=1, keepdims=True)).T
    shares[shares < _SMALLEST] = 0
    return shares / shares.sum(axis=0)


def _losses(examples: Examples, rows: IntArray, means: FloatArray, spread: FloatArray) -> FloatArray:
    """(rows, mixtures) halfway between the absolute errors that decide large effects and the relative ones.

    That is the squared error over the predicted spread or, for multiplicative outcomes, Tweedie's deviance at 1.5.
    """
    outcome = examples.outcome[rows, None]
    if not examples.multiplicative:
        return (means - outcome) ** 2 / spread[:, None]
    root = np.sqrt(means + examples.small_outcome)
    return (np.sqrt(outcome + examples.small_outcome) - root) ** 2 / root
