"""Which units to treat, given a cost or a budget, and what that gains."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.questions.overlap import TOLERATED
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent
from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.models.choice import Better as Better
from compcate.models.choice import arm_costs

Cost = float | Mapping[str, float]
_POINTS = 41


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each array's last axis is the arms other than the control."""

    held_out: FloatArray  # by comparable unit, the effects of fits that never saw it
    robust: FloatArray  # the same units' doubly robust effects
    checked: BoolArray  # False for an arm with too few units, which is given to none
    unsupported: BoolArray  # by unit of the table, where it lacks overlap


@dataclass(frozen=True, eq=False)
class Policy:
    """Gains are means over all units, treated or not, in the outcome's unit and net of cost. More is better."""

    decisions: pd.DataFrame  # by unit id, the largest gain first: `treat`, `gain`, and `predict`'s row of its best arm
    costs: FloatArray  # of each arm other than the control
    budget: int | None
    given: IntArray  # how many units get each of those arms
    unsupported: float  # the share without overlap, of all units or of the treated ones, whichever is larger
    over_none: Mean
    over_all: Mean  # under the one arm that is best for all
    over_random: Mean  # as many units, picked by chance
    curve: pd.DataFrame  # by `share` treated, the most promising first: `gain` over none, `lower`, `upper`

    def verdict(self, terms: Terms) -> Verdict:
        treat, one_arm = self.decisions["treat"], len(self.given) == 1
        count, size = int(treat.sum()), len(treat)
        undecided = int(self.decisions["gain"].isna().sum())
        limited = self.budget is not None and self.budget < size - undecided
        cost = f"a cost of {terms.amount(self.costs[0])} for each one treated" if one_arm else "the arms' costs"
        net, everyone = (
            f", net of {cost}" * bool(self.costs.any()),
            "treating all" + " with the best arm" * (not one_arm),
        )
        doubt = ""
        if not count:
            headline = f"Give {terms.arm(1)} to no unit." if one_arm else f"Keep every unit under {terms.arm(0)}."
            why = "The budget allows none." if self.budget == 0 else f"None is expected to gain{net}."
            sentences = [f"{why} Against {everyone}, that gains {self.over_all.words(terms)} a unit."]
            if self.over_all.upper < 0 and self.budget != 0:
                doubt = f"That is worse than {everyone}."
        else:
            headline, uniform = self._given(terms), self.given.max() == size
            sentences = [f"Averaged over all units{net}, that gains {self.over_none.words(terms)} over treating none"]
            sentences[0] += "." if uniform else f", and {self.over_all.words(terms)} over {everyone}."
            if limited:
                sentences.append(f"Over picking as many by chance it gains {self.over_random.words(terms)}.")
            if self.over_none.lower <= 0:
                doubt = "That is not clearly better than treating none."
            elif limited and self.over_random.lower <= 0:
                doubt = "That is not clearly better than picking by chance."
            elif not limited and self.given.max() < size - undecided and self.over_all.lower <= 0:
                doubt = f"That is not clearly better than {everyone}."
        if self.unsupported > TOLERATED and self.budget != 0:
            doubt = f"The data cannot confirm that: {percent(self.unsupported)} of these choices lack overlap."
            sentences.append("Without overlap a gain rests on the models alone, whose errors its interval leaves out.")
        if marked := int((treat & (self.decisions["note"] != "")).sum()):
            sentences.append(f"The estimate has a note of doubt for {marked:,} of the chosen units.")
        if undecided:
            sentences.append(f"Left untreated for lack of an estimate: {undecided:,}.")
        return Verdict("warning" if doubt else "pass", f"{headline} {doubt}".strip(), " ".join(sentences))

    def _given(self, terms: Terms) -> str:
        size, arms = len(self.decisions), np.flatnonzero(self.given).tolist()
        each = [f"{terms.arm(arm + 1)} to {self.given[arm]:,}" for arm in arms]
        if self.given.max() == size:
            return f"Give {terms.arm(arms[0] + 1)} to all {size:,} units."
        listed = " and ".join(filter(None, [", ".join(each[:-1]), each[-1]]))
        return f"Give {listed} of {size:,} units ({percent(self.given.sum() / size)})."


