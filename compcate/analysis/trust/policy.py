"""Which units to treat, given a cost or a budget, and what that gains."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.verdict import Verdict
from compcate.analysis.wording import Terms, percent
from compcate.arrays import BoolArray, FloatArray
from compcate.errors import InputError, quoted

Better = Literal["more", "less"]
_POINTS = 41


@dataclass(frozen=True, eq=False)
class Policy:
    """Gains are means over all units, treated or not, in the outcome's unit and net of cost. More is better."""

    decisions: pd.DataFrame  # by unit id, the largest gain first: `treat`, `gain`, and the columns of `predict`
    cost: float
    budget: int | None
    over_none: Mean
    over_all: Mean
    over_random: Mean  # as many units, picked by chance
    curve: pd.DataFrame  # by `share` treated, the most promising first: `gain` over none, `lower`, `upper`

    def verdict(self, terms: Terms) -> Verdict:
        treat, arm = self.decisions["treat"], terms.arm(1)
        count, size = int(treat.sum()), len(treat)
        undecided = int(self.decisions["gain"].isna().sum())
        limited = self.budget is not None and self.budget < size - undecided
        net = f", net of a cost of {terms.amount(self.cost)} for each one treated" if self.cost else ""
        if not count:
            why = "The budget allows none." if self.budget == 0 else f"None is expected to gain{net}."
            detail = f"{why} Against treating all, that gains {self.over_all.words(terms)} a unit."
            level: Literal["pass", "warning"] = "warning" if self.over_all.upper < 0 and self.budget != 0 else "pass"
            return Verdict(level, f"Give {arm} to no unit.", detail)
        sentences = [f"Averaged over all units{net}, that gains {self.over_none.words(terms)} over treating none"]
        sentences[0] += "." if count == size else f", and {self.over_all.words(terms)} over treating all."
        if limited:
            sentences.append(f"Over picking as many by chance it gains {self.over_random.words(terms)}.")
        doubt = ""
        if self.over_none.lower <= 0:
            doubt = "That is not clearly better than treating none."
        elif limited and self.over_random.lower <= 0:
            doubt = "That is not clearly better than picking by chance."
        elif not limited and count < size - undecided and self.over_all.lower <= 0:
            doubt = "That is not clearly better than treating all."
        if marked := int((treat & (self.decisions["note"] != "")).sum()):
            sentences.append(f"The estimate has a note of doubt for {marked:,} of the chosen units.")
        if undecided:
            sentences.append(f"Left untreated for lack of an estimate: {undecided:,}.")
        which = f"all {size:,} units" if count == size else f"{count:,} of {size:,} units ({percent(count / size)})"
        return Verdict("warning" if doubt else "pass", f"Give {arm} to {which}. {doubt}".strip(), " ".join(sentences))


def check_goal(better: str, cost: float, budget: int | None) -> None:
    if better not in ("more", "less"):
        raise InputError(f"better is {quoted(better)}; it must be more or less.")
    if not math.isfinite(cost) or cost < 0:
        raise InputError(f"cost is {cost:g}; it must be 0 or more, in the outcome's unit.")
    if budget is not None and not (budget >= 0 and float(budget).is_integer()):
        raise InputError(f"budget is {budget}; it must be a whole number of units, 0 or more.")


def choose_units(
    effects: pd.DataFrame, held_out: FloatArray, robust: FloatArray, better: Better, cost: float, budget: int | None
) -> Policy:
    """Decide by `effects`, and judge the same rule where it chooses by `held_out` effects and earns `robust` ones.

    A rule that was judged by the estimates that it chooses by would count their errors as gains.
    """
    check_goal(better, cost, budget)
    sign = 1 if better == "more" else -1
    gain = (sign * effects["effect"] - cost).to_numpy()
    decisions = effects.assign(treat=_best(gain, len(gain) if budget is None else budget), gain=gain)
    decisions = decisions[["treat", "gain", *effects.columns]].sort_values("gain", ascending=False, kind="stable")

    promised, earned = sign * held_out - cost, sign * robust - cost
    share = 1.0 if budget is None else budget / max(int(np.isfinite(gain).sum()), 1)
    chosen, place = _best(promised, math.ceil(share * len(promised) - 1e-9)), _places(promised)
    shares = np.linspace(0, 1, _POINTS)
    points = [Mean.of((place < round(each * len(place))) * earned) for each in shares]
    curve = pd.DataFrame(
        [(point.value, point.lower, point.upper) for point in points],
        pd.Index(shares, name="share"),
        ["gain", "lower", "upper"],
    )
    gains = (Mean.of((chosen - rival) * earned) for rival in (0.0, 1.0, chosen.mean()))
    return Policy(decisions, cost, budget, next(gains), next(gains), next(gains), curve)


def _places(gain: FloatArray) -> FloatArray:
    """0 for the largest; NaN comes last."""
    return np.argsort(-gain, kind="stable").argsort().astype(float)


def _best(gain: FloatArray, most: int) -> BoolArray:
    return (gain > 0) & (_places(gain) < most)
