"""What changed between two arms, as measured: the mean and quantiles of whole units, by group and by endpoint."""

from compcate.analysis.changes.comparison import Changes, changes
from compcate.analysis.changes.statistics import STATISTICS

__all__ = ["STATISTICS", "Changes", "changes"]
