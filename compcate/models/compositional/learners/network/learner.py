"""A small network for each class and member, all evaluated in one batched product."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from compcate.arrays import FloatArray, IntArray
from compcate.models.adam import Adam
from compcate.models.compositional.data.rows import LEAF, Rows, Step
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.input_path import along_path
from compcate.models.estimator import Progress

HIDDEN = 32
_GAIN = 2.0  # positions are -1 to 1; this gives them about unit variance

Head = Literal["plain", "positive", "share"]
"""What a network's output is: any number, a size above 0, or a share from 0 to 1."""


def initial_weights(members: int, classes: int, inputs: int, arms: int, generator: torch.Generator) -> list[Tensor]:
    """Weight and bias of three layers, each (members, classes, in, out)."""
    weights = []
    for size_in, size_out, scale in ((inputs, HIDDEN, 1.0), (HIDDEN, HIDDEN, 1.0), (HIDDEN, 2 * arms, 0.1)):
        weights.append(torch.randn(members, classes, size_in, size_out, generator=generator) * scale / size_in**0.5)
        weights.append(torch.randn(members, classes, 1, size_out, generator=generator) * scale / 3)
    return weights


def forward(weights: Sequence[Tensor], x: Tensor, arm_columns: list[int]) -> Tensor:
    """(members, groups, rows, inputs) -> (members, groups, rows, 2): a raw mean and a raw log standard deviation."""
    w1, b1, w2, b2, w3, b3 = (weight.flatten(0, 1) for weight in weights)
    flat = x.flatten(0, 1)
    out = torch.baddbmm(b3, silu(torch.baddbmm(b2, silu(torch.baddbmm(b1, flat, w1)), w2)), w3)
    # What the arms share, plus how they differ.
    raw = out[..., :2]
    for arm, column in enumerate(arm_columns, 1):
        raw = torch.addcmul(raw, out[..., 2 * arm : 2 * arm + 2], flat[..., column, None], value=1 / (2 * _GAIN))
    return raw.unflatten(0, x.shape[:2])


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


def by_class(weights: Sequence[Tensor], x: Tensor, component: IntArray, arm_columns: list[int]) -> Tensor:
    """(rows, members, draws, inputs) -> (rows, members, draws, 2), each row through its own class's network."""
    _, members, draws, inputs = x.shape
    tile_class, source, place = (torch.from_numpy(array) for array in tiles(component))
    tiled = x.transpose(0, 1).index_select(1, source.flatten()).reshape(members, len(tile_class), -1, inputs)
    raw = forward([weight.index_select(1, tile_class) for weight in weights], tiled, arm_columns)
    return raw.reshape(members, -1, draws, 2).index_select(1, place).transpose(0, 1)


@dataclass(frozen=True)
class Network:
    """outcome = path(inputs) + offset + scale * network(arm, covariates, inputs)."""

    scaling: Scaling
    path: FloatArray  # (members, classes, arms, pools)
    offset: FloatArray  # (classes,)
    scale: FloatArray  # (classes,)
    head: Head
    log_bound: float  # on a positive output
    covariate_margin: float  # covariates are held at this position
    input_margin: float  # inputs are held at this position; past it only the path responds
    weights: list[FloatArray]

    name: ClassVar[str] = "neural"

    def of_members(self, members: slice) -> "Network":
        return replace(self, path=self.path[members], weights=[weight[members] for weight in self.weights])

    def own_inputs(self, rows: Rows) -> Tensor:
        return self.scaling.own_positions(rows).clamp(-self.covariate_margin, self.covariate_margin) * _GAIN

    def pooled_inputs(self, rows: Rows, which: IntArray, pooled: Tensor) -> Tensor:
        """The pools' positions, then the columns that the link adds, as they are."""
        fed = torch.from_numpy(_GAIN * (1 - rows.own[which, LEAF])).float()[:, None, None, None]
        pools, added = pooled.tensor_split([self.scaling.pools], -1)
        position = self.scaling.position(pools, rows.component[which], self.scaling.pooled)
        return torch.cat([position.clamp(-self.input_margin, self.input_margin) * fed, added.float()], -1)

    def mean_and_spread(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log standard deviation, in units of the class's scale."""
        mean, log_sd = raw.unbind(-1)
        if self.head == "plain":
            return mean, log_sd.clamp(-7, 4)
        if self.head == "share":  # nears 1 on one side, and on the other falls as a product of powers, as capacity does
            return torch.exp(-0.3 * softplus(-2 * mean)), log_sd.clamp(-3, 4) + math.log(0.1)
        log_mean = (2 * mean).clamp(-15, self.log_bound)
        return log_mean.exp(), log_mean.detach() + log_sd.clamp(-4, 2)

    def prepare(self, rows: Rows) -> Step:
        own, weights = self.own_inputs(rows), [torch.from_numpy(weight) for weight in self.weights]
        return lambda which, pooled: self.evaluate(weights, rows, own, which, pooled)

    def evaluate(
        self, weights: Sequence[Tensor], rows: Rows, own: Tensor, which: IntArray, pooled: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A `Step` under these weights, through which gradients pass."""
        component = rows.component[which]
        columns = own[which][:, None, None].expand(*pooled.shape[:-1], -1), self.pooled_inputs(rows, which, pooled)
        mean, log_sd = self.mean_and_spread(by_class(weights, torch.cat(columns, -1), component, rows.arm_columns))
        offset, scale = (torch.from_numpy(array[component])[:, None, None] for array in (self.offset, self.scale))
        return along_path(self.path, rows, which, pooled) + offset + scale * mean, (scale * log_sd.exp()) ** 2
