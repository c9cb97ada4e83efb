"""What a component's mechanism sees, and the interface that every learner has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray

ARM, COUNT, LEAF = range(3)  # the first columns of `Rows.own`
FIRST_COVARIATE = 3
POOLS = 4  # a node's inputs reach its mechanism as their sum, minimum, maximum and mean; all 0 at a leaf
SUM, MINIMUM, MAXIMUM, MEAN = range(POOLS)
PRODUCT = -1
_REDUCTIONS: dict[str, tuple[np.ufunc, float]] = {
    "amin": (np.minimum, np.inf),
    "amax": (np.maximum, -np.inf),
    "prod": (np.multiply, 1.0),
}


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
        by_row = {
            name: getattr(self, name).take(which, axis=0) for name in ("component", "group", "role", "arm", "own")
        }
        return replace(self, **by_row)

    def columns(self, which: IntArray) -> FloatArray:
        """(which, rows) of `own`."""
        return np.ascontiguousarray(self.own.T[which])

    def under(self, arm: IntArray) -> "Rows":
        """Each row under another arm, in the context that it had."""
        if (arm == self.arm).all():
            return self
        own = self.own.copy()
        own[:, self.arm_columns] = indicators(arm - 1, len(self.arm_columns))
        return replace(self, arm=arm, own=own)


def indicators(code: IntArray, count: int) -> FloatArray:
    return (code[:, None] == np.arange(count)).astype(float)


Step = Callable[[IntArray, FloatArray], tuple[FloatArray, FloatArray]]
"""(positions in `Rows` (n,), pooled inputs (pools, members, draws, n)) -> mean, variance (members, draws, n).

Rows come last wherever there are draws. They are the one long axis, and NumPy is quick only along a long last one.
"""

Reduce = Callable[[str, BoolArray | None], Any]
"""("sum", "amin", "amax" or "prod", the inputs that count if not all do) -> that of each node's inputs."""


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

    def pools(self, reduce: Reduce, role: IntArray, count: Any) -> list[Any]:
        """Each pool in turn, as arrays or as tensors. `role` is by input, and `count` is each node's number of them."""
        total = reduce("sum", None)
        pools = [total, reduce("amin", None), reduce("amax", None), total / count]
        pools += [reduce("sum", role == each) for each in range(self.roles)]
        return [*pools, reduce("prod", None)] if self.product else pools

    def of(self, values: FloatArray, role: IntArray, slot: IntArray, size: int) -> FloatArray:
        """Pool inputs' outcomes (members, draws, inputs) by the node that each feeds: (width, members, draws, size)."""
        count, shape = np.bincount(slot, minlength=size), (*values.shape[:-1], size)
        if len(slot) == size and count.all() and not self.roles:  # one input each
            return values.take(slot.argsort(), axis=-1)[None].repeat(self.width, axis=0)
        samples = values.size // len(slot)
        place = (slot + size * np.arange(samples)[:, None]).ravel()

        def reduce(how: str, among: BoolArray | None) -> FloatArray:
            flat = (values if among is None else np.where(among, values, 0)).ravel()
            if how == "sum":
                return np.asarray(np.bincount(place, flat, samples * size), float).reshape(shape)
            combine, start = _REDUCTIONS[how]
            found = np.tile(np.where(count > 0, start, 0.0), samples)
            combine.at(found, place, flat)
            return found.reshape(shape)

        with np.errstate(over="ignore", invalid="ignore"):  # an input that was not measured is NaN
            return np.array(self.pools(reduce, role, np.maximum(count, 1)))
