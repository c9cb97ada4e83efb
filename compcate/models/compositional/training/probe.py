"""Rough fits in a few milliseconds, with held-out errors: for finding strays and choosing links and the context."""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples, evenly
from compcate.models.compositional.data.rows import LEAF
from compcate.models.compositional.learners.boosting import SETTINGS

FITTED_ROWS = 1_500
_LINES, _CURVES, _PAIRS = 120, 10, 5  # how many variables get each, the most promising first
_BY_ARM = 120  # columns that let arms differ
_PENALTIES = np.array([0.01, 0.1, 1, 10, 100])
_REACH = 4  # positions are -1 to 1 in training
_FREELY = 10  # the size of columns that are hardly to be shrunk
_CHUNK = 20_000
_QUICK_TREES = SETTINGS | {"learning_rate": 0.25, "min_data_in_leaf": 10, "max_bin": 31, "feature_fraction": 1}
_QUICK_ROUNDS = 40


@dataclass(frozen=True)
class _Basis:
    """Lines, curves and products of the variables, shared and by arm."""

    examples: Examples
    position: FloatArray  # (n, variables)
    inputs: FloatArray  # (n, pools) as they are, but for their scale

    @classmethod
    def of(cls, examples: Examples, target: FloatArray, fitted: IntArray, with_inputs: bool) -> "_Basis":
        rows, scaling = examples.rows, examples.scaling
        varies = scaling.gain[rows.component[0]] > 0
        varies[rows.arm_columns] = False
        position = scaling.own_positions(rows).numpy()[:, varies[scaling.own]].astype(float)
        centred = position[fitted] - position[fitted].mean(axis=0)
        agreement = np.abs((target[fitted] - target[fitted].mean()) @ centred) / (centred.std(axis=0) + 1e-9)
        position, inputs = position[:, np.argsort(-agreement, kind="stable")[:_LINES]], np.empty((len(target), 0))
        if with_inputs:
            pools, fed = varies[scaling.pooled], 1 - rows.own[:, [LEAF]]
            pooled = examples.inputs[:, 0, 0, : scaling.pools]
            placed = scaling.position(pooled, rows.component, scaling.pooled).numpy()[:, pools] * fed
            position = np.hstack([placed[:, :3], position, examples.pooled[:, scaling.pools :]])
            inputs = pooled.numpy()[:, pools]
            inputs = inputs / (inputs[fitted].std(axis=0) + 1e-300).clip(min=1e-9 * np.abs(inputs).max(initial=0))
        return cls(examples, position.clip(-_REACH, _REACH), inputs)

    def at(self, which: IntArray) -> FloatArray:
        x, inputs = self.position[which], self.inputs[which]
        some, first, second = x[:, :_CURVES], *np.triu_indices(min(x.shape[1], _PAIRS), 1)
        near = some.clip(-1, 1)
        curves = [some**2, some**3 / 2, np.cos(4.5 * near) / 4, np.sin(4.5 * near) / 4]
        gains = (inputs[:, :1, None] * x[:, None, :_PAIRS]).reshape(len(which), -1)
        shared = np.hstack([_FREELY * inputs, 2 * some, *curves, x[:, first] * x[:, second], gains, x[:, _CURVES:]])
        arms = self.examples.rows.own[which][:, self.examples.rows.arm_columns] - 0.5
        differing = arms[:, :, None] * shared[:, None, : _BY_ARM // arms.shape[1]] / 2
        return np.hstack([_FREELY * arms, shared, differing.reshape(len(which), -1)])


def quick_trees(x: FloatArray, target: FloatArray, held: BoolArray) -> tuple[FloatArray, FloatArray]:
    """A little boosting's predictions for the `held` rows, and what each column gained. The first is the class."""
    import lightgbm

    data = lightgbm.Dataset(x[~held], target[~held], categorical_feature=[0])
    trees = lightgbm.train(_QUICK_TREES, data, _QUICK_ROUNDS, keep_training_booster=True)
    return np.asarray(trees.predict(x[held], num_threads=1)), trees.feature_importance("gain")


def rough_fit(
    examples: Examples,
    targets: FloatArray,
    *,
    with_inputs: bool,
    trusted: BoolArray | None = None,
    weight: FloatArray | None = None,
) -> FloatArray:
    """(n, targets) ridge regression on the `trusted` rows of one class. No row's prediction rests on that row."""
    size = len(targets)
    fitted = evenly(np.arange(size) if trusted is None else np.flatnonzero(trusted), FITTED_ROWS)
    if len(fitted) < 2:
        return np.tile(targets.mean(axis=0), (size, 1))
    basis = _Basis.of(examples, targets[:, -1], fitted, with_inputs)
    x, w = basis.at(fitted), np.ones(len(fitted)) if weight is None else weight[fitted] / weight[fitted].mean()
    centre, level, root = w @ x / w.sum(), w @ targets[fitted] / w.sum(), np.sqrt(w)[:, None]
    x, y = (x - centre) * root, (targets[fitted] - level) * root
    energy, axes = np.linalg.eigh(x.T @ x)
    x, shrink = x @ axes, 1 / (energy.clip(min=0) + _PENALTIES[:, None] + 1e-12 * energy.max())
    slopes = shrink[:, :, None] * (x.T @ y)  # (penalties, axes, targets)
    leverage = (shrink @ (x**2).T + w / w.sum()).clip(max=1 - 1e-6)
    errors = (y - x @ slopes) / (1 - leverage[..., None])
    best, each = (errors**2).sum(axis=1).argmin(axis=0), np.arange(y.shape[1])
    predicted = np.empty(targets.shape)
    predicted[fitted] = targets[fitted] - errors[best, :, each].T / root
    others, chosen = np.delete(np.arange(size), fitted), axes @ slopes[best, :, each].T
    for start in range(0, len(others), _CHUNK):
        part = others[start : start + _CHUNK]
        predicted[part] = level + (basis.at(part) - centre) @ chosen
    return predicted
