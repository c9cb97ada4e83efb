"""Finding the choices that are worth weighing. Each search leaves them in the menu's `tried`."""

import math
from collections.abc import Sequence

import numpy as np

from compcate.analysis.whatif.budget.menu import BEYOND_DOUBT, ROUNDING, Menu, Picks, pays
from compcate.arrays import FloatArray, IntArray
from compcate.errors import LimitError

ALWAYS_EXACT = 1024  # choices: every budget on ten parts
_WORK = 1_500_000  # evaluations of one component by one member: about a second
_MOST_WORK = 60_000_000
_MOST_CHOICES = 50_000
_WIDEST_BEAM = 32
_FEWEST_TO_SCREEN = 100  # options; with fewer, trying groups first saves little
_GROUPS_KEPT = 2


def explore(menu: Menu, budgets: Sequence[float]) -> bool:
    """Whether no choice within the last of the budgets was passed over."""
    most = min(len(menu.parts), int(budgets[-1] / menu.cost.min() * (1 + ROUNDING)))
    if not most:
        return True
    if not menu.adds_up:
        return _grow(menu, budgets[-1], most)
    sure = np.where(pays(menu.own_gain, menu.doubt, BEYOND_DOUBT), menu.own_gain.mean(axis=1), 0)
    # Each member's favourites show how far choosing the best flatters it.
    for gain in (sure, *menu.own_gain.T):
        menu.try_out(_knapsack(menu, gain, budgets, most))
    return True


def _knapsack(menu: Menu, gain: FloatArray, budgets: Sequence[float], most: int) -> list[Picks]:
    """The best choice within each budget, where gains add up. With one cost it comes to sorting.

    Part by part, it keeps only the choices that no cheaper one matches. A choice has at most `most` options, so none
    beyond an arm's best `most` is ever needed.
    """
    ranked = np.argsort(-gain, kind="stable")[: (gain > 0).sum()]
    useful = np.concatenate([ranked[menu.arm[ranked] == arm][:most] for arm in np.unique(menu.arm)])
    spent, gained, choices = np.zeros(1), np.zeros(1), list[Picks]([()])
    for part in np.unique(menu.part[useful]):
        options = useful[menu.part[useful] == part]
        costs = (np.append(0, menu.cost[options])[:, None] + spent).ravel()
        gains = (np.append(0, gain[options])[:, None] + gained).ravel()
        order = np.lexsort((-gains, (costs / budgets[-1]).round(9)))
        order = order[costs[order] * (1 - ROUNDING) <= budgets[-1]]
        kept = order[np.append(True, gains[order][1:] > np.maximum.accumulate(gains[order])[:-1])]
        extras = [(), *((int(option),) for option in options)]
        choices = [choices[at % len(spent)] + extras[at // len(spent)] for at in kept]
        spent, gained = costs[kept], gains[kept]
    best = np.searchsorted(spent * (1 - ROUNDING), budgets, side="right") - 1
    return [tuple(sorted(choices[at])) for at in best]


def _grow(menu: Menu, budget: float, most: int) -> bool:
    """A beam search: keep the best few choices of about each cost, and try one more option on each."""
    parts, cheapest, work = len(menu.parts), menu.cost.min(), menu.game.work
    every = sum(math.comb(parts, size) * (len(menu) // parts) ** size for size in range(most + 1))
    exact = every <= max(ALWAYS_EXACT, min(_MOST_CHOICES, _WORK // work))
    width = every if exact else int(min(_WORK // (len(menu) * work * most), _WIDEST_BEAM))
    screen = not width and len(menu) >= _FEWEST_TO_SCREEN
    if not exact and ((2 + _GROUPS_KEPT) * len(menu) ** 0.5 if screen else len(menu)) * work * most > _MOST_WORK:
        raise LimitError(f"This unit's {parts:,} parts are too many to search with a budget of {budget:g}.")
    steps: dict[int, dict[Picks, None]] = {0: {(): None}}
    while steps:
        step = min(steps)
        menu.try_out(found := steps.pop(step))
        for picks in sorted(found, key=lambda picks: -menu.tried[picks].mean())[: width or 1]:
            spent = menu.spent(picks) + menu.cost * (1 - ROUNDING)
            options = np.flatnonzero((spent <= budget) & ~np.isin(menu.part, menu.part[list(picks)]))
            for option in (_screened(menu, picks, options) if screen else options).tolist():
                later = max(step + 1, math.ceil(spent[option] / cheapest))
                steps.setdefault(later, {})[tuple(sorted((*picks, option)))] = None
    return exact


def _screened(menu: Menu, picks: Picks, options: IntArray) -> IntArray:
    """The options that gain most in their own part, and those of the groups that gain most when added whole.

    Like goes with like in a group, so that gains do not cancel.
    """
    if len(options) < _FEWEST_TO_SCREEN:
        return options
    ranked, size = options[np.argsort(-menu.local_gain[options], kind="stable")], math.isqrt(len(options))
    by_arm = [ranked[menu.arm[ranked] == arm] for arm in np.unique(menu.arm[ranked])]
    groups = [same[start : start + size] for same in by_arm for start in range(0, len(same), size)]
    gains = menu.gains([(*picks, *group.tolist()) for group in groups]).mean(axis=1)
    best = [groups[at] for at in np.argsort(-gains, kind="stable")[:_GROUPS_KEPT]]
    return np.unique(np.concatenate([ranked[:size], *best]))
