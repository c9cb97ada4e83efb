"""What was measured of each unit, and how likely it was to be measured under each arm."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.propensity import Propensity, arms_seen, folds_of, lacks_overlap
from compcate.units import MIXED, Composition, CompositionLike, Units, composition_named

FOLDS = 3
FEWEST_PER_ARM = 15


@dataclass(frozen=True, eq=False)
class Runs:
    """The measured units, in an order that does not depend on the table's. All checks share these folds."""

    units: Units
    composition: Composition
    seed: int
    quick: bool  # whether the models that are checked are quick fits
    lost: IntArray  # (arms,) units that the table lists under the arm, and that have no whole outcome under any

    @classmethod
    def of(cls, units: Units, composition: CompositionLike, seed: int, *, quick: bool = False) -> "Runs":
        answered = ~np.isnan(run_outcomes(units, composition)) & ((units.tree_arm >= 0) | (units.tree_arm == MIXED))
        listed = (units.tree_arm[units.tree_of] == np.arange(units.n_arms))[
            np.bincount(units.tree_unit, answered, len(units)) == 0
        ]
        measured = units.take(np.unique(units.tree_unit[units.measured])).sorted()
        return cls(measured, composition_named(composition), seed, quick, listed.sum(axis=0))

    @cached_property
    def outcome(self) -> FloatArray:
        """(units, arms) the mean of the unit's whole runs under the arm; NaN where it has none."""
        runs = replace(self.units, unit_outcome=run_outcomes(self.units, self.composition))
        return runs.outcomes(self.composition).to_numpy()

    @cached_property
    def seen(self) -> BoolArray:
        """(units, arms)"""
        return ~np.isnan(self.outcome)

    @property
    def only_parts(self) -> BoolArray:
        """(units,) whether all that it shows is runs that treat some parts."""
        return ~self.seen.any(axis=1) & (np.bincount(self.units.tree_unit, self.units.tree_arm == MIXED) > 0)

    def timed_out(self, arm: int) -> int:
        """Runs under this arm or the control."""
        cut = np.isnan(self.units.tree_outcomes(self.composition)) & ~np.isnan(self.units.at_least)
        return int((cut & np.isin(self.units.tree_arm, [0, arm])).sum())

    @cached_property
    def comparable(self) -> IntArray:
        """The units that have an effect to estimate: an outcome, and a known tree under every arm."""
        return np.flatnonzero(self.seen.any(axis=1) & self.units.tree_known.all(axis=1))

    @cached_property
    def compared(self) -> list[int]:
        """The arms that have enough comparable units to be set against the control."""
        enough = self.seen[self.comparable].sum(axis=0) >= FEWEST_PER_ARM
        return [arm for arm in range(1, len(enough)) if enough[0] and enough[arm]]

    @cached_property
    def any_chance(self) -> FloatArray:
        """(units, arms) that any of the unit is measured under each arm."""
        return Propensity.cross_fit(self.units, arms_seen(self.units), seed=self.seed)[1]

    @cached_property
    def chance(self) -> FloatArray:
        """(comparable, arms) of being measured whole under each arm. In most tables that is the same."""
        if np.array_equal(self.seen[self.comparable], arms_seen(self.units)):
            return self.any_chance
        return Propensity.cross_fit(self.units.take(self.comparable), self.seen[self.comparable], seed=self.seed)[1]

    def supported(self, arm: int) -> BoolArray:
        """(comparable,) whether units like this one are measured under both this arm and the control."""
        pair = [0, arm]
        both = self.seen[self.comparable][:, pair].all(axis=1)
        return np.asarray(both | ~lacks_overlap(self.chance)[:, pair].any(axis=1))

    @cached_property
    def fold(self) -> IntArray:
        """(units,) each fold has its share of every arm, and a unit's runs stay together."""
        kinds = np.column_stack([self.units.other_arm_unknown, arms_seen(self.units)])
        return folds_of(kinds, None, FOLDS, np.random.default_rng([self.seed, 7]))


def run_outcomes(units: Units, composition: CompositionLike) -> FloatArray:
    """(trees,) a run that timed out counts at its bound."""
    whole = units.tree_outcomes(composition)
    return np.where(np.isnan(whole), units.at_least, whole)
