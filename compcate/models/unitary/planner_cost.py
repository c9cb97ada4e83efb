"""The query planner's own estimate, as a baseline."""

import numpy as np

from compcate.arrays import FloatArray
from compcate.errors import InputError
from compcate.models.unitary.base import ArmOutcomes, Sample, UnitaryModel
from compcate.models.unitary.features import FlatUnits
from compcate.progress import Progress
from compcate.units import Units
from compcate.units.covariates import Encoding


def _total_cost(units: Units) -> FloatArray:
    """(trees,) NaN for a plan that has no costs."""
    cost = Encoding(["cost"], {}).column(units, "cost").to_numpy(float)
    if np.isnan(cost).all():
        raise InputError(
            'The planner-cost model needs the covariate "cost", which these units lack. '
            "It is for query plans from `compcate plans`."
        )
    total = np.bincount(units.tree, np.nan_to_num(cost))
    return np.where(np.bincount(units.tree, ~np.isnan(cost)) > 0, total, np.nan)


class PlannerCostModel(UnitaryModel):
    """A plan's time is its total cost times a rate, which is learned for each arm."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        cost, self.rates_ = _total_cost(sample.trees), []
        for arm, label in enumerate(sample.flat.units.arm_labels):
            usable = (sample.arm == arm) & (cost > 0)
            if not usable.any():
                raise InputError(f"No measured unit under treatment {label} has a cost above 0.")
            # A median, because a few costs are wrong by many powers of ten.
            self.rates_.append(float(np.median(sample.outcome[usable] / cost[usable])))

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        return ArmOutcomes(_total_cost(flat.units)[flat.units.tree_of] * self.rates_)
