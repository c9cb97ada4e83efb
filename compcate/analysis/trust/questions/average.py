"""The average effect, by augmented inverse probability weighting on cross-fitted models."""

from dataclasses import dataclass

import numpy as np

from compcate.analysis.overlap import LEAST_PROPENSITY
from compcate.analysis.trust.evidence.doubly_robust import DoublyRobust
from compcate.analysis.trust.evidence.runs import FEWEST_PER_ARM, Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.overlap import TOLERATED
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent

_DOMINANT = 5  # units


@dataclass(frozen=True)
class Average:
    effect: Mean
    units: int
    naive: float  # the difference of the arms' means
    unsupported: float  # the share of units without overlap
    with_overlap: Mean | None  # among the others, if there are enough
    dominance: float  # the share of the variance that a few units make
    timed_out: int
    left_out: int  # measured units without a whole outcome, or without the other arm's tree

    def verdict(self, terms: Terms) -> Verdict:
        effect, change = self.effect, "higher" if self.effect.value > 0 else "lower"
        headline = (
            f"On average, {terms.outcome} is {terms.amount(abs(effect.value))} {change} under {terms.arm(1)} "
            f"than under {terms.arm(0)}."
            if effect.excludes_zero
            else f"The average effect on {terms.outcome} cannot be told from zero."
        )
        sentences = [
            f"Over {self.units:,} units, {terms.arm(1)} − {terms.arm(0)} is {effect.words(terms)}.",
            f"The plain difference of the arms' means is {terms.amount(self.naive, signed=True)}.",
        ]
        if lacking := self.unsupported > TOLERATED:
            sentences.append(
                f"For the {percent(self.unsupported)} of units without overlap it rests on the models, whose errors "
                "the interval leaves out."
            )
            if self.with_overlap:
                sentences.append(f"Among the others it is {self.with_overlap.words(terms)}.")
        if self.dominance > 0.5 and self.units >= 20 * _DOMINANT:
            sentences.append(f"{_DOMINANT} units make {percent(self.dominance)} of its variance, so it is rough.")
        if self.timed_out:
            sentences.append(f"Runs that timed out ({self.timed_out:,}) count at their limit, below their real value.")
        if self.left_out:
            sentences.append(f"Left out, lacking a whole outcome or the other arm's tree: {self.left_out:,} units.")
        return Verdict("pass" if effect.excludes_zero and not lacking else "warning", headline, " ".join(sentences))


def average_effect(runs: Runs, robust: DoublyRobust) -> Average:
    effect, supported = robust.effect, runs.chance.min(axis=1) >= LEAST_PROPENSITY
    squares = np.sort((effect - effect.mean()) ** 2)
    return Average(
        Mean.of(effect),
        len(effect),
        float(np.nanmean(runs.outcome[runs.comparable], axis=0) @ [-1, 1]),
        1 - float(supported.mean()),
        Mean.of(effect[supported]) if supported.sum() >= 2 * FEWEST_PER_ARM else None,
        float(squares[-_DOMINANT:].sum() / (squares.sum() or 1.0)),
        runs.timed_out,
        len(runs.units) - len(effect),
    )
