"""The average effect, by augmented inverse probability weighting on cross-fitted models."""

from dataclasses import dataclass

import numpy as np

from compcate.analysis.trust.evidence.crossfit import CrossFit
from compcate.analysis.trust.evidence.doubly_robust import held_out_effects, over_control
from compcate.analysis.trust.evidence.runs import FEWEST_PER_ARM, Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.overlap import TOLERATED
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent
from compcate.models.propensity import DoublyRobust

_DOMINANT = 5  # units
_SURE = 3.0  # standard errors, by which the model's average may differ from the doubly robust one
_MATTERS = 0.2  # and the share of the size of its effects


@dataclass(frozen=True)
class Average:
    effect: Mean
    units: int
    naive: float  # the difference of the arms' means
    unsupported: float  # the share of units without overlap
    with_overlap: Mean | None  # among the others, if there are enough
    dominance: float  # the share of the variance that a few units make
    timed_out: int
    left_out: int  # units with a whole outcome, but without another arm's tree or with runs of some parts only
    lost: tuple[int, int]  # of the control's and the treated arm's units, those without a whole outcome
    lost_share: float  # in the arm where it is larger
    modelled: float  # the mean of the deciding model's held-out effects
    agrees: bool  # whether that is close to `effect`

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
            sentences.append(f"Left out, lacking a whole run or the other arm's tree: {self.left_out:,} units.")
        if any(self.lost):
            sentences.append(
                f"It leaves out the units without a whole outcome: {self.lost[0]:,} under {terms.arm(0)} and "
                f"{self.lost[1]:,} under {terms.arm(1)}."
            )
        if incomplete := self.lost_share > TOLERATED:
            headline += f" But {percent(self.lost_share)} of one arm's units have no outcome."
            sentences.append("If they are the runs that failed or took too long, the effect is biased.")
        if not self.agrees:
            headline += " The model's own effects disagree."
            sentences.append(
                f"The model's effects average {terms.amount(self.modelled, signed=True)}, so they are biased: "
                "do not trust them on single units."
            )
        sound = effect.excludes_zero and self.agrees and not (lacking or incomplete)
        return Verdict("pass" if sound else "warning", headline, " ".join(sentences))


def average_effect(runs: Runs, robust: DoublyRobust, fit: CrossFit, arm: int = 1) -> Average:
    """Of `arm` against the control. `fit` is the deciding model's."""
    effect, supported, pair = over_control(robust.scores)[:, arm], runs.supported(arm), [0, arm]
    squares, lost = np.sort((effect - effect.mean()) ** 2), runs.lost[pair]
    modelled = held_out_effects(runs, fit)[:, arm]
    known = ~np.isnan(modelled)
    gap = Mean.of((effect - modelled)[known]) if known.sum() >= 2 * FEWEST_PER_ARM else None
    return Average(
        Mean.of(effect),
        len(effect),
        naive=float(np.nanmean(robust.outcome[:, pair], axis=0) @ [-1, 1]),
        unsupported=1 - float(supported.mean()),
        with_overlap=Mean.of(effect[supported]) if supported.sum() >= 2 * FEWEST_PER_ARM else None,
        dominance=float(squares[-_DOMINANT:].sum() / (squares.sum() or 1.0)),
        timed_out=runs.timed_out(arm),
        left_out=int((runs.seen.any(axis=1) | runs.only_parts).sum()) - len(effect),
        lost=(int(lost[0]), int(lost[1])),
        lost_share=float((lost / (lost + runs.seen[:, pair].sum(axis=0))).max()),
        modelled=float(modelled[known].mean()) if gap else np.nan,
        agrees=not gap or abs(gap.value) <= max(_SURE * gap.error, _MATTERS * np.abs(modelled[known]).mean()),
    )
