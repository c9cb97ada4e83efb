"""Evaluating component models along many trees at once, a height at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from compcate.arrays import BoolArray, IntArray, TextArray
from compcate.models.compositional.data.rows import Pooling, Step
from compcate.units.trees import groups

_PATTERNS = 2039
_LARGEST = 1e100  # keeps a model that diverges along a very deep tree finite


@dataclass(frozen=True)
class Level:
    """The nodes of one height, in all trees."""

    rows: IntArray
    inputs: Tensor  # the rows that feed them
    slots: Tensor  # for each of those, its parent's position in `rows`


def levels_of(parent: IntArray, height: IntArray) -> list[Level]:
    by_height, fed = groups(height), np.flatnonzero(parent >= 0)
    feeding = (fed[own] for own in groups(height[parent[fed]], len(by_height)))
    return [
        Level(rows, torch.from_numpy(inputs), torch.from_numpy(np.searchsorted(rows, parent[inputs])))
        for rows, inputs in zip(by_height, feeding, strict=True)
    ]


def one_level(size: int) -> list[Level]:
    """Components that do not feed each other."""
    return levels_of(np.full(size, -1), np.zeros(size, np.int64))


def noise_patterns(members: int, draws: int, seed: int) -> Tensor:
    """(patterns, members, draws) standard normal draws in antithetic pairs, stratified over each member's draws."""
    rng, half = np.random.default_rng(seed), draws // 2
    strata = rng.permuted(np.broadcast_to(np.arange(half), (_PATTERNS, members, half)), axis=2)
    within = (rng.permuted(np.broadcast_to(np.arange(members), (_PATTERNS, half, members)), axis=2) + 0.5) / members
    size = torch.special.ndtri(torch.from_numpy(0.5 + (strata + within.transpose(0, 2, 1)) / (2 * half)))
    signed = size / size.square().mean().sqrt() * torch.from_numpy(rng.choice([-1.0, 1.0], size.shape))
    return torch.cat([signed, -signed], -1)


def pattern_of(node_id: TextArray) -> IntArray:
    """Draws go by node id, so that they are shared between arms and do not depend on what else is predicted."""
    return (pd.util.hash_array(node_id) % _PATTERNS).astype(np.int64)


Realise = Callable[[IntArray, Tensor, Tensor], Tensor]
"""(rows, mean, variance) -> the outcomes (rows, members, draws) that these rows pass on."""


def pass_means(rows: IntArray, mean: Tensor, variance: Tensor) -> Tensor:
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
) -> tuple[Tensor, Tensor]:
    """Each row's expected outcome and the variance of its outcome, both (rows, members), by Monte Carlo."""
    size = sum(len(level.rows) for level in levels)
    outcomes = torch.zeros(size, members, draws, dtype=torch.float64)
    means, variances = [], []
    for level in levels:
        if len(level.inputs):
            inputs = outcomes.index_select(0, level.inputs)
            pooled = pooling.of(inputs, role[level.inputs.numpy()], level.slots, len(level.rows))
            pooled = pooled.clamp(-_LARGEST, _LARGEST) if pooling.product else pooled
        else:
            pooled = outcomes.new_zeros(len(level.rows), members, 1, pooling.width)
        mean, variance = step(level.rows, pooled)
        mean = mean.clamp(max(lowest, -_LARGEST), _LARGEST)
        if level is not levels[-1]:
            outcomes.index_copy_(0, torch.from_numpy(level.rows), realise(level.rows, mean, variance))
        means.append(mean.mean(2))
        variances.append((variance + (mean - means[-1][..., None]).square()).mean(2))
    order = torch.from_numpy(np.concatenate([level.rows for level in levels]).argsort())
    return torch.cat(means).index_select(0, order), torch.cat(variances).index_select(0, order)


def unmodelled(missing: BoolArray, levels: list[Level]) -> BoolArray:
    """(rows,) true for each row that is `missing`, or that one such feeds."""
    reached = missing.copy()
    if missing.any():
        for level in levels:
            reached[level.rows[level.slots.numpy()[reached[level.inputs.numpy()]]]] = True
    return reached
