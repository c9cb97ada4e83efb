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
from compcate.units.trees import groups

_CELLS = 30_000_000  # choices x nodes at a time


class Coalitions:
    """`variants` holds the same tree several times, row for row: each node as it is under each choice for it."""

    def __init__(self, fitted: Fitted, variants: Units, arm: IntArray) -> None:
        size = int(variants.tree_size[0])
        self.fitted, self.size, self.depth = fitted, size, variants.depth[:size]
        self.root, self.heights = int(variants.root[0]), groups(variants.height[:size])
        self.inputs = groups(np.where(variants.parent[:size] < 0, size, variants.parent[:size]), size + 1)
        self.rows, self.node_id, self.parent = (
            fitted.features.rows_alone(variants, arm),
            variants.node_id,
            variants.parent[:size],
        )
        self.height, self.realise = variants.height[:size], fitted.realiser(variants.node_id, self.rows.component)

    @cached_property
    def step(self) -> Step:
        return self.fitted.prepare(self.rows)

    def outcomes(self, chosen: IntArray | BoolArray) -> FloatArray:
        """(choices, nodes), the variant that each node takes -> the unit's outcome (choices, members)."""
        variant, fitted = chosen.astype(np.int8), self.fitted
        if fitted.features.context:
            parts = np.array_split(variant, min(len(variant), 1 + chosen.size * fitted.members * fitted.draws // CHUNK))
            return np.concatenate([self._in_context(fitted.features.context, part) for part in parts])
        if fitted.features.composition.feeds_inputs:
            return np.concatenate([self._outcomes(part) for part in np.array_split(variant, 1 + chosen.size // _CELLS)])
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
        by_node = np.ascontiguousarray(chosen.T)
        state: dict[int, IntArray] = {}  # by node, (choices,): which of all the distinct evaluations each one needs
        levels, sources, total = [], [], 0
        for nodes in self.heights:
            inputs: list[IntArray] = [np.empty(0, np.int64)]
            start, slots = total, inputs.copy()
            for node in nodes:
                below = [state.pop(source) for source in self.inputs[node]]
                code = by_node[node].astype(np.int64)
                for each in below:
                    code = pd.factorize(code * total + each)[0]
                code = code if below else pd.factorize(code)[0]
                example = np.empty(code.max() + 1, np.int64)
                example[code] = np.arange(len(code))
                inputs += [each[example] for each in below]
                slots += [total - start + np.arange(len(example))] * len(below)
                sources.append(node + self.size * by_node[node, example].astype(np.int64))
                state[node], total = total + code, total + len(example)
            levels.append(Level(np.arange(start, total), np.concatenate(inputs), np.concatenate(slots)))
        source = np.concatenate(sources)
        return self._propagate(lambda which, pooled: self.step(source[which], pooled), levels, source)[state[self.root]]
