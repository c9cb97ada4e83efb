"""A small network for each class and member, around a straight path for its inputs."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.rows import LEAF, Rows, Step
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.input_path import along_path
from compcate.models.compositional.learners.network.layers import GAIN, Head, forward, mean_and_spread
from compcate.units.trees import groups

_AT_ONCE = 2_048  # evaluations, whose layers then stay in the cache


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

    def own_inputs(self, rows: Rows) -> FloatArray:
        """(own columns, rows)"""
        return self.scaling.own_positions(rows).clip(-self.covariate_margin, self.covariate_margin) * GAIN

    def pooled_inputs(self, rows: Rows, which: IntArray, pooled: FloatArray) -> FloatArray:
        """The pools' positions, then the columns that the link adds, as they are."""
        pools, fed = self.scaling.pools, (GAIN * (1 - rows.own[which, LEAF])).astype(np.float32)
        position = self.scaling.position(pooled[:pools], rows.component[which], self.scaling.pooled)
        held = position.clip(-self.input_margin, self.input_margin)
        return np.concatenate([held * fed, pooled[pools:]], dtype=np.float32)

    def prepare(self, rows: Rows) -> Step:
        own, has_path = self.own_inputs(rows), self.path.any()

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            component = rows.component[which]
            raw = self._raw(component, own.take(which, axis=1), self.pooled_inputs(rows, which, pooled), rows)
            mean, log_sd = mean_and_spread(raw, self.head, self.log_bound)
            scale, path = self.scale[component], along_path(self.path, rows, which, pooled) if has_path else 0
            return scale * mean + (self.offset[component] + path), (scale * np.exp(log_sd)) ** 2

        return step

    def _raw(self, component: IntArray, own: FloatArray, fed: FloatArray, rows: Rows) -> FloatArray:
        """(members, draws, 2, n) from `own` (columns, n) and `fed` (columns, members, draws, n)."""
        _, members, draws, size = fed.shape
        raw, block = np.empty((members, draws, 2, size), np.float32), max(_AT_ONCE // (members * draws), 16)
        for code, of_class in enumerate(groups(component)):
            for start in range(0, len(of_class), block):
                part = of_class[start : start + block]
                x = np.empty((members, len(own) + len(fed), draws, len(part)), np.float32)
                x[:, : len(own)] = own.take(part, axis=1)[:, None]
                x[:, len(own) :] = fed.take(part, axis=-1).swapaxes(0, 1)
                weights = [weight[:, code] for weight in self.weights]
                flat = x.reshape(*x.shape[:2], -1)
                found = forward(weights, flat, flat[:, rows.arm_columns])[0]
                raw[..., part] = found.reshape(members, 2, draws, -1).swapaxes(1, 2)
        return raw
