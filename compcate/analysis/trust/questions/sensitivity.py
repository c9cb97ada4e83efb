"""How strong a hidden confounder would have to be to overturn the average effect.

One that explains a share r of what is left unexplained of the outcome, and of the inverse-propensity weights'
variation, moves the average by at most  scale * r / sqrt(1 - r),  where  scale² = E[(y - m)²] E[1/p0 + 1/p1]
(Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, "Long story short", 2022).
"""

from dataclasses import dataclass

import numpy as np

from compcate.analysis.trust.evidence.doubly_robust import over_control
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.overlap import MOSTLY
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent
from compcate.arrays import FloatArray
from compcate.models.propensity import DoublyRobust

FRAGILE = 0.1


@dataclass(frozen=True)
class Sensitivity:
    effect: Mean
    scale: float
    recorded: float  # the strength, on the treatment's side, of all recorded covariates together

    def bias(self, strength: FloatArray) -> FloatArray:
        return self.scale * strength / np.sqrt(1 - strength)

    def _strength_for(self, bias: float) -> float:
        return float(2 * bias / (bias + np.hypot(bias, 2 * self.scale))) if bias > 0 else 0.0

    @property
    def to_erase(self) -> float:
        """The least strength that could bring the average to zero: the robustness value."""
        return self._strength_for(abs(self.effect.value))

    @property
    def to_doubt(self) -> float:
        """The least that could bring zero into the interval."""
        return self._strength_for(max(self.effect.lower, -self.effect.upper))

    def verdict(self, terms: Terms) -> Verdict:
        if not self.effect.excludes_zero:
            return Verdict("unknown", "There is no clear average effect for a hidden confounder to overturn.")
        detail = (
            f"To erase the average of {terms.amount(self.effect.value, signed=True)}, something not in the data would "
            f"have to explain {percent(self.to_erase)} of what is left unexplained, both of {terms.outcome} and of "
            f"which units got {terms.arm(1)}; {percent(self.to_doubt)} would bring zero into the interval. All "
            f"recorded covariates together explain {percent(self.recorded)} of the treatment. No test can show that "
            "there is no such cause."
        )
        if self.to_doubt < FRAGILE:
            return Verdict("warning", "A weak hidden confounder could overturn the average effect.", detail)
        strength = "strong" if self.to_doubt >= 3 * FRAGILE else "moderately strong"
        return Verdict("pass", f"It would take a {strength} hidden confounder to overturn the average effect.", detail)


def hidden_confounding(runs: Runs, robust: DoublyRobust, arm: int = 1) -> Sensitivity | Verdict:
    pair = [0, arm]
    seen = runs.seen[runs.comparable][:, pair]
    if seen.all():
        return Verdict(
            "pass",
            "Every unit was measured under both arms, so nothing hidden chose its arm.",
            "Anything else that differed between a unit's two runs, such as the time of day, counts as effect.",
        )
    if 1 - runs.supported(arm).mean() > MOSTLY:
        return Verdict("unknown", "Most units lack overlap, so there is no telling how firm the average effect is.")
    weights = float(robust.inverse_chance[:, pair].sum(axis=1).mean())
    scale = float(np.sqrt(np.nanmean(robust.residual[:, pair] ** 2) * weights))
    recorded = max(1 - float((1 / seen.mean(axis=0)).sum()) / weights, 0.0)
    return Sensitivity(Mean.of(over_control(robust.scores)[:, arm]), scale, recorded)
