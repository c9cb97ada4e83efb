"""A fitted model that evaluates each subtree once, so that an edit costs only its path to the root."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.inference.fitted import Fitted, Outcomes
from compcate.models.compositional.inference.propagation import Level, unmodelled
from compcate.units import Units
from compcate.units.trees import groups

_SUBTREES = 8_000
_NUMBERS = 1_000_000  # subtrees x members x draws


@dataclass(eq=False)
class _Subtree:
    answer: FloatArray | None = None  # (2, members, draws) its root's mean and variance, for each draw of its inputs


@dataclass(frozen=True)
class Remembering(Fitted):
    """Gives the outcomes of `Fitted`. What an edit leaves alone keeps its numbers to the last bit."""

    memory: dict[Hashable, _Subtree] = field(default_factory=dict)

    @classmethod
    def of(cls, fitted: Fitted) -> "Remembering":
        return cls(**{each.name: getattr(fitted, each.name) for each in fields(Fitted)})

    def outcomes(self, units: Units, arm: IntArray) -> Outcomes:
        room = min(_SUBTREES, _NUMBERS // (self.members * self.draws))
        if len(arm) > 4 * room:
            return super().outcomes(units, arm)
        if len(self.memory) > room:
            self.memory.clear()
        rows = self.features.rows(units, arm)
        kinds = list(zip(rows.component.tolist(), rows.group.tolist(), rows.role.tolist(), strict=True))
        fed: list[list[int]] = [[] for _ in arm]  # for each row, the distinct subtrees that feed it
        place, distinct = np.empty(len(arm), np.int64), dict[_Subtree, int]()
        subtrees: list[_Subtree] = []
        examples, heights, edges = [], list[int](), []
        for row in np.argsort(-units.depth, kind="stable").tolist():
            below = tuple(subtrees[each] for each in fed[row])
            key = self.draws, units.node_id[row], kinds[row], rows.own[row].tobytes(), below
            subtree = self.memory.setdefault(key, _Subtree())
            if subtree not in distinct:
                inputs = fed[row] if subtree.answer is None else []
                edges += [(each, len(subtrees)) for each in inputs]
                heights.append(1 + max((heights[each] for each in inputs), default=-1))
                distinct[subtree] = len(subtrees)
                subtrees.append(subtree)
                examples.append(row)
            place[row] = distinct[subtree]
            if self.features.composition.feeds_inputs and units.parent[row] >= 0:
                fed[units.parent[row]].append(distinct[subtree])

        example, new = np.array(examples), np.array([subtree.answer is None for subtree in subtrees])
        answers, among_new = np.empty((2, self.members, self.draws, len(new))), np.cumsum(new) - 1
        for position in np.flatnonzero(~new):
            answers[..., position] = subtrees[position].answer
        evaluate = self.prepare(rows.take(example[new])) if new.any() else None

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            needed = which[new[which]]
            if evaluate and len(needed):
                answers[..., needed] = evaluate(among_new[needed], pooled.compress(new[which], axis=-1))
            mean, variance = answers.take(which, axis=-1)
            return mean, variance

        realise = self.realiser(units.node_id[example], rows.component[example])
        found = self.propagate(step, _levels(np.array(heights), edges), rows.role[example], realise)
        for position in np.flatnonzero(new):
            subtrees[position].answer = answers[..., position].copy()
        missing = ~self.modelled(rows.component, arm)
        missing = (unmodelled(missing, self.levels(units)) if missing.any() else missing)[:, None]
        return Outcomes(*(np.where(missing, np.nan, each[place]) for each in (found.mean, found.variance)))


def _levels(height: IntArray, edges: list[tuple[int, int]]) -> list[Level]:
    """Like `levels_of`, where a subtree can feed several nodes."""
    source, target = np.array(edges, np.int64).reshape(-1, 2).T
    by_height = groups(height)
    return [
        Level(rows, source[own], rows.searchsorted(target[own]))
        for rows, own in zip(by_height, groups(height[target], len(by_height)), strict=True)
    ]
