"""What a component's mechanism sees, and the interface that every learner has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray

ARM, COUNT, LEAF = range(3)  # the first columns of `Rows.own`
FIRST_COVARIATE = 3
POOLS = 4  # a node's inputs reach its mechanism as their sum, minimum, maximum and mean; all 0 at a leaf
SUM, MINIMUM, MAXIMUM, MEAN = range(POOLS)
PRODUCT = -1


@dataclass(frozen=True)
class Rows:
    """Components, with all that is known of them before any outcome is."""

    component: IntArray  # (rows,) the model's class; an unknown class has the last code
    group: IntArray  # (rows,) the class's group; an unknown group has the last code
    role: IntArray  # (rows,) what it is to the node that it feeds; -1 for no known role
    arm: IntArray  # (rows,)
    own: FloatArray  # (rows, columns) is in arm 1, number of inputs, is a leaf, covariates, further arms, context
    arm_columns: list[int]  # the indicator of each arm after the control
    covariates: slice  # the columns of `own` that are covariates

    def take(self, which: IntArray) -> "Rows":
        by_row = {name: getattr(self, name)[which] for name in ("component", "group", "role", "arm", "own")}
        return replace(self, **by_row)

    def under(self, arm: IntArray) -> "Rows":
        """Each row under another arm, in the context that it had."""
        if (arm == self.arm).all():
            return self
        own = self.own.copy()
        own[:, self.arm_columns] = indicators(arm - 1, len(self.arm_columns))
        return replace(self, arm=arm, own=own)


def indicators(code: IntArray, count: int) -> FloatArray:
    return (code[:, None] == np.arange(count)).astype(float)


Step = Callable[[IntArray, Tensor], tuple[Tensor, Tensor]]
"""(positions in `Rows` (n,), pooled inputs (n, members, draws, pools)) -> mean, variance (n, members, draws)."""


class Learner(Protocol):
    """Fitted regressions of some classes, for each member of an ensemble."""

    @property
    def name(self) -> str:
        """What users call it."""

    def prepare(self, rows: Rows) -> Step:
        """Do once what does not depend on the inputs."""

    def of_members(self, members: slice) -> Self:
        """A part of the ensemble."""


@dataclass(frozen=True)
class Pooling:
    """After the four pools come the sum of the inputs of each role, and then their product if a link needs it."""

    roles: int = 0
    product: bool = False

    @property
    def seen(self) -> int:
        """How many pools a learner sees."""
        return POOLS + self.roles

    @property
    def width(self) -> int:
        return self.seen + self.product

    def of(self, values: Tensor, role: IntArray, slot: Tensor, size: int) -> Tensor:
        """Pool inputs' outcomes (inputs, members, draws) by the node that each feeds: (size, members, draws, width)."""
        empty = values.new_zeros(size, *values.shape[1:])
        total = empty.index_add(0, slot, values)
        count = torch.bincount(slot, minlength=size).clamp(min=1)
        single = int(count.max()) == 1
        if single and not self.roles:
            return total[..., None].expand(*total.shape, self.width)

        def reduced(how: str) -> Tensor:
            index = slot[:, None, None].expand_as(values)
            return total if single else empty.scatter_reduce(0, index, values, how, include_self=False)

        pools = [total, reduced("amin"), reduced("amax"), total / count[:, None, None]]
        pools += [empty.index_add(0, slot[role == each], values[role == each]) for each in range(self.roles)]
        return torch.stack([*pools, reduced("prod")] if self.product else pools, -1)
