"""Regression trees as plain arrays, which a model file can hold and any later scikit-learn leaves readable."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray

_BLOCK = 20_000  # rows at once; also about how many paths descend together, so that they stay in the processor's cache
_LEVELS = 4  # that paths descend before those at a leaf are set aside


def _rounded_down(values: FloatArray) -> FloatArray:
    """Single-precision thresholds that split single-precision inputs exactly as these do."""
    single = values.astype(np.float32)
    return np.where(single > values, np.nextafter(single, np.float32(-np.inf)), single)


@dataclass(frozen=True, eq=False)
class TreeArrays:
    """The nodes of all trees, end to end. Predictions equal scikit-learn's to the last bit."""

    n_features: int
    roots: IntArray  # (trees,)
    children: IntArray  # (nodes, 2) left and right; -1 at a leaf
    feature: IntArray  # (nodes,) 0 at a leaf
    threshold: FloatArray  # (nodes,)
    nan_left: BoolArray  # (nodes,)
    value: FloatArray  # (nodes,) or (nodes, outputs)

    def __post_init__(self) -> None:
        """Arrays from a file could send a path outside its tree, or round in a circle."""
        n = len(self.feature)
        indices = (self.roots, self.children, self.feature)
        sound = (
            all(array.dtype == np.int32 for array in indices)
            and (self.threshold.dtype, self.nan_left.dtype) == (np.float32, np.bool_)
            and self.roots.ndim == 1
            and self.children.shape == (n, 2)
            and self.feature.shape == self.threshold.shape == self.nan_left.shape == self.value.shape[:1] == (n,)
            and ((self.roots >= 0) & (self.roots < n)).all()
            and ((self.feature >= 0) & (self.feature < self.n_features)).all()
            # A child after its parent rules out cycles.
            and ((self.children > np.arange(n)[:, None]) & (self.children < n))[self.children[:, 0] >= 0].all()
        )
        if not sound:
            raise ValueError("The arrays do not describe trees.")

    @classmethod
    def from_sklearn(cls, regressor: Any) -> "TreeArrays":
        """From a fitted decision tree, random forest or extra-trees regressor."""
        trees = [member.tree_ for member in getattr(regressor, "estimators_", [regressor])]
        value = np.concatenate([tree.value[:, :, 0] for tree in trees])
        return cls.from_trees(trees, value[:, 0] if value.shape[1] == 1 else value)

    @classmethod
    def from_trees(cls, trees: Sequence[Any], value: FloatArray) -> "TreeArrays":
        """From the `tree_` objects of scikit-learn or EconML, with a `value` for each of their nodes in turn."""
        sizes = np.array([tree.node_count for tree in trees])
        roots = np.cumsum(sizes) - sizes
        children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        nan_left = [getattr(tree, "missing_go_to_left", np.zeros(tree.node_count)) for tree in trees]
        return cls(
            int(trees[0].n_features),
            roots.astype(np.int32),
            np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
            np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
            _rounded_down(np.concatenate([tree.threshold for tree in trees])),
            np.concatenate(nan_left).astype(bool),
            value,
        )

    def leaves(self, x: FloatArray) -> IntArray:
        """(trees, rows) the node where each row ends."""
        if x.ndim != 2 or x.shape[1] != self.n_features:
            raise ValueError(f"The trees take {self.n_features} columns, and the input has shape {x.shape}.")
        single = np.ascontiguousarray(x, np.float32)
        together = max(1, _BLOCK // max(len(x), 1))
        groups = (self.roots[start : start + together] for start in range(0, len(self.roots), together))
        return np.concatenate([self._descend(single, roots) for roots in groups])

    @cached_property
    def _onward(self) -> IntArray:
        """(2 nodes,) each node's left and right child in turn. A leaf leads to itself."""
        return np.where(self.children[:, :1] < 0, np.arange(len(self.children))[:, None], self.children).ravel()

    def _descend(self, x: FloatArray, roots: IntArray) -> IntArray:
        """(roots, rows) every row's path down each of these trees, a level at a time."""
        node, row_start = np.repeat(roots, len(x)), np.tile(np.arange(len(x)) * x.shape[1], len(roots))
        leaves, path, blanks = np.empty(len(node), np.int32), np.arange(len(node)), np.isnan(x).any()
        while len(path):
            for _ in range(_LEVELS):
                value = x.take(row_start + self.feature.take(node))
                right = value > self.threshold.take(node)
                if blanks:
                    right |= np.isnan(value) & ~self.nan_left.take(node)
                node = self._onward.take(2 * node + right)
            leaves[path] = node
            going = np.flatnonzero(self._onward.take(2 * node) != node)
            node, row_start, path = node.take(going), row_start.take(going), path.take(going)
        return leaves.reshape(len(roots), len(x))

    def predict_each(self, x: FloatArray) -> FloatArray:
        """(trees, rows) or (trees, rows, outputs): every tree's own prediction."""
        return self.value[self.leaves(x)]

    def predict(self, x: FloatArray) -> FloatArray:
        """(rows,) or (rows, outputs): the mean over trees, in memory that does not grow with trees times rows."""
        total = np.zeros((len(x), *self.value.shape[1:]))
        for start in range(0, len(x), _BLOCK):
            for leaves in self.leaves(x[start : start + _BLOCK]):
                total[start : start + _BLOCK] += self.value[leaves]
        return total / len(self.roots)
