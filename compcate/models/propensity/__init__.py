"""The one propensity model, on plain arrays and on whole units, and the doubly robust estimator that weighs by it."""

from compcate.models.propensity.chance import LEAST_PROPENSITY, ArmChances, folds_of, lacks_overlap
from compcate.models.propensity.doubly_robust import DoublyRobust, blend
from compcate.models.propensity.whole_units import KnowsChances, Propensity, arms_seen, unit_features

__all__ = [
    "LEAST_PROPENSITY",
    "ArmChances",
    "DoublyRobust",
    "KnowsChances",
    "Propensity",
    "arms_seen",
    "blend",
    "folds_of",
    "lacks_overlap",
    "unit_features",
]
