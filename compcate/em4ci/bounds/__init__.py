"""What the samples leave open where they do not settle a question: guaranteed ranges, and attained ones."""

from compcate.em4ci.bounds.outer import ContradictedError, OuterRanges, Risks, outer_ranges
from compcate.em4ci.bounds.question import ASSUMPTIONS, MEANINGS, QUANTITIES, Question
from compcate.em4ci.bounds.restarts import inner_ranges, restarts

__all__ = [
    "ASSUMPTIONS",
    "MEANINGS",
    "QUANTITIES",
    "ContradictedError",
    "OuterRanges",
    "Question",
    "Risks",
    "inner_ranges",
    "outer_ranges",
    "restarts",
]
