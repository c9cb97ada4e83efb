"""One tree's outcome under many choices of arm for its nodes.

Without a context a node's outcome depends on its own subtree alone, so choices that agree on a subtree share its
evaluation.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.context import Context
from compcate.models.compositional.data.rows import Step
from compcate.models.compositional.inference.fitted import CHUNK, Fitted
from compcate.models.compositional.inference.propagation import Level, levels_of, one_level
from compcate.units import Units
from compcate.units.trees import spans, stable_order

_CELLS = 4_000_000  # choices x nodes at a time


class Coalitions:
    """`variants` holds the same tree several times, row for row: each node as it is under each choice for it."""

    def __init__(self, fitted: Fitted, variants: Units, arm: IntArray) -> None:
        size = int(variants.tree_size[0])
        self.fitted, self.size, self.root = fitted, size, int(variants.root[0])
        self.rows, self.node_id, self.parent = (
            fitted.features.rows_alone(variants, arm),
            variants.node_id,
            variants.parent[:size],
        )
        self.height, self.realise = variants.height[:size], fitted.realiser(variants.node_id, self.rows.component)

    @cached_property
    def step(self) -> Step:
        return self.fitted.prepare(self.rows)

    @cached_property
    def levels(self) -> list[Level]:
        return levels_of(self.parent, self.height)

    def outcomes(self, chosen: IntArray | BoolArray) -> FloatArray:
        """(choices, nodes), the variant that each node takes -> the unit's outcome (choices, members)."""
        variant, fitted = chosen.astype(np.int8), self.fitted
        if fitted.features.context:
            parts = np.array_split(variant, min(len(variant), 1 + chosen.size * fitted.members * fitted.draws // CHUNK))
            return np.concatenate([self._in_context(fitted.features.context, part) for part in parts])
        if fitted.features.composition.feeds_inputs:
            return np.concatenate(
                [self._outcomes(part) for part in np.array_split(variant, min(len(variant), 1 + chosen.size // _CELLS))]
            )
        mean = fitted.propagate(self.step, one_level(len(self.node_id)), self.rows.role, self.realise).mean
        return np.sum([(variant == at) @ own for at, own in enumerate(np.split(mean, len(mean) // self.size))], axis=0)

    def _in_context(self, context: Context, chosen: IntArray) -> FloatArray:
        """Every node sees every other, so each choice is a tree of its own."""
        fitted, count = self.fitted, len(chosen)
        source = (np.arange(self.size) + self.size * chosen.astype(np.int64)).ravel()
        rows, starts = context.added_to(self.rows.take(source), np.full(count, self.size)), self.size * np.arange(count)
        feeds = fitted.features.composition.feeds_inputs
        parent = np.where(self.parent < 0, -1, self.parent + starts[:, None]).ravel()
        levels = levels_of(parent, np.tile(self.height, count)) if feeds else one_level(len(source))
        mean = self._propagate(fitted.prepare(rows), levels, source)
        return mean[starts + self.root] if feeds else np.add.reduceat(mean, starts)

    def _propagate(self, step: Step, levels: list[Level], source: IntArray) -> FloatArray:
        def realise(which: IntArray, mean: FloatArray, variance: FloatArray) -> FloatArray:
            return self.realise(source[which], mean, variance)

        return self.fitted.propagate(step, levels, self.rows.role[source], realise).mean

    def _outcomes(self, chosen: IntArray) -> FloatArray:
        """A subtree is known by a 64-bit hash of its root's variant and its inputs' hashes."""
        variant = np.arange(self.size)[:, None] + self.size * chosen.T.astype(np.int64)  # (nodes, choices)
        key, state = np.empty(variant.shape, np.uint64), np.empty_like(variant)  # which evaluation each one needs
        levels, sources, total = [], [], 0
        for level in self.levels:
            inputs = level.inputs[stable_order(level.slots)]
            count = np.bincount(level.slots, minlength=len(level.rows))
            first, own = np.cumsum(count) - count, variant[level.rows].astype(np.uint64)
            if len(inputs):
                own += np.add.reduceat(key[inputs], first)
            key[level.rows] = hashed = pd.util.hash_array(own.ravel() + 1).reshape(own.shape)
            code, distinct = pd.factorize(hashed.ravel())
            state[level.rows], example = total + code.reshape(own.shape), np.empty(len(distinct), np.int64)
            example[code] = np.arange(len(code))
            node, choice = np.divmod(example, len(chosen))
            slots = np.arange(len(example)).repeat(count[node])
            below = state[inputs[spans(first[node], count[node])], choice[slots]]
            levels.append(Level(total + np.arange(len(example)), below, slots))
            sources.append(variant[level.rows[node], choice])
            total += len(example)
        source = np.concatenate(sources)
        return self._propagate(lambda which, pooled: self.step(source[which], pooled), levels, source)[state[self.root]]
