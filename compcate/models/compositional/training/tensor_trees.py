"""A batch of trees evaluated in torch, so that gradients pass from a unit's outcome to every component's network."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.rows import LEAF, Pooling, Rows
from compcate.models.compositional.inference.propagation import Level
from compcate.models.compositional.learners.network.layers import GAIN, forward, mean_and_spread
from compcate.models.compositional.learners.network.learner import Network


@dataclass(frozen=True)
class _Height:
    """A level, with its rows laid out in equal tiles of one class each, so that a layer is one batched product."""

    rows: Tensor
    inputs: Tensor
    slots: Tensor
    role: IntArray  # of each input
    count: Tensor  # of each row's inputs, and 1 for none
    fed: Tensor  # 0 for a leaf
    tile_class: Tensor
    source: Tensor  # (tiles x size,) positions in `rows`
    place: Tensor  # each row's among those
    own: Tensor  # (tiles, own columns, size)

    @classmethod
    def of(cls, level: Level, rows: Rows, own: FloatArray) -> "_Height":
        component = rows.component[level.rows]
        counts = np.bincount(component)
        size = -(-len(component) // (2 * np.count_nonzero(counts)))
        per_class, order = -(-counts // size), np.argsort(component, kind="stable")
        shift = (np.cumsum(per_class) - per_class) * size - (np.cumsum(counts) - counts)
        place, source = np.empty(len(component), np.int64), np.zeros(per_class.sum() * size, np.int64)
        place[order] = np.arange(len(component)) + shift[component[order]]
        source[place] = np.arange(len(component))
        count = np.bincount(level.slots, minlength=len(component)).clip(min=1)
        tiled = own[:, level.rows[source]].reshape(len(own), -1, size).swapaxes(0, 1)
        rest = count, 1 - rows.own[level.rows, LEAF], np.repeat(np.arange(len(counts)), per_class), source, place, tiled
        first = map(torch.tensor, (level.rows, level.inputs, level.slots))
        return cls(*first, rows.role[level.inputs], *map(torch.tensor, rest))  # type: ignore[call-arg, arg-type]

    def reduce(self, values: Tensor, how: str, among: BoolArray | None) -> Tensor:
        empty = values.new_zeros(len(values), len(self.rows))
        if how == "sum":
            return empty.index_add(1, self.slots, values if among is None else values * torch.from_numpy(among))
        return empty.scatter_reduce(1, self.slots.expand_as(values), values, how, include_self=False)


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
            position = (((pooled - centre) / width).asinh() * (GAIN * gain * height.fed)).float()
            tiled = position.index_select(2, height.source).unflatten(2, (len(height.own), -1)).transpose(1, 2)
            x = torch.cat([height.own.expand(members, -1, -1, -1), tiled], 2)
            of_tiles = [each.index_select(1, height.tile_class) for each in weights]
            raw = forward(of_tiles, x, height.own[:, self.arm_columns], torch)[0]
            raw = raw.transpose(1, 2).flatten(2).index_select(2, height.place)
            mean, log_sd = mean_and_spread(raw.double(), network.head, network.log_bound, torch)
            means = means.index_copy(1, height.rows, (pooled * path).sum(1) + offset + scale * mean)
            variances = variances.index_copy(1, height.rows, (scale * log_sd.exp()) ** 2)
        return means, variances
