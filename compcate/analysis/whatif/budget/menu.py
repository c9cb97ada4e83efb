"""What can be chosen, what it costs, and what each member of the model expects it to gain."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from compcate.analysis.whatif.estimates import estimate
from compcate.analysis.whatif.game import Game, parts_add_up, require_effect
from compcate.analysis.whatif.parts import CONTROL, Arms, stacked
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import BoolArray, FloatArray
from compcate.models.compositional import half_width
from compcate.models.contrast import Z_90

Picks = tuple[int, ...]
"""A choice: some of a menu's options in rising order, no two of them for one part."""

BEYOND_DOUBT = 0.9
"""The chance with which a part must add to the others. One of many can look good by luck, so "likely" is too little."""

ROUNDING = 1e-9  # of a cost, so that three costs of 0.1 fit a budget of 0.3


class Menu:
    """An option gives one `part` one `arm` at a `cost`. A gain is a change from the control, for the better."""

    def __init__(self, what_if: WhatIf, arms: Arms, costs: Mapping[int, float], sign: int) -> None:
        self.parts, self.sign, self.adds_up = arms.parts, sign, parts_add_up(what_if)
        self.game = Game(what_if, arms, self.parts)
        # What pays on average does not depend on the luck of single runs, whatever intervals the what-if shows.
        cases = [arms.whole(arm) for arm in (CONTROL, *costs)]
        wholes = estimate(what_if.assembly, cases, what_if.columns, "mean", what_if.model.arm_labels)
        possible = [not np.isnan(each.total - wholes[0].total).any() for each in wholes[1:]]
        require_effect(what_if, 0.0 if any(possible) else np.nan)

        place = {part: row for row, part in enumerate(self.parts)}
        outcome, doubt = (
            np.zeros((len(wholes), len(place), what_if.assembly.members)),
            np.zeros((len(wholes), len(place))),
        )
        for at, whole in enumerate(wholes):
            rows = [place[arms.part_of(name)] for name in whole.case.tree.nodes]
            np.add.at(outcome[at], rows, whole.nodes)
            np.add.at(doubt[at], rows, whole.own_doubt)
        which, self.part = np.nonzero(np.tile(possible, (len(place), 1)).T)
        self.arm, self.cost = np.array(list(costs))[which], np.array(list(costs.values()), float)[which]
        self.own_gain = sign * (outcome[1 + which, self.part] - outcome[0, self.part])  # (options, members)
        self.doubt = doubt[1 + which, self.part] + doubt[0, self.part]  # (options,) a variance beyond the members'
        self.whole_doubt = 2 * wholes[0].whole_doubt
        self._untreated = wholes[0].nodes.mean(axis=1)
        self._control = None if self.adds_up else self.game.outcomes(np.zeros((1, len(place)), np.int8))[0]
        self.tried: dict[Picks, FloatArray] = {(): np.zeros(what_if.assembly.members)}

    def __len__(self) -> int:
        return len(self.part)

    @cached_property
    def local_gain(self) -> FloatArray:
        """(options,) the gain in the part's own outcome while its inputs stay as they are under the control."""
        what_if, arms, gain = self.game.what_if, self.game.arms, self.own_gain.mean(axis=1)
        rows = pd.Index(list(arms.control.nodes)).get_indexer(self.parts)[self.part]
        for arm in np.unique(self.arm).tolist():
            case = stacked([arms.mixture(dict.fromkeys(arms.shared, arm))], what_if.columns)
            change = what_if.assembly.luck(*case, self._untreated).mean.mean(axis=1) - self._untreated
            gain = np.where((self.arm == arm) & (rows >= 0), self.sign * change[rows], gain)
        return gain

    def spent(self, picks: Picks) -> float:
        return float(self.cost[list(picks)].sum()) * (1 - ROUNDING)

    def given(self, picks: Picks) -> dict[str, int]:
        return {self.parts[self.part[option]]: int(self.arm[option]) for option in picks}

    def gains(self, choices: Sequence[Picks]) -> FloatArray:
        """(choices, members), without keeping them."""
        if self._control is None:
            return np.array([self.own_gain[list(picks)].sum(axis=0) for picks in choices])
        rows = np.repeat(np.arange(len(choices)), list(map(len, choices)))
        options = [option for picks in choices for option in picks]
        chosen = np.zeros((len(choices), len(self.parts)), np.int8)
        chosen[rows, self.part[options]] = self.arm[options]
        return self.sign * (self.game.outcomes(chosen) - self._control)

    def try_out(self, choices: Iterable[Picks]) -> None:
        """Add these to `tried`."""
        if new := [picks for picks in dict.fromkeys(choices) if picks not in self.tried]:
            self.tried.update(zip(new, self.gains(new), strict=True))


def pays(gain: FloatArray, variance: FloatArray | float, chance: float) -> BoolArray:
    """Whether each gain (..., members) is above 0 with at least this chance. One member alone has only its sign."""
    return gain.mean(axis=-1) > ndtri(chance) / Z_90 * np.nan_to_num(half_width(gain, variance))
