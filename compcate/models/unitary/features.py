"""What a unitary model sees of a unit."""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray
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

    def both(self, control: FloatArray, treated: FloatArray) -> FloatArray:
        """One vector for the unit. It shows both trees, since the measured one alone would give the arm away."""
        return np.hstack([control, treated, treated - control]) if self.paired else control
