"""What a component's outcome never exceeds: its least input, its stock, its order. Found from the data."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import FIRST_COVARIATE, LEAF, MINIMUM, Rows

_FEWEST_ROWS = 20
_HOLDS = 0.995  # the share of a class's outcomes that a ceiling must be above
_NEAR, _OFTEN = 0.9, 0.02  # and it must be this nearly reached, this often
_TIGHT = 0.5  # the median outcome, as a share of its lowest ceiling


@dataclass(frozen=True)
class Ceilings:
    covariates: BoolArray  # (classes, own columns)
    inputs: BoolArray  # (classes,) whether the least input is a ceiling
    otherwise: FloatArray  # (classes,) for a component that lacks its class's ceilings, as a leaf lacks inputs
    shift: float  # added to outcomes and ceilings, so that their ratio is defined at 0

    @classmethod
    def find(cls, examples: Examples) -> "Ceilings | None":
        """None unless every example has a ceiling, and outcomes are mostly close to it."""
        own, outcome = examples.rows.own, examples.outcome
        if outcome.min() < 0 or np.median(outcome) == 0:
            return None
        covariates, inputs = np.zeros((examples.n_classes, own.shape[1]), bool), np.zeros(examples.n_classes, bool)
        otherwise = np.full(examples.n_classes, outcome.max())
        for code, rows in enumerate(examples.by_class):
            fed = rows[own[rows, LEAF] == 0]
            covariates[code, FIRST_COVARIATE:] = _bound(own[rows, FIRST_COVARIATE:], outcome[rows])
            inputs[code] = _bound(examples.pooled[fed, MINIMUM, None], outcome[fed])[0]
            if not (covariates[code].any() or (inputs[code] and len(fed) == len(rows)) or not len(rows)):
                return None
            otherwise[code] = outcome[rows].max(initial=0)
        found = cls(covariates, inputs, otherwise, 0.02 * float(np.median(outcome)))
        lowest = found.of(examples.rows, np.arange(len(own)), torch.from_numpy(examples.pooled)[:, None, None])[0]
        return found if np.median((outcome + found.shift) / lowest.flatten().numpy()) > _TIGHT else None

    def of(self, rows: Rows, which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest ceiling (n, members, draws), shifted, and its share of each (..., ceilings); 0 if absent."""
        component, own, used = rows.component[which], rows.own[which], self.covariates.any(axis=0)
        given = torch.from_numpy(np.where(self.covariates[component], own, np.inf)[:, used])[:, None, None]
        fed = torch.from_numpy(self.inputs[component] & (own[:, LEAF] == 0))[:, None, None]
        least = torch.where(fed, pooled[..., MINIMUM], torch.inf)[..., None]
        each = torch.cat([given.expand(*least.shape[:-1], -1), least], -1).clamp(min=0) + self.shift
        lowest = each.amin(-1)
        otherwise = torch.from_numpy(self.otherwise[component] + self.shift)[:, None, None]
        lowest = torch.where(lowest.isinf(), otherwise, lowest)
        return lowest, lowest[..., None] / each


def _bound(candidates: FloatArray, outcome: FloatArray) -> BoolArray:
    """For each column of `candidates` (rows, columns), whether it is a ceiling on the outcome (rows,)."""
    if len(outcome) < _FEWEST_ROWS:
        return np.zeros(candidates.shape[1], bool)
    reached = (outcome[:, None] >= _NEAR * candidates) & (candidates > 0)
    return ((outcome[:, None] <= candidates).mean(axis=0) >= _HOLDS) & (reached.mean(axis=0) > _OFTEN)
