"""Scenarios, comparisons of estimators on them, and sweeps over them."""

from compcate.experiments.comparison import Result, evaluate
from compcate.experiments.scenario import Scenario, Study, Truth

__all__ = ["Result", "Scenario", "Study", "Truth", "evaluate"]
