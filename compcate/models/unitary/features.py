"""What a unitary model sees of a unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.units import Flattening, Units


@dataclass(frozen=True)
class FlatFeatures:
    """The paper's flattening, then what a forest cannot add up by itself: size, depth and each covariate's total."""

    flattening: Flattening
    paired: bool  # whether some training unit's trees differ between the arms

    def trees(self, units: Units) -> FloatArray:
        """(trees, columns) in single precision, which is what forests split on."""
        encoding, n_trees = self.flattening.encoding, len(units.tree_unit)
        totals = [
            np.bincount(units.tree, np.nan_to_num(encoding.column(units, name).to_numpy(float)), n_trees)
            for name in encoding.numeric
            if not name.lower().startswith("unit_")
        ]
        columns = [self.flattening.trees(units), units.tree_size, units.height[units.root] + 1, *totals]
        return np.column_stack(columns).astype(np.float32)

    def of(self, units: Units) -> "FlatUnits":
        return FlatUnits(self, units, self.trees(units))


@dataclass(frozen=True, eq=False)
class FlatUnits:
    features: FlatFeatures
    units: Units
    trees: FloatArray  # (trees, columns)

    def under(self, arm: int) -> FloatArray:
        """(units, columns)"""
        return self.trees[self.units.tree_of[:, arm]]

    def with_each_arm(self) -> Iterator[FloatArray]:
        arms = self.units.n_arms
        return (with_arm(self.under(arm), np.full(len(self.units), arm), arms) for arm in range(arms))

    @cached_property
    def all_arms(self) -> FloatArray:
        """One vector for each unit. It shows every arm's tree, since the measured one alone would give the arm away."""
        if not self.features.paired:
            return self.under(0)
        control, *others = map(self.under, range(self.units.n_arms))
        return np.hstack([control, *others, *(other - control for other in others)])


def with_arm(x: FloatArray, arm: IntArray, arms: int) -> FloatArray:
    """With a column for each arm but the control."""
    return np.column_stack([x, (arm[:, None] == np.arange(1, arms)).astype(float)])