def treatment_costs(labels: Sequence[str], cost: Cost) -> FloatArray:
    """Of each arm other than the control, over the control's."""
    for amount in cost.values() if isinstance(cost, Mapping) else [cost]:
        if not math.isfinite(amount) or amount < 0:
            raise InputError(f"cost is {amount:g}; it must be 0 or more, in the outcome's unit.")
    if not isinstance(cost, Mapping):
        return np.full(len(labels) - 1, float(cost))
    each = arm_costs(labels, cost)
    return each[1:] - each[0]


def check_goal(better: str, budget: int | None) -> None:
    if better not in ("more", "less"):
        raise InputError(f"better is {quoted(better)}; it must be more or less.")
    if budget is not None and not (budget >= 0 and float(budget).is_integer()):
        raise InputError(f"budget is {budget}; it must be a whole number of units, 0 or more.")


def choose_units(
    effects: pd.DataFrame, evidence: Evidence, better: Better, costs: FloatArray, budget: int | None
) -> Policy:
    """Decide by `effects`, and judge the same rule where it chooses by held-out effects and earns doubly robust ones.

    A rule that was judged by the estimates that it chooses by would count their errors as gains.
    """
    check_goal(better, budget)
    sign, arms = 1 if better == "more" else -1, len(costs)

    def best_arm(effect: FloatArray) -> tuple[IntArray, FloatArray]:
        gains = np.where(evidence.checked, sign * effect - costs, np.nan)
        arm = np.nan_to_num(gains, nan=-np.inf).argmax(axis=1)
        return arm, gains[np.arange(len(arm)), arm]

    arm, gain = best_arm(effects["effect"].to_numpy(float).reshape(-1, arms))
    rows, treat = np.arange(len(arm)) * arms + arm, _best(gain, len(gain) if budget is None else budget)
    decisions = effects.iloc[rows].assign(treat=treat, gain=gain)[["treat", "gain", *effects.columns]]
    lacking = evidence.unsupported.ravel()[rows]

    held_arm, promised = best_arm(evidence.held_out)
    by_arm = sign * evidence.robust - costs
    earned, one_for_all = by_arm[np.arange(len(by_arm)), held_arm], by_arm[:, evidence.checked]
    share = 1.0 if budget is None else budget / max(int(np.isfinite(gain).sum()), 1)
    chosen = _best(promised, math.ceil(share * len(promised) - 1e-9))
    return Policy(
        decisions.sort_values("gain", ascending=False, kind="stable"),
        costs,
        budget,
        given=np.bincount(arm[treat], minlength=arms),
        unsupported=float(max(lacking.mean(), lacking[treat].sum() / max(treat.sum(), 1))),
        over_none=Mean.of(chosen * earned),
        over_all=Mean.of(chosen * earned - one_for_all[:, one_for_all.mean(axis=0).argmax()]),
        over_random=Mean.of((chosen - chosen.mean()) * earned),
        curve=_curve(promised, earned),
    )


def _curve(promised: FloatArray, earned: FloatArray) -> pd.DataFrame:
    shares, place = np.linspace(0, 1, _POINTS), _places(promised)
    points = [Mean.of((place < round(share * len(place))) * earned) for share in shares]
    ends = [(point.value, point.lower, point.upper) for point in points]
    return pd.DataFrame(ends, pd.Index(shares, name="share"), ["gain", "lower", "upper"])


def _places(gain: FloatArray) -> FloatArray:
    """0 for the largest; NaN comes last."""
    return np.argsort(-gain, kind="stable").argsort().astype(float)


def _best(gain: FloatArray, most: int) -> BoolArray:
    return (gain > 0) & (_places(gain) < most)
