"""Where a unit's effect comes from: contributions by node and by class that add up to it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from compcate.analysis.whatif.answer import by_component
from compcate.analysis.whatif.game import Game, parts_add_up, require_effect, require_part_effects
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import FloatArray, IntArray
from compcate.errors import LimitError
from compcate.models.compositional import half_width

TREE_CHANGE_CLASS = "Change of tree"
ALWAYS_EXACT = 8  # parts
_WORK = 1_000_000  # evaluations of one component by one member: a few tenths of a second
_MOST_WORK = 20_000_000
_PAIRS = (2, 64)  # the fewest and the most pairs of orders

Method = Literal["additive", "exact Shapley", "sampled Shapley"]


@dataclass(frozen=True, eq=False)
class Attribution:
    """Each table has `contribution`, which sums to `effect`, and its 90% interval from `lower` to `upper`.

    A node's `own_effect` is the effect on its own outcome. In a hierarchy that includes what its inputs pass on, and
    leaves out what the nodes above make of it, so it is not the node's contribution.
    """

    effect: float
    nodes: pd.DataFrame  # node_id, component, contribution, lower, upper, own_effect
    classes: pd.DataFrame  # component, nodes, contribution, lower, upper
    method: Method


def attribute(what_if: WhatIf, *, seed: int = 0) -> Attribution:
    """Split the what-if's effect among the treated parts.

    Where outcomes add up and parts do not interact, a node contributes the effect on its own outcome. Elsewhere it
    contributes its Shapley value: what treating it adds, averaged over the orders in which the parts could be treated.
    """
    require_part_effects(what_if)
    answer, arms = what_if.answer(), what_if.arms
    effect = float(answer.unit.loc["effect", "after"])
    require_effect(what_if, effect)
    method: Method
    shares: FloatArray
    if parts_add_up(what_if):
        keys, chosen = arms.components, set(what_if.treated)
        (y0, variance0), (y1, variance1) = (by_component(each, keys) for each in what_if.estimates(what_if.cases[2:]))
        treated = np.array([arms.part_of(name) in chosen for name, _ in keys])
        shares, variance, method = (y1 - y0)[None], (variance0 + variance1) * treated, "additive"
    else:
        keys = [(part, arms.shared.get(part, TREE_CHANGE_CLASS)) for part in arms.parts]
        shares, method = _shapley(what_if, seed)
        variance = np.zeros(len(keys))
    nodes = pd.DataFrame(keys, columns=["node_id", "component"])
    own = answer.components[["node_id", "component", "effect_after"]].rename(columns={"effect_after": "own_effect"})
    code, names = pd.factorize(nodes["component"])
    member_of = (code == np.arange(len(names))[:, None]).astype(float)
    classes = pd.DataFrame({"component": names, "nodes": np.bincount(code)})
    return Attribution(
        effect,
        nodes.assign(**_summary(shares, variance)).merge(own, how="left", on=["node_id", "component"]),
        classes.assign(**_summary(member_of @ shares, member_of @ variance)),
        method,
    )


def _summary(shares: FloatArray, variance: FloatArray) -> dict[str, FloatArray]:
    """`shares` is (samples, rows, members). The interval includes the error of sampling."""
    if len(shares) > 1:
        variance = variance + shares.mean(axis=2).var(axis=0, ddof=1) / len(shares)
    by_member = shares.mean(axis=0)
    value, half = by_member.mean(axis=1), half_width(by_member, variance)
    return {"contribution": value, "lower": value - half, "upper": value + half}


def _shapley(what_if: WhatIf, seed: int) -> tuple[FloatArray, Method]:
    """(samples, all parts, members). An untreated part contributes nothing."""
    parts, players = what_if.arms.parts, what_if.treated
    shares: FloatArray = np.zeros((1, len(players), what_if.assembly.members))
    method: Method = "exact Shapley"
    if players:
        game, given = Game(what_if, what_if.arms, players), what_if.given
        arm = np.array([given[part] for part in players], np.int8)
        # Without interaction, the choices that agree on a subtree share it, and only the top nodes are new each time.
        per_choice = game.evaluations if what_if.assembly.parts_interact else 2 * what_if.assembly.samples
        if len(players) <= ALWAYS_EXACT or len(players) <= math.log2(_WORK / per_choice):
            shares = _exact(game, arm)[None]
        else:
            shares, method = _sampled(game, arm, np.random.default_rng(seed)), "sampled Shapley"
    spread = np.zeros((len(shares), len(parts), shares.shape[2]))
    spread[:, pd.Index(parts).get_indexer(players)] = shares
    return spread, method


def _exact(game: Game, arm: IntArray) -> FloatArray:
    count = len(game.parts)
    number = np.arange(2**count)
    chosen = (number[:, None] >> np.arange(count)) & 1 == 1
    outcomes, size = game.outcomes(chosen * arm), chosen.sum(axis=1)
    weight = np.array([1 / (count * math.comb(count - 1, others)) for others in range(count)])
    without = [number[~column] for column in chosen.T]
    return np.stack([weight[size[rows]] @ (outcomes[rows + 2**at] - outcomes[rows]) for at, rows in enumerate(without)])


def _sampled(game: Game, arm: IntArray, rng: np.random.Generator) -> FloatArray:
    """(pairs, parts, members) from random orders, each with its reverse, which settles what any two parts share."""
    count, per_pair = len(game.parts), 2 * len(game.parts) * game.evaluations
    if per_pair * _PAIRS[0] > _MOST_WORK:
        raise LimitError(
            f"This unit is too large to split its effect: it has {count:,} treated parts. Treat fewer, or remove a "
            "subtree first."
        )
    pairs = int(np.clip(_WORK // per_pair, *_PAIRS))
    turn = rng.permuted(np.tile(np.arange(count), (pairs, 1)), axis=1)
    turn = np.stack([turn, count - 1 - turn], axis=1)  # (pairs, 2, parts) when each part is treated
    chosen = turn[:, :, None] < np.arange(count + 1)[:, None]
    steps = np.diff(game.outcomes(chosen.reshape(-1, count) * arm).reshape(pairs, 2, count + 1, -1), axis=2)
    return np.take_along_axis(steps, turn[..., None], axis=2).mean(axis=1)
