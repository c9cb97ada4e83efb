"""Random forests that report progress, and so can be cancelled, and that keep only plain arrays."""

from collections.abc import Callable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestRegressor

from compcate.arrays import FloatArray, IntArray
from compcate.models.tree_arrays import TreeArrays
from compcate.progress import Progress

TREES = 100
QUICK_TREES = 20
BATCH = 10
_MOST_LEAVES = 10_000  # in a tree, which bounds the size of a saved model

Shape = tuple[int, float]
"""The fewest rows in a leaf, and the share of the columns that a split may choose from."""

SHAPES: tuple[Shape, ...] = ((1, 1.0), (5, 0.5), (20, 0.5))

Grown = Callable[[int], None]
"""Told how many more trees have been grown."""


def tree_counter(progress: Progress, expected: int) -> Grown:
    """A function, not an object, because EconML deep-copies its models and every copy must count here."""
    total = 0

    def grown(trees: int) -> None:
        nonlocal total
        total += trees
        progress(min(total / expected, 1.0))

    return grown


def _held_out_error(forest: RandomForestRegressor, x: FloatArray, y: FloatArray, weight: FloatArray | None) -> float:
    """The squared error that many such trees would have: that of these, out of bag, less their own scatter."""
    each = TreeArrays.from_sklearn(forest).predict_each(x)
    for tree, drawn in zip(each, forest.estimators_samples_, strict=True):
        tree[drawn] = np.nan
    count = (~np.isnan(each)).sum(axis=0)
    rows = count > 1
    if not rows.any():
        return 0.0
    errors = (np.nanmean(each[:, rows], axis=0) - y[rows]) ** 2 - np.nanvar(each[:, rows], axis=0, ddof=1) / count[rows]
    return float(np.mean(errors if weight is None else errors * weight[rows]))


class Forest(RegressorMixin, BaseEstimator):
    """scikit-learn's random forest, grown a few trees at a time, in the best of `shapes` after `trial` trees."""

    def __init__(
        self, grown: Grown, seed: int, shapes: tuple[Shape, ...] = SHAPES, trees: int = TREES, trial: int = BATCH
    ) -> None:
        self.grown, self.seed, self.shapes, self.trees, self.trial = grown, seed, shapes, trees, trial

    def fit(self, x: FloatArray, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        x = np.asfortranarray(x, np.float32)  # as trees read it: a column at a time
        y, starts = np.ravel(y) if np.size(y) == len(x) else y, []
        for leaf, features in self.shapes:
            self.grown(0)
            rows = max(leaf, len(x) // _MOST_LEAVES)
            start = RandomForestRegressor(
                self.trial, min_samples_leaf=rows, max_features=features, random_state=self.seed
            )
            starts.append(start.fit(x, y, sample_weight))
        forest = min(starts, key=lambda start: _held_out_error(start, x, y, sample_weight)) if starts[1:] else start
        self.grown(self.trial)
        for size in range(self.trial + BATCH, self.trees + 1, BATCH):
            forest.set_params(n_estimators=size, warm_start=True).fit(x, y, sample_weight)
            self.grown(BATCH)
        self.trees_ = TreeArrays.from_sklearn(forest)
        return self

    def predict(self, x: FloatArray) -> FloatArray:
        return self.trees_.predict(x)


class PropensityForest(ClassifierMixin, BaseEstimator):
    """The chance of each arm, with leaves large enough for a share near 0 or 1 to mean something."""

    def __init__(self, grown: Grown, seed: int, trees: int = TREES) -> None:
        self.grown, self.seed, self.trees = grown, seed, trees

    def fit(self, x: FloatArray, arm: IntArray) -> Self:
        leaf, self.classes_ = max(5, int(len(x) ** 0.5 / 2)), np.unique(arm)
        others = (np.ravel(arm)[:, None] == self.classes_[1:]).astype(float)
        self.trees_ = Forest(self.grown, self.seed, ((leaf, 0.3),), self.trees).fit(x, others).trees_
        return self

    def predict_proba(self, x: FloatArray) -> FloatArray:
        return arm_chances(self.trees_, x)

    def predict(self, x: FloatArray) -> IntArray:
        return self.predict_proba(x).argmax(axis=1)


def arm_chances(trees: TreeArrays, x: FloatArray) -> FloatArray:
    """(rows, arms) from the trees of a `PropensityForest`, which leave the control out."""
    others = trees.predict(x).reshape(len(x), -1)
    return np.column_stack([1 - others.sum(axis=1), others])
