"""What a component's model sees, and the interface that every component learner has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.units import Flattening, Units
from compcate.units.covariates import Encoding

ARM, COUNT, LEAF = range(3)  # the first columns of `Rows.own`
FIRST_COVARIATE = 3
POOLS = 4  # a node's inputs reach its model as their sum, minimum, maximum and mean; all 0 at a leaf
SUM, MINIMUM, MAXIMUM, MEAN = range(POOLS)


@dataclass(frozen=True)
class Rows:
    """Components, with all that is known of them before any outcome is."""

    component: IntArray  # (rows,) the model's class; an unknown class has the last code
    own: FloatArray  # (rows, columns) arm, number of inputs, is a leaf, then covariates

    @property
    def arm(self) -> IntArray:
        return self.own[:, ARM].astype(np.int64)

    def take(self, which: IntArray) -> "Rows":
        return Rows(self.component[which], self.own[which])


Step = Callable[[IntArray, Tensor], tuple[Tensor, Tensor]]
"""(positions in `Rows` (n,), pooled inputs (n, members, draws, POOLS)) -> mean, variance (n, members, draws)."""


class Learner(Protocol):
    """Fitted models of all classes, for each member of an ensemble."""

    def prepare(self, rows: Rows) -> Step:
        """Do once what does not depend on the inputs."""

    def first_members(self, count: int) -> Self:
        """The ensemble without the members that were only there to judge it."""


def pool(values: Tensor, slot: Tensor, size: int) -> Tensor:
    """Pool inputs' outcomes (inputs, members, draws) by the node that each feeds: (size, members, draws, POOLS)."""
    empty = values.new_zeros(size, *values.shape[1:])
    total = empty.index_add(0, slot, values)
    count = torch.bincount(slot, minlength=size).clamp(min=1)
    if int(count.max()) == 1:
        return total[..., None].expand(*total.shape, POOLS)
    index = slot[:, None, None].expand_as(values)
    low, high = (empty.scatter_reduce(0, index, values, how, include_self=False) for how in ("amin", "amax"))
    return torch.stack([total, low, high, total / count[:, None, None]], -1)


@dataclass(frozen=True)
class Features:
    """Turns units into `Rows`, with the columns and classes of training."""

    classes: list[str]
    hierarchical: bool
    source: Encoding | Flattening  # a Flattening where components' own covariates are hidden
    typical: FloatArray  # (classes + 1, covariates) stands in for an empty cell
    sometimes_empty: list[int]  # covariates that also get an "is empty" column

    @classmethod
    def learn(cls, units: Units, hierarchical: bool, own_covariates: bool) -> "Features":
        source = Encoding.learn(units) if own_covariates else Flattening.learn(units, by_depth=False)
        present, component = np.unique(units.component, return_inverse=True)
        by_class = pd.DataFrame(_covariates(source, units)).groupby(component)
        filled = by_class.count().to_numpy()
        partly = ((filled > 0) & (filled < np.bincount(component)[:, None])).any(axis=0)
        typical = np.nan_to_num(np.pad(by_class.median().to_numpy(float), ((0, 1), (0, 0))))
        names = [units.classes[code] for code in present]
        return cls(names, hierarchical, source, typical, np.flatnonzero(partly).tolist())

    @property
    def encoding(self) -> Encoding:
        return self.source if isinstance(self.source, Encoding) else self.source.encoding

    def codes(self, units: Units) -> IntArray:
        """(rows,) each component's class in the model."""
        known = pd.Index(self.classes).get_indexer(list(units.classes))
        return np.where(known < 0, len(self.classes), known)[units.component]

    def rows(self, units: Units, arm: IntArray) -> Rows:
        component, values = self.codes(units), _covariates(self.source, units)
        empty = np.isnan(values)
        inputs = units.input_count * self.hierarchical
        filled = np.where(empty, self.typical[component], values)
        return Rows(component, np.column_stack([arm, inputs, inputs == 0, filled, empty[:, self.sometimes_empty]]))


def _covariates(source: Encoding | Flattening, units: Units) -> FloatArray:
    if isinstance(source, Encoding):
        return source.apply(units)
    # The counts of components are left out: the tree itself carries the structure.
    return source.trees(units)[units.tree, : len(source.whole) + len(source.means)]
