"""What turns an ordinary regressor into a component learner: a path for its inputs, and a variance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows, Step
from compcate.models.compositional.learners.input_path import along_path
from compcate.models.compositional.learners.spread import Noise


def table_of(rows: Rows, pooled: FloatArray) -> FloatArray:
    return np.column_stack([rows.own, pooled])


@dataclass(frozen=True)
class Wrapped(ABC):
    """outcome = path(inputs) + regressor(arm, covariates, inputs), with a `Noise` fitted to held-out residuals."""

    path: FloatArray
    noise: Noise | None
    members: list[Any]

    @abstractmethod
    def regress(self, member: int, component: IntArray, table: FloatArray) -> FloatArray:
        """One member's prediction for each row of the table."""

    def first_members(self, count: int) -> Self:
        return replace(self, path=self.path[:count], members=self.members[:count])

    def prepare(self, rows: Rows) -> Step:
        variance = self.noise.prepare(rows) if self.noise else lambda which, mean, pooled: torch.zeros_like(mean)

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            each_draw = rows.take(np.repeat(which, pooled.shape[2]))
            mean = along_path(self.path, rows, which, pooled)
            for member in range(len(self.members)):
                table = table_of(each_draw, pooled[:, member].flatten(0, 1).numpy()).clip(-1e36, 1e36)
                mean[:, member] += torch.from_numpy(self.regress(member, each_draw.component, table)).view(
                    len(which), -1
                )
            return mean, variance(which, mean, pooled)

        return step

    def with_noise(self, examples: Examples) -> Self:
        rest = np.zeros(len(examples.outcome))
        table, component = table_of(examples.rows, examples.pooled), examples.rows.component
        for member in np.unique(examples.fold):
            own = examples.fold == member
            along = (self.path[member, component[own], examples.rows.arm[own]] * examples.pooled[own]).sum(axis=1)
            rest[own] = along + self.regress(member, component[own], table[own])
        return replace(self, noise=Noise.fit(examples, rest, examples.outcome - rest))
