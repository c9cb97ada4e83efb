"""Networks for outcomes that have ceilings: they learn the share of the lowest ceiling that a component reaches.

A plain network spends itself on imitating the minimum, and its small errors add up along a deep tree.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import LEAF, Rows, Step
from compcate.models.compositional.data.scaling import OWN, POOLED, Scaling
from compcate.models.compositional.learners.network.learner import by_class, forward, initial_weights, minimise, penalty
from compcate.models.compositional.learners.network.training import (
    PRIOR,
    RATE,
    SIZE,
    class_batches,
    likelihood_loss,
    padded,
)
from compcate.models.compositional.links.ceiling import Ceilings
from compcate.models.estimator import Progress

_OWN_PACE = 0.2  # how fast a class's weights may leave those that all classes share


@dataclass(frozen=True)
class Bottleneck:
    """outcome = the lowest ceiling * a share from 0 to 1, by network(arm, covariates, inputs, each ceiling's slack)."""

    ceilings: Ceilings
    scaling: Scaling
    weights: list[FloatArray]

    def first_members(self, count: int) -> "Bottleneck":
        return replace(self, weights=[weight[:count] for weight in self.weights])

    def inputs(self, rows: Rows, own: Tensor, which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """What the network sees (n, members, draws, columns), and the lowest ceiling (n, members, draws)."""
        lowest, shares = self.ceilings.of(rows, which, pooled)
        fed = torch.from_numpy(2 * (1 - rows.own[which, LEAF])).float()[:, None, None, None]
        columns = [
            own[which][:, None, None].expand(*lowest.shape, -1),
            self.scaling.position(pooled.clamp(min=0), rows.component[which], POOLED).clamp(-1.3, 1.3) * fed,
            torch.where(shares > 0, 5 * shares - 4, 0).float(),  # shares are mostly 0.6 to 1
        ]
        return torch.cat(columns, -1), lowest

    def own_inputs(self, rows: Rows) -> Tensor:
        return 2 * self.scaling.position(torch.from_numpy(rows.own), rows.component, OWN).clamp(-6, 6)

    def prepare(self, rows: Rows) -> Step:
        own, weights = self.own_inputs(rows), [torch.from_numpy(weight) for weight in self.weights]

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            x, lowest = self.inputs(rows, own, which, pooled)
            share, log_sd = _share_and_spread(by_class(weights, x, rows.component[which]))
            return lowest * share - self.ceilings.shift, (lowest * log_sd.exp()) ** 2

        return step


def _share_and_spread(raw: Tensor) -> tuple[Tensor, Tensor]:
    """The share nears 1 on one side, and on the other falls as a product of powers, as a capacity would."""
    share, log_sd = raw.unbind(-1)
    return torch.exp(-0.3 * softplus(-2 * share)), log_sd.clamp(-3, 4) + math.log(0.1)


def fit_bottleneck(examples: Examples, ceilings: Ceilings, rng: np.random.Generator, progress: Progress) -> Bottleneck:
    """Shares are on one scale for all classes, so these learn from each other."""
    rows = examples.rows
    model = Bottleneck(ceilings, Scaling.learn(rows, examples.pooled, examples.n_classes, SIZE).by_ratios(), [])
    pooled = torch.from_numpy(examples.pooled)[:, None, None]
    x, lowest = (each[:, 0, 0] for each in model.inputs(rows, model.own_inputs(rows), np.arange(len(pooled)), pooled))
    target = ((torch.from_numpy(examples.outcome) + ceilings.shift) / lowest).float()
    weight = (torch.from_numpy(examples.weights) * lowest / lowest.mean()).float()
    batches, sizes = class_batches(examples, rng)
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    start = initial_weights(len(weight), 1, x.shape[1], generator)
    layers = len(start)

    def joined(weights: list[Tensor]) -> list[Tensor]:
        return [shared + _OWN_PACE * own for shared, own in zip(weights[:layers], weights[layers:], strict=True)]

    def loss(weights: list[Tensor], step: int) -> Tensor:
        batch = batches[step - 1]
        share, log_sd = _share_and_spread(forward(joined(weights), x[batch].expand(len(weight), -1, -1, -1)))
        prior = penalty(weights[:layers]) / len(sizes) + penalty(weights[layers:])
        return (likelihood_loss(share, log_sd, target[batch], weight[:, batch]) + PRIOR * prior / sizes).sum()

    start += [torch.zeros(len(weight), len(sizes), *layer.shape[2:]) for layer in start]
    return replace(model, weights=padded(joined(minimise(start, loss, len(batches), RATE, progress))))
