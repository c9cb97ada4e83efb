"""A random forest, or any scikit-learn regressor, for each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.learners.input_path import fit_path, off_path
from compcate.models.compositional.learners.tabular import Tabular, table_of
from compcate.models.estimator import Progress
from compcate.models.tree_arrays import TreeArrays

_TREES = 120  # over all members
_FEWEST = 12  # rows that a regressor needs; a class with fewer gets its mean in each arm


@dataclass(frozen=True)
class Regressors(Tabular):
    """Each member is a list with, for each class, a fitted regressor or an array of its mean in each arm."""

    columns: list[IntArray]  # for each class, the columns that vary in it

    name: str

    def regress(self, member: int, rows: Rows, table: FloatArray) -> FloatArray:
        result = np.zeros(len(table))
        for code in np.unique(rows.component):
            fit, own = self.members[member][code], rows.component == code
            is_means = isinstance(fit, np.ndarray)
            result[own] = fit[rows.arm[own]] if is_means else fit.predict(table[own][:, self.columns[code]])
        return result


def fit_regressors(examples: Examples, regressor: Any, rng: np.random.Generator, progress: Progress) -> Regressors:
    """`regressor` is "forest" or an unfitted scikit-learn regressor."""
    path = fit_path(examples)
    rest, table = off_path(path, examples), table_of(examples.rows, examples.pooled)
    columns: list[IntArray] = [np.flatnonzero(varies) for varies in examples.scaling.gain > 0]
    count, members = len(examples.weights), []
    for member, weights in enumerate(examples.weights):
        fits = []
        for code, own in enumerate(examples.by_class):
            progress((member + code / examples.n_classes) / count)
            seen = own[weights[own] > 0]
            if len(seen) < _FEWEST or not len(columns[code]):
                weight, arm = weights[own] + 1e-9, examples.rows.arm[own]
                total, size = (np.bincount(arm, each, examples.n_arms) for each in (weight * rest[member, own], weight))
                fits.append(total / size.clip(min=1e-300))
            else:
                x, y = table[seen][:, columns[code]], rest[member, seen]
                fits.append(_fit(regressor, x, y, weights[seen], count, rng))
        members.append(fits)
    return Regressors(path, members, columns, "forest" if isinstance(regressor, str) else "regressor")


def _fit(
    regressor: Any, x: FloatArray, y: FloatArray, weight: FloatArray, members: int, rng: np.random.Generator
) -> Any:
    seed = int(rng.integers(2**31))
    if isinstance(regressor, str):
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(_TREES // members, min_samples_leaf=3, max_features=0.8, random_state=seed)
        return TreeArrays.from_sklearn(forest.fit(x, y, sample_weight=weight))
    fresh = clone(regressor)
    unset = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
    # Not every regressor takes weights, so each row is repeated as often as its weight says, on average.
    repeats = np.floor(weight / weight.mean() + rng.random(len(y))).astype(int)
    return fresh.set_params(**dict.fromkeys(unset, seed)).fit(np.repeat(x, repeats, axis=0), np.repeat(y, repeats))
