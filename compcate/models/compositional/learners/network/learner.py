"""A small network for each class and member, all evaluated in one batched product."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from compcate.arrays import FloatArray, IntArray
from compcate.models.adam import Adam
from compcate.models.compositional.data.rows import ARM, LEAF, Rows, Step
from compcate.models.compositional.data.scaling import POOLED, Scaling
from compcate.models.compositional.learners.input_path import along_path
from compcate.models.estimator import Progress

HIDDEN = 32
_GAIN = 2.0  # positions are -1 to 1; this gives them about unit variance
_MARGIN = 4.0  # covariates are held at this position


def initial_weights(members: int, classes: int, inputs: int, generator: torch.Generator) -> list[Tensor]:
    """Weight and bias of three layers, each (members, classes, in, out)."""
    weights = []
    for size_in, size_out, scale in ((inputs, HIDDEN, 1.0), (HIDDEN, HIDDEN, 1.0), (HIDDEN, 4, 0.1)):
        weights.append(torch.randn(members, classes, size_in, size_out, generator=generator) * scale / size_in**0.5)
        weights.append(torch.randn(members, classes, 1, size_out, generator=generator) * scale / 3)
    return weights


def forward(weights: Sequence[Tensor], x: Tensor) -> Tensor:
    """(members, groups, rows, inputs) -> (members, groups, rows, 2): a raw mean and a raw log standard deviation."""
    w1, b1, w2, b2, w3, b3 = (weight.flatten(0, 1) for weight in weights)
    flat = x.flatten(0, 1)
    out = torch.baddbmm(b3, silu(torch.baddbmm(b2, silu(torch.baddbmm(b1, flat, w1)), w2)), w3)
    # What the arms share, plus how they differ.
    return (out[..., :2] + out[..., 2:] * (flat[..., ARM, None] / (2 * _GAIN))).unflatten(0, x.shape[:2])


def mean_and_spread(raw: Tensor, log_link: bool) -> tuple[Tensor, Tensor]:
    """The mean and the log standard deviation, in units of the class's scale."""
    mean, log_sd = raw.unbind(-1)
    if not log_link:
        return mean, log_sd.clamp(-7, 4)
    log_mean = (2 * mean).clamp(-15, 9)
    return log_mean.exp(), log_mean.detach() + log_sd.clamp(-4, 2)


def penalty(weights: Sequence[Tensor]) -> Tensor:
    """(members, classes) a negative log prior: Gaussian, and sparse over inputs so that a class finds its own."""
    squares = sum(weight.square().sum((2, 3)) for weight in weights[2::2])
    return 0.5 * squares + 2 * (weights[0].square().sum(3) + 1e-6).sqrt().sum(2)


def minimise(
    weights: list[Tensor], loss: Callable[[list[Tensor], int], Tensor], steps: int, rate: float, progress: Progress
) -> list[Tensor]:
    """Adam under a one-cycle rate."""
    adam = Adam(weights, memory=0.98)
    for step in range(1, steps + 1):
        if step % 20 == 0:
            progress(step / steps)
        cycle = min(10 * step / steps, 0.5 + 0.5 * math.cos(math.pi * step / steps))
        adam.step(lambda current, step=step: loss(current, step), rate * cycle)  # type: ignore[misc]
    return adam.weights


def tiles(component: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Lay rows out in equal tiles of one class each: (tile's class, rows (tiles, size), each row's flat place)."""
    counts = np.bincount(component)
    size = -(-len(component) // (2 * np.count_nonzero(counts)))
    per_class = -(-counts // size)
    order = np.argsort(component, kind="stable")
    shift = (np.cumsum(per_class) - per_class) * size - (np.cumsum(counts) - counts)
    place = np.empty(len(component), np.int64)
    place[order] = np.arange(len(component)) + shift[component[order]]
    source = np.zeros(per_class.sum() * size, np.int64)
    source[place] = np.arange(len(component))
    return np.repeat(np.arange(len(counts)), per_class), source.reshape(-1, size), place


def by_class(weights: Sequence[Tensor], x: Tensor, component: IntArray) -> Tensor:
    """(rows, members, draws, inputs) -> (rows, members, draws, 2), each row through its own class's network."""
    _, members, draws, inputs = x.shape
    tile_class, source, place = (torch.from_numpy(array) for array in tiles(component))
    tiled = x.transpose(0, 1).index_select(1, source.flatten()).reshape(members, len(tile_class), -1, inputs)
    raw = forward([weight.index_select(1, tile_class) for weight in weights], tiled)
    return raw.reshape(members, -1, draws, 2).index_select(1, place).transpose(0, 1)


@dataclass(frozen=True)
class Network:
    """outcome = path(inputs) + offset + scale * network(arm, covariates, inputs)."""

    scaling: Scaling
    path: FloatArray  # (members, classes, arms, POOLS)
    offset: FloatArray  # (classes,)
    scale: FloatArray  # (classes,)
    log_link: bool
    input_margin: float  # inputs are held at this position; past it only the path responds
    weights: list[FloatArray]

    def first_members(self, count: int) -> "Network":
        return replace(self, path=self.path[:count], weights=[weight[:count] for weight in self.weights])

    def own_inputs(self, rows: Rows) -> Tensor:
        return self.scaling.own_positions(rows).clamp(-_MARGIN, _MARGIN) * _GAIN

    def pooled_inputs(self, rows: Rows, which: IntArray, pooled: Tensor) -> Tensor:
        fed = torch.from_numpy(_GAIN * (1 - rows.own[which, LEAF])).float()[:, None, None, None]
        position = self.scaling.position(pooled, rows.component[which], POOLED)
        return position.clamp(-self.input_margin, self.input_margin) * fed

    def prepare(self, rows: Rows) -> Step:
        own, weights = self.own_inputs(rows), [torch.from_numpy(weight) for weight in self.weights]
        return lambda which, pooled: self.evaluate(weights, rows, own, which, pooled)

    def evaluate(
        self, weights: Sequence[Tensor], rows: Rows, own: Tensor, which: IntArray, pooled: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A `Step` under these weights, through which gradients pass."""
        component = rows.component[which]
        columns = own[which][:, None, None].expand(*pooled.shape[:-1], -1), self.pooled_inputs(rows, which, pooled)
        mean, log_sd = mean_and_spread(by_class(weights, torch.cat(columns, -1), component), self.log_link)
        offset, scale = (torch.from_numpy(array[component])[:, None, None] for array in (self.offset, self.scale))
        return along_path(self.path, rows, which, pooled) + offset + scale * mean, (scale * log_sd.exp()) ** 2
