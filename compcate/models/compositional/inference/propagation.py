"""Evaluating component models along many trees at once, a height at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.models.compositional.data.rows import Pooling, Step
from compcate.units.trees import groups

_PATTERNS = 2039
_LARGEST = 1e100  # keeps a model that diverges along a very deep tree finite


@dataclass(frozen=True)
class Level:
    """The nodes of one height, in all trees."""

    rows: IntArray
    inputs: IntArray  # the rows that feed them
    slots: IntArray  # for each of those, its parent's position in `rows`


def levels_of(parent: IntArray, height: IntArray) -> list[Level]:
    by_height, fed = groups(height), np.flatnonzero(parent >= 0)
    feeding = (fed[own] for own in groups(height[parent[fed]], len(by_height)))
    place = np.empty(len(parent), np.int64)
    for rows in by_height:
        place[rows] = np.arange(len(rows))
    return [Level(rows, inputs, place[parent[inputs]]) for rows, inputs in zip(by_height, feeding, strict=True)]


def one_level(size: int) -> list[Level]:
    """Components that do not feed each other."""
    return levels_of(np.full(size, -1), np.zeros(size, np.int64))


def noise_patterns(members: int, draws: int, seed: int) -> FloatArray:
    """(members, draws, patterns) standard normal draws in antithetic pairs, stratified over each member's draws."""
    rng, half = np.random.default_rng(seed), draws // 2
    strata = rng.permuted(np.broadcast_to(np.arange(half), (_PATTERNS, members, half)), axis=2)
    shift = (rng.permuted(np.broadcast_to(np.arange(members), (_PATTERNS, half, members)), axis=2) + 0.5) / members
    size = ndtri(0.5 + (strata + shift.transpose(0, 2, 1)) / (2 * half))
    signed = size / np.sqrt(np.mean(size**2)) * rng.choice([-1.0, 1.0], size.shape)
    return np.concatenate([signed, -signed], -1).transpose(1, 2, 0).copy()


def pattern_of(node_id: TextArray) -> IntArray:
    """Draws go by node id, so that they are shared between arms and do not depend on what else is predicted."""
    return (pd.util.hash_array(node_id) % _PATTERNS).astype(np.int64)


Realise = Callable[[IntArray, FloatArray, FloatArray], FloatArray]
"""(rows, mean, variance) -> the outcomes (members, draws, rows) that these rows pass on."""


def pass_means(rows: IntArray, mean: FloatArray, variance: FloatArray) -> FloatArray:
    """The `Realise` without noise."""
    return mean


def propagate(
    step: Step,
    levels: list[Level],
    pooling: Pooling,
    role: IntArray,
    members: int,
    draws: int,
    realise: Realise,
    lowest: float = -_LARGEST,
) -> tuple[FloatArray, FloatArray]:
    """Each row's expected outcome and the variance of its outcome, both (rows, members), by Monte Carlo."""
    size = sum(len(level.rows) for level in levels)
    # In the order of the levels, so that each level writes one stretch.
    place, start = np.empty(size, np.int64), 0
    outcomes, (means, variances) = np.empty((members, draws, size)), np.empty((2, members, size))
    with np.errstate(over="ignore", invalid="ignore"):
        for level in levels:
            own, start = slice(start, start + len(level.rows)), start + len(level.rows)
            place[level.rows] = np.arange(own.start, own.stop)
            if len(level.inputs):
                inputs = outcomes.take(place[level.inputs], axis=-1)
                pooled = pooling.of(inputs, role[level.inputs], level.slots, len(level.rows))
                pooled = pooled.clip(-_LARGEST, _LARGEST) if pooling.product else pooled
            else:
                pooled = np.zeros((pooling.width, members, 1, len(level.rows)))
            mean, variance = step(level.rows, pooled)
            mean = mean.clip(max(lowest, -_LARGEST), _LARGEST)
            if level is not levels[-1]:
                outcomes[..., own] = realise(level.rows, mean, variance)
            means[:, own] = average = mean.sum(axis=1) / mean.shape[1]
            variances[:, own] = (variance + (mean - average[:, None]) ** 2).sum(axis=1) / mean.shape[1]
    return means.take(place, axis=1).T, variances.take(place, axis=1).T


def unmodelled(missing: BoolArray, levels: list[Level]) -> BoolArray:
    """(rows,) true for each row that is `missing`, or that one such feeds."""
    reached = missing.copy()
    if missing.any():
        for level in levels:
            reached[level.rows[level.slots[reached[level.inputs]]]] = True
    return reached
