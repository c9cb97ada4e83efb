"""One tree's outcome under many choices of arm for its nodes.

A node's outcome depends on its own subtree alone, so choices that agree on a subtree share its evaluation.
"""

import numpy as np
import pandas as pd
import torch

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.fitted import Fitted
from compcate.models.compositional.inference.propagation import Level, one_level, propagate
from compcate.models.compositional.threads import one_thread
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
        with one_thread():
            self.step = fitted.stack.prepare(fitted.features.rows(variants, arm))
        self.realise, self.rows = fitted.realiser(variants.node_id), len(arm)

    def outcomes(self, chosen: IntArray | BoolArray) -> FloatArray:
        """(choices, nodes), the variant that each node takes -> the unit's outcome (choices, members)."""
        chosen = chosen.astype(np.int8)
        if not self.fitted.features.hierarchical:
            with one_thread():
                mean = propagate(
                    self.step, one_level(self.rows), self.fitted.members, 1, self.realise, self.fitted.lowest
                )[0]
            return sum((chosen == at) @ own for at, own in enumerate(np.split(mean.numpy(), self.rows // self.size)))
        return np.concatenate([self._outcomes(part) for part in np.array_split(chosen, 1 + chosen.size // _CELLS)])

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
            links = (torch.from_numpy(np.concatenate(each)) for each in (inputs, slots))
            levels.append(Level(np.arange(start, total), *links))
        source, fitted = np.concatenate(sources), self.fitted
        with one_thread():
            mean, _ = propagate(
                lambda which, pooled: self.step(source[which], pooled),
                levels,
                fitted.members,
                fitted.draws,
                lambda which, mean, variance: self.realise(source[which], mean, variance),
                fitted.lowest,
            )
        return mean.numpy()[state[self.root]]
