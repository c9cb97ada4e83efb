"""What EconML's learners know of a unit whatever its arm: its expected outcome, and its chance of each arm."""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray
from compcate.models.tree_arrays import TreeArrays
from compcate.models.unitary.features import FlatFeatures
from compcate.models.unitary.forest import arm_chances
from compcate.units import Units


@dataclass(frozen=True)
class ForestChances:
    """The mean of some `PropensityForest`s."""

    features: FlatFeatures
    forests: list[TreeArrays]

    def of(self, all_arms: FloatArray) -> FloatArray:
        """(units, arms) from `FlatUnits.all_arms`."""
        return np.mean([arm_chances(trees, all_arms) for trees in self.forests], axis=0)

    def chances(self, units: Units) -> FloatArray:
        return self.of(self.features.of(units).all_arms)


@dataclass(frozen=True)
class FirstStage:
    """A forest of each kind from each fold."""

    outcomes: list[TreeArrays]
    arms: ForestChances

    def control_outcome(self, all_arms: FloatArray, effects: FloatArray) -> FloatArray:
        outcome = np.mean([trees.predict(all_arms) for trees in self.outcomes], axis=0)
        return control_outcome(outcome, self.arms.of(all_arms), effects)


def control_outcome(outcome: FloatArray, chances: FloatArray, effects: FloatArray) -> FloatArray:
    """(units,) y0, from E[Y | x] = y0 + the sum over the other arms of P(arm | x) * its effect (units, arms - 1)."""
    return outcome - (chances[:, 1:] * effects).sum(axis=1)
