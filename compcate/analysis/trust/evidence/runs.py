"""What was measured of each unit, and how likely it was to be measured under each arm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.propensity import Propensity
from compcate.units import NO_ARM, CompositionLike, Units

FOLDS = 3
FEWEST_PER_ARM = 15


@dataclass(frozen=True, eq=False)
class Runs:
    """The measured units, in an order that does not depend on the table's. All checks share these folds."""

    units: Units
    composition: CompositionLike
    seed: int

    @classmethod
    def of(cls, units: Units, composition: CompositionLike, seed: int) -> "Runs":
        return cls(units.take(np.unique(units.tree_unit[units.measured])).sorted(), composition, seed)

    @cached_property
    def outcome(self) -> FloatArray:
        """(units, 2) NaN for an arm without a whole outcome. A run that timed out counts at its bound."""
        units = self.units
        whole, known = units.tree_outcomes(self.composition), units.tree_arm != NO_ARM
        outcome = np.full((len(units), 2), np.nan)
        outcome[units.tree_unit[known], units.tree_arm[known]] = np.where(np.isnan(whole), units.at_least, whole)[known]
        return outcome

    @cached_property
    def seen(self) -> BoolArray:
        """(units, 2)"""
        return ~np.isnan(self.outcome)

    @property
    def timed_out(self) -> int:
        return int((np.isnan(self.units.tree_outcomes(self.composition)) & ~np.isnan(self.units.at_least)).sum())

    @cached_property
    def comparable(self) -> IntArray:
        """The units that have an effect to estimate: an outcome, and a known tree under both arms."""
        return np.flatnonzero(self.seen.any(axis=1) & ~self.units.other_arm_unknown)

    @property
    def can_compare(self) -> bool:
        return bool(self.seen[self.comparable].sum(axis=0).min() >= FEWEST_PER_ARM)

    @cached_property
    def chance(self) -> FloatArray:
        """(comparable, 2) of being measured under each arm: 1 - propensity and propensity, or 1 where both were."""
        return Propensity.cross_fit(self.units.take(self.comparable), self.seen[self.comparable], seed=self.seed)[1]

    @cached_property
    def fold(self) -> IntArray:
        """(units,) each fold has its share of both arms, and a unit's two runs stay together."""
        chance = np.random.default_rng([self.seed, 7]).random(len(self.units))
        return np.lexsort((chance, self.units.other_arm_unknown, self.seen @ [1, 2])).argsort() % FOLDS
