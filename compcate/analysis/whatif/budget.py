"""Which parts of a unit to treat, when only some can be."""

import itertools
import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd

from compcate.analysis.whatif.estimates import contrast
from compcate.analysis.whatif.game import Game, require_effect
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import BoolArray, FloatArray
from compcate.errors import InputError, LimitError, quoted

ALWAYS_EXACT = 1024  # choices: every budget on ten parts
MAX_BUDGET = 50
_WORK = 1_500_000  # evaluations of one component by one member
_MOST_WORK = 60_000_000
_WIDEST_BEAM = 32


@dataclass(frozen=True, eq=False)
class Choice:
    """The best `parts` within the budget, and their `effect` with its 90% interval.

    `budgets` has the same for each budget up to this one. `exact` says that no other choice is predicted to do better.
    """

    parts: tuple[str, ...]
    effect: float
    lower: float
    upper: float
    budgets: pd.DataFrame  # budget, parts, effect, lower, upper
    exact: bool


def best_parts(what_if: WhatIf, budget: int, better: Literal["more", "less"]) -> Choice:
    """At most `budget` parts of the edited unit whose treatment gains most. A part that would do harm is left out."""
    if better not in ("more", "less"):
        raise InputError(f"better is {quoted(better)}; it must be more or less.")
    if not isinstance(budget, Integral) or not 1 <= budget <= MAX_BUDGET:
        raise InputError(f"The budget is {quoted(budget)}; it must be a whole number of parts from 1 to {MAX_BUDGET}.")
    arms, sign = what_if.arms, 1 if better == "more" else -1
    parts, budget = arms.parts, min(int(budget), len(arms.parts))
    control, treated = what_if.estimates([arms.assigned(()), arms.assigned(parts)])
    require_effect(what_if, float((treated.total - control.total).mean()))
    if control.additive:
        gain = dict.fromkeys(parts, 0.0)
        for side, estimate in ((-sign, control), (sign, treated)):
            for name, outcome in zip(estimate.case.tree.nodes, estimate.nodes.mean(axis=1), strict=True):
                gain[arms.part_of(name)] += side * outcome
        ranked = sorted((part for part in parts if gain[part] > 0), key=gain.__getitem__, reverse=True)
        choices, exact = [tuple(ranked[:count]) for count in range(1, budget + 1)], True
    else:
        chosen, exact = _search(Game(what_if, parts), budget, sign)
        choices = [tuple(itertools.compress(parts, row)) for row in chosen]
    estimates = what_if.estimates([arms.assigned(choice) for choice in choices])
    rows = [
        (count, choice, *contrast([estimate], [control]))
        for count, (choice, estimate) in enumerate(zip(choices, estimates, strict=True), 1)
    ]
    return Choice(*rows[-1][1:], pd.DataFrame(rows, columns=["budget", "parts", "effect", "lower", "upper"]), exact)


def _search(game: Game, budget: int, sign: int) -> tuple[BoolArray, bool]:
    """(budget, parts) the best choice found for each budget, and whether every choice was tried."""
    count = len(game.parts)

    def gains(chosen: BoolArray) -> FloatArray:
        return sign * game.outcomes(chosen).mean(axis=1)

    total = sum(math.comb(count, size) for size in range(budget + 1))
    exact = total <= max(ALWAYS_EXACT, _WORK // (3 * game.samples))
    if exact:
        subsets = [subset for size in range(budget + 1) for subset in itertools.combinations(range(count), size)]
        tried = np.zeros((total, count), bool)
        tried[np.repeat(np.arange(total), list(map(len, subsets))), list(itertools.chain(*subsets))] = True
        gained = gains(tried)
    else:
        per_step = game.depths * game.samples
        if per_step * budget > _MOST_WORK:
            raise LimitError(f"This unit's {count:,} parts are too many to search with a budget of {budget}.")
        # A beam search, which keeps the best few choices of each size and tries one more part on each.
        width = int(np.clip(_WORK // (per_step * budget), 1, _WIDEST_BEAM))
        beam = np.zeros((1, count), bool)
        found = [(beam, gains(beam))]
        for size in range(1, budget + 1):
            grown = (beam[:, None] | np.eye(count, dtype=bool)).reshape(-1, count)
            grown = np.unique(grown[grown.sum(axis=1) == size], axis=0)
            scores = gains(grown)
            best = np.argsort(-scores, kind="stable")[:width]
            beam = grown[best]
            found.append((beam, scores[best]))
        tried, gained = (np.concatenate(each) for each in zip(*found, strict=True))
    sizes = tried.sum(axis=1)
    return tried[[np.where(sizes <= most, gained, -np.inf).argmax() for most in range(1, budget + 1)]], exact
