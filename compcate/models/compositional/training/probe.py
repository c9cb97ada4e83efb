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
_CHUNK = 2_000
_QUICK_TREES = SETTINGS | {"learning_rate": 0.25, "min_data_in_leaf": 10, "max_bin": 31, "feature_fraction": 1}
_QUICK_ROUNDS = 40


@dataclass(frozen=True)
class _Basis:
    """Lines, curves and products of the variables. Each is shared by the arms, and the first also differ by arm."""

    position: FloatArray  # (variables, n)
    inputs: FloatArray  # (pools, n) as they are, but for their scale
    arms: FloatArray  # (arms - 1, n) centred

    @classmethod
    def of(cls, examples: Examples, target: FloatArray, fitted: IntArray, with_inputs: bool) -> "_Basis":
        rows, scaling = examples.rows, examples.scaling
        varies = scaling.gain[rows.component[0]] > 0
        varies[rows.arm_columns] = False
        position = examples.positions[varies[scaling.own]]
        some = position.take(fitted, axis=1).astype(float)
        agreement = np.abs(some @ (target[fitted] - target[fitted].mean())) / (some.std(axis=1) + 1e-9)
        position, inputs = position[np.argsort(-agreement, kind="stable")[:_LINES]], np.empty((0, len(target)))
        if with_inputs:
            pools, fed = np.flatnonzero(varies[scaling.pooled]), (1 - rows.own[:, LEAF]).astype(np.float32)
            inputs, added = examples.inputs[pools, 0, 0], examples.inputs[scaling.pools :, 0, 0]
            placed = scaling.position(inputs[:3], rows.component[:1], scaling.own.stop + pools[:3]) * fed
            position = np.vstack([placed, position, added.clip(-_REACH, _REACH)], dtype=np.float32)
            spread = inputs.take(fitted, axis=1).std(axis=1, keepdims=True) + 1e-300
            inputs = inputs / spread.clip(min=1e-9 * np.abs(inputs).max(initial=0))
        return cls(position.clip(-_REACH, _REACH), inputs, rows.columns(np.array(rows.arm_columns)) - 0.5)

    def _shared(self, which: IntArray) -> FloatArray:
        x, inputs = self.position.take(which, axis=1), self.inputs.take(which, axis=1)
        some, angle = x[:_CURVES], 4.5 * x[:_CURVES].clip(-1, 1)
        curves = [some * some, some * some * some / 2, np.cos(angle) / 4, np.sin(angle) / 4]
        pairs = [x[at] * x[at + 1 : _PAIRS] for at in range(min(len(x), _PAIRS))]
        gains = (inputs[:1, None] * x[:_PAIRS]).reshape(-1, len(which))
        return np.concatenate([_FREELY * inputs, 2 * some, *curves, *pairs, gains, x[_CURVES:]])

    def at(self, which: IntArray) -> FloatArray:
        """(columns, which)"""
        shared, arms = self._shared(which), self.arms.take(which, axis=1)
        differing = arms[:, None] / 2 * shared[: _BY_ARM // len(arms)]
        return np.concatenate([_FREELY * arms, shared, differing.reshape(-1, len(which))])

    def times(self, slopes: FloatArray, which: IntArray) -> FloatArray:
        """`slopes @ self.at(which)`, without forming the columns by arm."""
        shared, arms = self._shared(which), self.arms.take(which, axis=1)
        of_arms, of_shared, differing = np.split(slopes, [len(arms), len(arms) + len(shared)], axis=1)
        by_arm = differing.reshape(len(slopes), len(arms), -1) @ shared[: _BY_ARM // len(arms)]
        return _FREELY * of_arms @ arms + of_shared @ shared + (by_arm * arms).sum(axis=1) / 2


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
    centre, level, root = x @ w / w.sum(), w @ targets[fitted] / w.sum(), np.sqrt(w)
    x -= centre[:, None]
    x *= root
    slopes, errors = ridge(x, (targets[fitted] - level).T * root, _PENALTIES, w / w.sum())
    predicted = np.empty(targets.shape)
    for start in range(0, size * (len(fitted) < size), _CHUNK):
        part = np.arange(start, min(start + _CHUNK, size))
        predicted[part] = level - slopes @ centre + basis.times(slopes, part).T
    predicted[fitted] = targets[fitted] - (errors / root).T
    return predicted


def ridge(
    x: FloatArray, y: FloatArray, penalties: FloatArray, of_level: FloatArray | float = 0.0
) -> tuple[FloatArray, FloatArray]:
    """Slopes (targets, columns) and leave-one-out errors (targets, n), under the penalty that suits each target best.

    `x` (columns, n) and `y` (targets, n) are centred. `of_level` is the leverage that the centring gave each row.
    """
    energy, axes = np.linalg.eigh(x @ x.T)
    x, shrink = axes.T @ x, 1 / (energy.clip(min=0) + penalties[:, None] + 1e-12 * energy.max(initial=0))
    slopes = shrink * (y @ x.T)[:, None]  # (targets, penalties, axes)
    errors = y[:, None] - slopes @ x
    errors /= np.maximum(1 - of_level - shrink @ np.square(x, out=x), 1e-6)
    best, each = (errors**2).sum(axis=2).argmin(axis=1), np.arange(len(y))
    return slopes[each, best] @ axes.T, errors[each, best]
