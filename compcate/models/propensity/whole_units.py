"""The propensity model: which whole units had a chance of each arm in training."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from compcate.arrays import BoolArray, FloatArray
from compcate.errors import InputError
from compcate.models.propensity.chance import MOST_ROWS, ArmChances
from compcate.units import Flattening, Units
from compcate.units.covariates import Encoding

_CELLS_AT_ONCE = 10_000_000


class KnowsChances(Protocol):
    def chances(self, units: Units) -> FloatArray:
        """(units, arms) the chance that each unit would have been measured under each arm in training."""


def arms_seen(units: Units) -> BoolArray:
    """(units, arms) whether any of the unit was measured under the arm."""
    seen, rows = np.zeros((len(units), units.n_arms), bool), units.measured[units.tree] & (units.arm >= 0)
    seen[units.unit[rows], units.arm[rows]] = True
    return seen


def unit_features(units: Units, flattening: Flattening) -> FloatArray:
    """(units, columns) the flat vector, depth, size and covariate totals, all of the tree before treatment."""
    before = units.under(0)
    values = np.nan_to_num(flattening.encoding.apply(before))
    totals = [np.bincount(before.tree, column, len(before)) for column in values.T]
    return np.column_stack([flattening.trees(before), before.unit_depth, before.tree_size, *totals])


@dataclass(frozen=True, eq=False)
class Propensity:
    """The chance that a unit would have been measured under each arm, from what it was like before treatment."""

    flattening: Flattening
    model: ArmChances

    @classmethod
    def learn(cls, units: Units, *, seed: int = 0) -> "Propensity":
        """From the units that were measured."""
        seen = arms_seen(units)
        if not seen.any():
            raise InputError("No unit has both a treatment and an outcome, so there is no overlap to measure.")
        measured = np.flatnonzero(seen.any(axis=1))
        return cls.cross_fit(units.take(measured), seen[measured], seed=seed, score_all=False)[0]

    @classmethod
    def cross_fit(
        cls, units: Units, seen: BoolArray, *, seed: int = 0, score_all: bool = True
    ) -> tuple["Propensity", FloatArray]:
        """The model of `seen` (units, arms), and each unit's chances from a fit that never saw it.

        A large table is learned from a sample, and the other units' chances are NaN unless `score_all`.
        """
        flattening = Flattening.learn(units.under(0), by_depth=False, encoding=Encoding.learn(units))
        order = np.random.default_rng(seed).permutation(len(units))
        used, rest = map(np.sort, np.split(order, [min(MOST_ROWS, _CELLS_AT_ONCE // len(flattening.names))]))
        model, held_out = ArmChances.cross_fit(unit_features(units.take(used), flattening), seen[used], seed=seed)
        propensity, chances = cls(flattening, model), np.full(seen.shape, np.nan)
        chances[used] = held_out
        if score_all and len(rest):
            chances[rest] = propensity.chances(units.take(rest))
        return propensity, chances

    def chances(self, units: Units) -> FloatArray:
        """(units, arms)"""
        step = max(1, _CELLS_AT_ONCE // len(self.flattening.names))
        parts = (units.take(slice(start, start + step)) for start in range(0, len(units), step))
        return np.concatenate([self.model.of(unit_features(part, self.flattening)) for part in parts])
