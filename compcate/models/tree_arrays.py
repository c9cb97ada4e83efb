"""Regression trees as plain arrays, which a model file can hold and any later scikit-learn leaves readable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray

_BLOCK = 20_000


def _descend(
    x: FloatArray, roots: IntArray, children: IntArray, feature: IntArray, threshold: FloatArray, nan_left: BoolArray
) -> IntArray:
    leaves = np.empty((len(roots), len(x)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(x)):
            node = roots[tree]
            while children[node, 0] >= 0:
                value = x[row, feature[node]]
                left = nan_left[node] if value != value else value <= threshold[node]
                node = children[node, 0 if left else 1]
            leaves[tree, row] = node
    return leaves


@cache
def _compiled_descent() -> Callable[..., IntArray]:
    import numba  # slow to load, and most models hold no such trees

    return numba.njit(nogil=True)(_descend)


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
        """The compiled descent checks no index, so arrays from a file are checked here, once."""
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
        return _compiled_descent()(single, self.roots, self.children, self.feature, self.threshold, self.nan_left)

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
