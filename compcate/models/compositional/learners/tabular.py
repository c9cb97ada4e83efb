"""What turns an ordinary regressor, which cannot extrapolate, into a learner: a straight path for its inputs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.rows import Rows, Step
from compcate.models.compositional.learners.input_path import along_path


def table_of(rows: Rows, pooled: FloatArray) -> FloatArray:
    return np.column_stack([rows.own, pooled])


@dataclass(frozen=True)
class Tabular(ABC):
    """value = path(inputs) + regressor(arm, covariates, inputs). It gives no variance."""

    path: FloatArray
    members: list[Any]

    @abstractmethod
    def regress(self, member: int, rows: Rows, table: FloatArray) -> FloatArray:
        """One member's prediction for each row of the table."""

    def of_members(self, members: slice) -> Self:
        return replace(self, path=self.path[members], members=self.members[members])

    def prepare(self, rows: Rows) -> Step:
        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            each_draw = rows.take(np.tile(which, pooled.shape[2]))
            mean = along_path(self.path, rows, which, pooled)
            for member in range(len(self.members)):
                table = table_of(each_draw, pooled[:, member].reshape(len(pooled), -1).T).clip(-1e36, 1e36)
                mean[member] += self.regress(member, each_draw, table).reshape(-1, len(which))
            return mean, np.zeros_like(mean)

        return step
