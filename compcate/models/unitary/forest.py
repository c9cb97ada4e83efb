"""Random forests that report progress, and so can be cancelled, and that keep only plain arrays."""

from collections.abc import Callable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestRegressor

from compcate.arrays import FloatArray, IntArray
from compcate.models.estimator import Progress
from compcate.models.tree_arrays import TreeArrays

TREES = 100
_BATCH = 10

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


class Forest(RegressorMixin, BaseEstimator):
    """scikit-learn's random forest, grown a few trees at a time."""

    def __init__(self, grown: Grown, seed: int, leaf: int, features: float | str = 0.5, trees: int = TREES) -> None:
        self.grown, self.seed, self.leaf, self.features, self.trees = grown, seed, leaf, features, trees

    def fit(self, x: FloatArray, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        forest = RandomForestRegressor(
            min_samples_leaf=self.leaf, max_features=self.features, random_state=self.seed, warm_start=True
        )
        for size in range(_BATCH, self.trees + 1, _BATCH):
            forest.set_params(n_estimators=size).fit(x, np.ravel(y), sample_weight)
            self.grown(_BATCH)
        self.trees_ = TreeArrays.from_sklearn(forest)
        return self

    def predict(self, x: FloatArray) -> FloatArray:
        return self.trees_.predict(x)


class PropensityForest(ClassifierMixin, BaseEstimator):
    """P(T=1), with leaves large enough for a share near 0 or 1 to mean something."""

    classes_ = np.arange(2)

    def __init__(self, grown: Grown, seed: int, trees: int = TREES) -> None:
        self.grown, self.seed, self.trees = grown, seed, trees

    def fit(self, x: FloatArray, arm: IntArray) -> Self:
        leaf = max(5, int(len(x) ** 0.5 / 2))
        self.trees_ = Forest(self.grown, self.seed, leaf, 0.3, self.trees).fit(x, arm.astype(float)).trees_
        return self

    def predict_proba(self, x: FloatArray) -> FloatArray:
        treated = self.trees_.predict(x)
        return np.column_stack([1 - treated, treated])

    def predict(self, x: FloatArray) -> IntArray:
        return self.predict_proba(x).argmax(axis=1)
