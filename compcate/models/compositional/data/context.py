"""The context: sums over a unit's components, through which a part sees what the others hold and do."""

from dataclasses import dataclass, replace

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.rows import Rows
from compcate.units.trees import groups


@dataclass(frozen=True)
class Context:
    """Each component puts loads on its unit,  load = by_class[class, arm] + covariates @ slopes[kind, arm],
    and every component of a class that uses the context sees their totals over the tree, or their means.
    """

    columns: IntArray  # the covariates, among the columns of `Rows.own`
    bounds: FloatArray  # (2, columns) within which they are held, so that one wild cell cannot move a whole unit
    kind: IntArray  # (classes,) common classes have slopes of their own, and the others share kind 0
    slopes: FloatArray  # (kinds, arms, columns, loads)
    by_class: FloatArray  # (classes, arms, loads)
    averaged: BoolArray  # (loads,)
    used: BoolArray  # (classes,)

    @property
    def follows_arms(self) -> bool:
        """Whether a part's load depends on its arm."""
        return bool(np.ptp(self.slopes, axis=1).any() or np.ptp(self.by_class, axis=1).any())

    def only(self, loads: IntArray) -> "Context":
        slopes, by_class = self.slopes[..., loads], self.by_class[..., loads]
        return replace(self, slopes=slopes, by_class=by_class, averaged=self.averaged[loads])

    def loads(self, rows: Rows) -> FloatArray:
        """(rows, loads)"""
        values, loads = rows.own[:, self.columns].clip(*self.bounds), self.by_class[rows.component, rows.arm]
        arms = self.slopes.shape[1]
        for cell, own in enumerate(groups(self.kind[rows.component] * arms + rows.arm)):
            loads[own] += values[own] @ self.slopes[divmod(cell, arms)]
        return loads

    def of_trees(self, rows: Rows, size: IntArray) -> FloatArray:
        """(trees, loads) for rows that stand tree by tree, `size` (trees,) of each."""
        totals = np.add.reduceat(self.loads(rows), np.cumsum(size) - size)
        return totals / np.where(self.averaged, size[:, None], 1)

    def added_to(self, rows: Rows, size: IntArray) -> Rows:
        seen = np.repeat(self.of_trees(rows, size), size, axis=0) * self.used[rows.component, None]
        return replace(rows, own=np.hstack([rows.own, seen]))
