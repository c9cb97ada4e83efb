"""The share of a ceiling: of what an outcome never exceeds, such as its least input, its stock or its order.

On the plain scale a learner spends itself on imitating the minimum, and its small errors add up along a deep tree.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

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

    def _each(self, rows: Rows, which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest ceiling (n, members, draws) and each one (..., ceilings), shifted; infinite if absent."""
        component, own = rows.component[which], rows.own[which, : self.covariates.shape[1]]
        given = np.where(self.covariates[component], own, np.inf)[:, self.covariates.any(axis=0)]
        fed = torch.from_numpy(self.inputs[component] & (own[:, LEAF] == 0))[:, None, None]
        least = torch.where(fed, pooled[..., MINIMUM], torch.inf)[..., None]
        each = torch.cat([torch.from_numpy(given)[:, None, None].expand(*least.shape[:-1], -1), least], -1)
        each = each.clamp(min=0) + self.shift
        lowest, otherwise = each.amin(-1), torch.from_numpy(self.otherwise[component] + self.shift)[:, None, None]
        return torch.where(lowest.isinf(), otherwise, lowest), each

    def working(self, examples: Examples, guess: FloatArray) -> Examples:
        lowest = self._each(examples.rows, np.arange(len(guess)), examples.inputs)[0].flatten().numpy()
        share = ((examples.outcome + self.shift) / lowest).clip(0, 1)
        return replace(examples, outcome=share, weights=examples.weights * lowest / lowest.mean())

    def seen(self, rows: Rows, which: IntArray, pooled: Tensor) -> Tensor:
        """Adds how nearly each ceiling binds. The lowest is mostly 0.6 to 1 of the others, which becomes -1 to 1."""
        lowest, each = self._each(rows, which, pooled)
        nearness = lowest[..., None] / each
        return torch.cat([pooled.clamp(min=0), torch.where(nearness > 0, 5 * nearness - 4, 0)], -1)

    def restore(
        self, rows: Rows, which: IntArray, pooled: Tensor, value: Tensor, variance: Tensor
    ) -> tuple[Tensor, Tensor]:
        lowest = self._each(rows, which, pooled)[0]
        return lowest * value.clamp(0, 1) - self.shift, lowest**2 * variance


def _bound(candidates: FloatArray, outcome: FloatArray) -> BoolArray:
    """For each column of `candidates` (rows, columns), whether it is a ceiling on the outcome (rows,)."""
    if len(outcome) < _FEWEST_ROWS or np.mean(outcome >= 0) < _HOLDS:
        return np.zeros(candidates.shape[1], bool)
    reached = (outcome[:, None] >= _NEAR * candidates) & (candidates > 0)
    return ((outcome[:, None] <= candidates).mean(axis=0) >= _HOLDS) & (reached.mean(axis=0) > _OFTEN)
