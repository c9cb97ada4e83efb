"""The share of a ceiling: of what an outcome never exceeds, such as its least input, its stock or its order.

On the plain scale a learner spends itself on imitating the minimum, and its small errors add up along a deep tree.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import LEAF, MINIMUM, Rows
from compcate.models.compositional.links.plain import Scale

_FEWEST_ROWS = 20
_HOLDS = 0.99  # the share of a class's outcomes that a ceiling must be above
_NEAR, _OFTEN = 0.9, 0.02  # and it must be this nearly reached, this often
_SHIFT = 0.02  # of the median outcome


@dataclass(frozen=True)
class Ceiling(Scale):
    """rest = (the lowest ceiling + shift) x value - shift, with a value of at most 1."""

    covariates: BoolArray  # (classes, the first columns of `Rows.own`)
    inputs: BoolArray  # (classes,) whether the least input is a ceiling
    otherwise: FloatArray  # (classes,) for a component that lacks its class's ceilings, as a leaf lacks inputs
    shift: float  # so that the share is defined at 0

    name: ClassVar[str] = "ceiling"

    @classmethod
    def learn(cls, examples: Examples) -> "Ceiling":
        own, outcome, columns = examples.rows.own, examples.outcome, examples.rows.covariates
        covariates, inputs = np.zeros((examples.n_classes, columns.stop), bool), np.zeros(examples.n_classes, bool)
        otherwise = np.full(examples.n_classes, outcome.max())
        for code, rows in enumerate(examples.by_class):
            fed = rows[own[rows, LEAF] == 0]
            covariates[code, columns] = _bound(own[rows, columns], outcome[rows])
            covariates[code] &= examples.scaling.levels[code, : columns.stop] > 2
            inputs[code] = _bound(examples.pooled[fed, MINIMUM, None], outcome[fed])[0]
            otherwise[code] = outcome[rows].max(initial=0)
        return cls(
            covariates, inputs, otherwise, _SHIFT * float(np.median(outcome[outcome > 0]) if outcome.max() > 0 else 1)
        )

    @property
    def found(self) -> BoolArray:
        """(classes,) which have a ceiling."""
        return self.covariates.any(axis=1) | self.inputs

    def _each(self, rows: Rows, which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The lowest ceiling, those of covariates (ceilings, n) and that of the inputs: shifted, infinite if absent."""
        component, columns = rows.component[which], np.flatnonzero(self.covariates.any(axis=0))
        given = np.where(self.covariates.T[columns].take(component, axis=1), rows.own[which, columns[:, None]], np.inf)
        least = np.where(self.inputs[component] & (rows.own[which, LEAF] == 0), pooled[MINIMUM], np.inf)
        given, least = given.clip(0, np.inf) + self.shift, least.clip(0, np.inf) + self.shift
        lowest = np.minimum(given.min(axis=0, initial=np.inf), least)
        return np.where(np.isinf(lowest), self.otherwise[component] + self.shift, lowest), given, least

    def working(self, examples: Examples, guess: FloatArray) -> Examples:
        lowest = self._each(examples.rows, np.arange(len(guess)), examples.inputs)[0].ravel()
        share = ((examples.outcome + self.shift) / lowest).clip(0, 1)
        return replace(examples, outcome=share, weights=examples.weights * lowest / lowest.mean())

    def seen(self, rows: Rows, which: IntArray, pooled: FloatArray) -> FloatArray:
        """Adds how nearly each ceiling binds. The lowest is mostly 0.6 to 1 of the others, which becomes -1 to 1."""
        lowest, given, least = self._each(rows, which, pooled)
        nearness = np.concatenate([lowest / given[:, None, None], (lowest / least)[None]])
        return np.concatenate([pooled.clip(0, np.inf), np.where(nearness > 0, 5 * nearness - 4, 0)])

    def restore(
        self, rows: Rows, which: IntArray, pooled: FloatArray, value: FloatArray, variance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        lowest = self._each(rows, which, pooled)[0]
        return lowest * value.clip(0, 1) - self.shift, lowest**2 * variance


def _bound(candidates: FloatArray, outcome: FloatArray) -> BoolArray:
    """For each column of `candidates` (rows, columns), whether it is a ceiling on the outcome (rows,)."""
    if len(outcome) < _FEWEST_ROWS or np.mean(outcome >= 0) < _HOLDS:
        return np.zeros(candidates.shape[1], bool)
    each = candidates.T.copy()
    reached = (outcome >= _NEAR * each) & (each > 0)
    return ((outcome <= each).mean(axis=1) >= _HOLDS) & (reached.mean(axis=1) > _OFTEN)
