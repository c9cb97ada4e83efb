"""The best choice within a budget, and what it can honestly be expected to give."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from compcate.analysis.whatif.budget.menu import BEYOND_DOUBT, ROUNDING, Menu, Picks, pays
from compcate.analysis.whatif.budget.search import explore
from compcate.analysis.whatif.edits import Edit
from compcate.analysis.whatif.estimates import contrast
from compcate.analysis.whatif.game import require_part_effects
from compcate.analysis.whatif.parts import CONTROL, TREATED, Arms
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.models.choice import LIKELY

MAX_BUDGET = 50  # parts
_DOUBTED_AT_ONCE, _ROUNDS_OF_DOUBT = 16, 6  # bound the further choices that are tried to see what each part adds


@dataclass(frozen=True, eq=False)
class Choice:
    """The `parts` to take off the control, the one that adds most first, and in `arms` the label for each.

    `effect` is the promise, with its 90% interval: what such advice gives on average. It is more modest than what is
    `predicted` for the same parts, since the best of many predictions tends to be one that errs on the good side.
    `budgets` has the same for each budget up to this one. `exact` says that every choice was weighed.
    """

    parts: tuple[str, ...]
    effect: float
    lower: float
    upper: float
    predicted: float
    arms: dict[str, str]
    edit: Edit  # makes the choice
    budgets: pd.DataFrame  # budget, then the columns above
    exact: bool


def best_parts(
    what_if: WhatIf,
    budget: float,
    better: Literal["more", "less"],
    *,
    costs: Mapping[str, float] | None = None,
    among: Sequence[str] | None = None,
) -> Choice:
    """The arm for each part of the edited unit that gains most within the budget, if it is likely to pay.

    A part costs 1 to take off the control, or what `costs` says for the arm that it is given. `among` names the arms
    that may be given; by default, all. A part whose gain is within the doubt stays under the control.
    """
    if better not in ("more", "less"):
        raise InputError(f"better is {quoted(better)}; it must be more or less.")
    prices = _prices(what_if, costs or {}, among)
    require_part_effects(what_if)
    arms, sign = what_if.arms.with_arms(prices), 1 if better == "more" else -1
    budgets = _budgets(budget, list(prices.values()), len(arms.parts))
    menu = Menu(what_if, arms, prices, sign)
    exact = explore(menu, budgets)

    advised: list[tuple[Picks, float]] = [((), 0.0)]
    for picks in _sure_choices(menu, budgets):
        gain, (before, promised) = menu.tried[picks] - _flattery(menu, picks), advised[-1]
        likely = pays(gain, menu.doubt[list(picks)].sum() + menu.whole_doubt, LIKELY)
        advised.append((picks, gain.mean()) if likely and picks != before and gain.mean() > promised else advised[-1])
    distinct = list(dict.fromkeys(picks for picks, _ in advised))
    estimates = dict(zip(distinct, what_if.estimates([arms.assigned(menu.given(p)) for p in distinct]), strict=True))
    rows = []
    for level, (picks, promise) in zip(budgets, advised[1:], strict=True):
        predicted, lower, upper = contrast([estimates[picks]], [estimates[()]])
        shift = sign * (promise - menu.tried[picks].mean())
        given = menu.given(tuple(sorted(picks, key=lambda option: menu.tried[_without(picks, option)].mean())))
        labels = {part: what_if.labels[arm] for part, arm in given.items()}
        edit = _edit(what_if, arms, given)
        rows.append((level, tuple(given), predicted + shift, lower + shift, upper + shift, predicted, labels, edit))
    columns = ["budget", "parts", "effect", "lower", "upper", "predicted", "arms", "edit"]
    return Choice(*rows[-1][1:], pd.DataFrame(rows, columns=columns), exact)


def _prices(what_if: WhatIf, costs: Mapping[str, float], among: Sequence[str] | None) -> dict[int, float]:
    """What it costs to give one part each arm that is on offer."""
    arms = what_if.arms
    offered = [arm for arm in range(1, len(arms.trees)) if arm == TREATED or arm not in arms.unknown]
    prices = dict.fromkeys(offered if among is None else sorted(set(map(what_if.arm_named, among)) - {CONTROL}), 1.0)
    if not prices:
        raise InputError("among names no arm but the control, so there is nothing to choose.")
    for label, cost in costs.items():
        if (arm := what_if.arm_named(label)) == CONTROL:
            if cost:
                raise InputError(f"{quoted(label)} is the control, which is free. Give what the others cost beyond it.")
        elif not isinstance(cost, Real) or not 0 < cost < math.inf:
            raise InputError(f"The cost of arm {quoted(label)} is {quoted(cost)}; it must be a number above 0.")
        elif arm in prices:
            prices[arm] = float(cost)
    return prices


def _budgets(budget: float, costs: list[float], parts: int) -> list[float]:
    """Each multiple of the least cost, up to the budget or to all that could be spent."""
    cheapest, whole = min(costs), all(cost.is_integer() for cost in costs)
    if not isinstance(budget, Real) or not cheapest <= budget * (1 + ROUNDING) < (MAX_BUDGET + 1) * cheapest:
        raise InputError(
            f"The budget is {quoted(budget)}; it must pay for 1 to {MAX_BUDGET} parts, which is from {cheapest:g} to "
            f"{MAX_BUDGET * cheapest:g}."
        )
    top = min(math.floor(budget) if whole else float(budget), parts * max(costs))
    levels = [*(cheapest * step for step in range(1, math.ceil(top / cheapest * (1 - ROUNDING)))), top]
    return [int(level) if whole else float(f"{level:.12g}") for level in levels]


def _without(picks: Picks, option: int) -> Picks:
    return tuple(other for other in picks if other != option)


def _sure_choices(menu: Menu, budgets: Sequence[float]) -> list[Picks]:
    """For each budget, the best choice in which each part, beyond doubt, adds to what the others gain."""
    verdicts: dict[Picks, bool] = {(): True}

    def sure(picks: Picks) -> bool | None:
        """None while it turns on choices that have not been tried."""
        if picks not in verdicts:
            known = [option for option in picks if _without(picks, option) in menu.tried]
            added = [menu.tried[picks] - menu.tried[_without(picks, option)] for option in known]
            likely = not known or bool(pays(np.array(added), menu.doubt[known], BEYOND_DOUBT).all())
            if not likely or len(known) == len(picks):
                verdicts[picks] = likely
        return verdicts.get(picks)

    found = []
    for budget in budgets:
        for round_ in range(_ROUNDS_OF_DOUBT + 1):
            choices, gains = _within(menu, budget)
            doubted: list[Picks] = []
            for best in (choices[at] for at in np.argsort(-gains.mean(axis=1), kind="stable")):
                if verdict := sure(best):
                    break
                doubted += [best] * (verdict is None)
            if not doubted or round_ == _ROUNDS_OF_DOUBT:
                break
            menu.try_out(_without(picks, option) for picks in doubted[:_DOUBTED_AT_ONCE] for option in picks)
        found.append(best)
    return found


def _within(menu: Menu, budget: float) -> tuple[list[Picks], FloatArray]:
    choices = [picks for picks in menu.tried if menu.spent(picks) <= budget]
    return choices, np.array([menu.tried[picks] for picks in choices])


def _flattery(menu: Menu, picks: Picks) -> float:
    """The winner's curse: by how much the best of the choices that cost no more than this one is overrated.

    A member stands to the others as they all stand to the truth. So each chooses alone, and the others value it:

        flattery = mean over members m of  gain[m, best for m] - gain[others, best for m]

    Members' gains are spread wider than their mean's, which that understates: by √2 where all gains are noise, and
    not at all where they stand well clear of it. The spreads over single options say which.
    """
    gains = _within(menu, menu.spent(picks) * (1 + ROUNDING))[1]
    members = gains.shape[1]
    if members == 1:
        return 0.0
    favourites = gains[gains.argmax(axis=0)]
    own = favourites.diagonal()
    singles = menu.own_gain if menu.adds_up else np.array([gain for one, gain in menu.tried.items() if len(one) <= 1])
    of_members, of_mean = np.mean(singles**2), np.mean(singles.mean(axis=1) ** 2)
    wider = math.sqrt(min(2, of_members / of_mean)) if of_mean else 1.0
    return wider * max(0.0, float(np.mean(own - (favourites.sum(axis=1) - own) / (members - 1))))


def _edit(what_if: WhatIf, offered: Arms, given: Mapping[str, int]) -> Edit:
    """Only the chosen arms stay in play, and their trees may share more nodes than all that were offered."""
    arms = what_if.arms.with_arms(given.values())
    followers = {part: given[whole] for part in arms.parts if (whole := offered.part_of(part)) in given}
    named = {part: followers[part] for part in (*given, *followers) if part in followers}
    if set(named.values()) <= {TREATED}:
        return Edit("treat", tuple(named))
    return Edit("assign", tuple(word for part, arm in named.items() for word in (part, what_if.labels[arm])))
