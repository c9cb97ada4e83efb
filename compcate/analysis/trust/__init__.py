"""Trust without truth: checks that need only the outcomes that were measured."""

from compcate.analysis.trust.checks import check, check_in_steps, default_models
from compcate.analysis.trust.policy import Policy
from compcate.analysis.trust.results import Answer, Checks
from compcate.analysis.trust.verdict import Verdict

__all__ = ["Answer", "Checks", "Policy", "Verdict", "check", "check_in_steps", "default_models"]
