"""Which arm to give each part of a unit, when only some can leave the control."""

from compcate.analysis.whatif.budget.advice import MAX_BUDGET, Choice, best_parts

__all__ = ["MAX_BUDGET", "Choice", "best_parts"]
