"""A batch of trees evaluated in torch, so that gradients pass from a unit's outcome to every component's network."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.rows import LEAF, Pooling, Rows
from compcate.models.compositional.inference.propagation import Level
from compcate.models.compositional.learners.network.layers import GAIN, backward, forward, mean_and_spread
from compcate.models.compositional.learners.network.learner import Network
from compcate.units.trees import stable_order

_TILE_COST = 20  # rows that take as long as fetching a tile's weights


@dataclass(frozen=True)
class _Height:
    """A level, with its rows laid out in equal tiles of one class each, so that a layer is one batched product."""

    rows: Tensor
    inputs: Tensor
    slots: Tensor
    role: IntArray  # of each input
    count: Tensor  # of each row's inputs, and 1 for none
    fed: Tensor  # 0 for a leaf
    tile_class: IntArray
    source: IntArray  # (tiles x size,) positions in `rows`
    place: IntArray  # each row's among those
    own: FloatArray  # (tiles, own columns, size)

    @classmethod
    def of(cls, level: Level, rows: Rows, own: FloatArray) -> "_Height":
        component = rows.component[level.rows]
        counts = np.bincount(component)
        sizes = np.arange(1, counts.max() + 1)
        size = sizes[np.argmin(np.ceil(counts / sizes[:, None]).sum(axis=1) * (sizes + _TILE_COST))]
        per_class, order = -(-counts // size), stable_order(component)
        shift = (np.cumsum(per_class) - per_class) * size - (np.cumsum(counts) - counts)
        place, source = np.empty(len(component), np.int64), np.zeros(per_class.sum() * size, np.int64)
        place[order] = np.arange(len(component)) + shift[component[order]]
        source[place] = np.arange(len(component))
        count = np.bincount(level.slots, minlength=len(component)).clip(min=1)
        tiled = own[:, level.rows[source]].reshape(len(own), -1, size).swapaxes(0, 1)
        own_rows, inputs, slots, counted, fed = map(
            torch.tensor, (level.rows, level.inputs, level.slots, count, 1 - rows.own[level.rows, LEAF])
        )
        tile_class = np.repeat(np.arange(len(counts)), per_class)
        return cls(own_rows, inputs, slots, rows.role[level.inputs], counted, fed, tile_class, source, place, tiled)

    def tiled(self, by_row: FloatArray) -> FloatArray:
        """(members, columns, rows) -> (members, tiles, columns, size)"""
        return by_row.take(self.source, axis=2).reshape(*by_row.shape[:2], len(self.own), -1).swapaxes(1, 2)

    def by_row(self, tiled: FloatArray) -> Tensor:
        return torch.from_numpy(tiled.swapaxes(1, 2).reshape(len(tiled), tiled.shape[2], -1).take(self.place, axis=2))

    def reduce(self, values: Tensor, how: str, among: BoolArray | None) -> Tensor:
        empty = values.new_zeros(len(values), len(self.rows))
        if how == "sum":
            return empty.index_add(1, self.slots, values if among is None else values * torch.from_numpy(among))
        return empty.scatter_reduce(1, self.slots.expand_as(values), values, how, include_self=False)


class _Layers(torch.autograd.Function):
    """Each row of a level through its class's network, from its pools' positions (members, pools, rows)."""

    @staticmethod
    def forward(ctx: Any, height: _Height, arm_columns: list[int], position: Tensor, *weights: Tensor) -> Tensor:
        own = np.broadcast_to(height.own, (len(position), *height.own.shape))
        ctx.height, ctx.arms, ctx.classes = height, height.own[:, arm_columns], weights[0].shape[1]
        ctx.weights = [each.detach().numpy().take(height.tile_class, axis=1) for each in weights]
        x = np.concatenate([own, height.tiled(position.detach().numpy())], axis=2, dtype=np.float32)
        raw, ctx.trace = forward(ctx.weights, x, ctx.arms)
        return height.by_row(raw).double()

    @staticmethod
    def backward(ctx: Any, of_raw: Tensor) -> tuple[Tensor | None, ...]:
        height: _Height = ctx.height
        real = (height.place[height.source] == np.arange(len(height.source))).reshape(len(height.own), 1, -1)
        of_tiles, of_sums = backward(ctx.weights, ctx.trace, ctx.arms, height.tiled(of_raw.float().numpy()) * real)
        gather = (height.tile_class == np.arange(ctx.classes)[:, None]).astype(np.float32)
        of_weights = (
            (gather @ each.reshape(*each.shape[:2], -1)).reshape(len(each), -1, *each.shape[2:]) for each in of_tiles
        )
        of_position = height.by_row(ctx.weights[0][:, :, height.own.shape[1] :] @ of_sums).double()
        return None, None, of_position, *map(torch.from_numpy, of_weights)


class TensorTrees:
    """For a network whose classes all have one offset, scale, path and scaling of the pools."""

    def __init__(self, network: Network, rows: Rows, levels: list[Level], pooling: Pooling) -> None:
        own = network.own_inputs(rows)
        self.heights = [_Height.of(level, rows, own) for level in levels]
        self.pooling, self.arm_columns, self.size = pooling, rows.arm_columns, len(rows.arm)

    def outcomes(self, network: Network, weights: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each row's mean and variance (members, rows), as `Network.prepare` gives them along the trees."""
        scaling, members, path = network.scaling, len(network.path), torch.from_numpy(network.path[:, 0, 0, :, None])
        centre, width, gain = (float(each[0, -1]) for each in (scaling.centre, scaling.width, scaling.gain))
        offset, scale = float(network.offset[0]), float(network.scale[0])
        means = variances = torch.zeros(members, self.size, dtype=torch.float64)
        for height in self.heights:
            pooled = means.new_zeros(members, self.pooling.width, len(height.rows))
            if len(height.inputs):
                reduce = partial(height.reduce, means.index_select(1, height.inputs))
                pooled = torch.stack(self.pooling.pools(reduce, height.role, height.count), 1)
            position = ((pooled - centre) / width).asinh() * (GAIN * gain * height.fed)
            raw = _Layers.apply(height, self.arm_columns, position, *weights)
            mean, log_sd = mean_and_spread(raw, network.head, network.log_bound, torch)
            means = means.index_copy(1, height.rows, (pooled * path).sum(1) + offset + scale * mean)
            variances = variances.index_copy(1, height.rows, (scale * log_sd.exp()) ** 2)
        return means, variances
