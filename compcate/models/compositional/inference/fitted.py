"""A fitted compositional model's parts, and the outcomes that they give for any trees under any arms."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.data.rows import Rows, Step
from compcate.models.compositional.inference.propagation import (
    Level,
    Realise,
    levels_of,
    noise_patterns,
    one_level,
    pass_means,
    pattern_of,
    propagate,
    unmodelled,
)
from compcate.models.compositional.stack import Stack
from compcate.models.compositional.support import ClassSupport
from compcate.models.threads import one_thread
from compcate.units import Units

CHUNK = 400_000  # rows x members x draws at a time, which keeps a height's work in the cache
_MOST_DRAWS = 64
_patterns = lru_cache(maxsize=8)(noise_patterns)


@dataclass(frozen=True)
class Outcomes:
    """Each (rows, members), NaN where a component or one that feeds it has no model."""

    mean: FloatArray
    variance: FloatArray  # of a single run


@dataclass(frozen=True)
class Fitted:
    support: ClassSupport
    stack: Stack
    members: int
    draws: int  # per member; 1 passes means on, without noise
    seed: int
    lowest: float  # 0 where no outcome in training was negative
    run_factor: float  # widens a unit's run variance where its components' residuals move together
    misfit: float = 0.0  # the share of a run's variance that may be no noise, but an error in the mean
    parts_interact: bool = False  # whether a part's arm moves parts that it does not feed
    parts_seen: bool = False  # whether training held runs with parts under different arms

    @property
    def features(self) -> Features:
        return self.support.features

    def modelled(self, component: IntArray, arm: IntArray) -> BoolArray:
        return self.stack.shares.sum(axis=(0, 3))[component, arm] > 0

    def levels(self, units: Units) -> list[Level]:
        feeds = self.features.composition.feeds_inputs
        return levels_of(units.parent, units.height) if feeds else one_level(len(units.tree))

    def outcomes(self, units: Units, arm: IntArray) -> Outcomes:
        """Every component's outcome when each row has its own `arm` (rows,)."""
        per_chunk = max(CHUNK // (self.members * self.draws), 20 * int(units.height.max()))
        chunk = (np.cumsum(units.tree_size) - units.tree_size) // per_chunk
        if not chunk.any():
            return self._outcomes(units, arm)
        chunks = np.split(np.arange(len(chunk)), np.flatnonzero(np.diff(chunk)) + 1)
        parts = [self._outcomes(units.take_trees(trees), arm[units.rows_of(trees)]) for trees in chunks]
        return Outcomes(np.concatenate([p.mean for p in parts]), np.concatenate([p.variance for p in parts]))

    def realiser(self, node_id: TextArray, component: IntArray) -> Realise:
        """Gives these nodes the noise of their class, with the draws that go with their ids."""
        if self.draws == 1:
            return pass_means
        pattern, normal = pattern_of(node_id), _patterns(self.members, self.draws, self.seed)

        def realise(which: IntArray, mean: FloatArray, variance: FloatArray) -> FloatArray:
            drawn = normal.take(pattern[which], axis=-1)
            for noise, own in self.stack.by_noise(component[which]):
                if isinstance(own, slice):
                    return noise.draw(mean, variance, drawn)
                drawn[..., own] = noise.draw(*(each.take(own, axis=-1) for each in (mean, variance, drawn)))
            return drawn

        return realise

    def propagate(self, step: Step, levels: list[Level], role: IntArray, realise: Realise) -> Outcomes:
        with one_thread():
            pooling = self.features.pooling
            found = propagate(step, levels, pooling, role, self.members, self.draws, realise, self.lowest)
        return Outcomes(*found)

    def prepare(self, rows: Rows) -> Step:
        with one_thread():
            return self.stack.prepare(rows)

    def _outcomes(self, units: Units, arm: IntArray) -> Outcomes:
        rows, levels = self.features.rows(units, arm), self.levels(units)
        found = self.propagate(self.prepare(rows), levels, rows.role, self.realiser(units.node_id, rows.component))
        missing = unmodelled(~self.modelled(rows.component, arm), levels)
        found.mean[missing] = found.variance[missing] = np.nan
        return found

    def with_enough_draws(self, units: Units) -> "Fitted":
        """As few draws as keep Monte Carlo error small beside the members' spread, on the deepest of these units."""
        deep = units.take(np.sort(np.argsort(-units.unit_depth, kind="stable")[:150]))
        sides = [deep.under(arm) for arm in (0, 1)]

        def effects(seed: int) -> FloatArray:
            trial = replace(self, draws=4, seed=seed)
            y0, y1 = (trial.outcomes(side, side.arm).mean[side.root] for side in sides)
            return np.nan_to_num(y1 - y0)

        first, second = effects(0), effects(1)
        chance = np.mean((first - second) ** 2) / 2
        spread = max(np.mean(first.var(axis=1)) * self.members / max(self.members - 1, 1) - chance, 0)
        tolerated = max(0.2 * spread, 2e-3 * first.mean(axis=1).var(), 1e-300)
        return replace(self, draws=int(2 ** np.ceil(np.log2(np.clip(4 * chance / tolerated, 2, _MOST_DRAWS)))))
