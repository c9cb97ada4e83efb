"""Trust without truth: checks that need only the outcomes that were measured."""

from compcate.analysis.trust.checks import Checks, check
from compcate.analysis.trust.policy import Policy
from compcate.analysis.trust.verdict import Verdict

__all__ = ["Checks", "Policy", "Verdict", "check"]
