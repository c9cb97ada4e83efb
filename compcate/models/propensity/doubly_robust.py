"""The doubly robust estimator, on plain arrays (augmented inverse probability weighting; Robins et al., 1994).

    score[i, a] = m[i, a] + seen[i, a] (y[i, a] - m[i, a]) / p[i, a]

Its mean over rows is the mean outcome under arm a if either the outcome model m or the chance p is right.
"""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.propensity.chance import MOST_ROWS, ArmChances, column_bounds, folds_of, held_within, lacks_overlap

_MOST_WEIGHT = 25  # times an even share, so that of two arms no row counts for more than 50
_FOLDS = 5
_PENALTIES = np.logspace(-2, 4, 7)
_ROUNDS = 100
_BOOSTING = {"learning_rate": 0.08, "num_leaves": 8, "min_data_in_leaf": 15, "num_threads": 1, "verbose": -1}


@dataclass(frozen=True, eq=False)
class DoublyRobust:
    """Each array is (rows, arms). `expected` and `chance` come from fits that never saw the row."""

    expected: FloatArray
    outcome: FloatArray  # NaN where not measured
    chance: FloatArray  # of being measured

    @classmethod
    def cross_fit(
        cls, covariates: FloatArray, arm: IntArray, outcome: FloatArray, n_arms: int, *, seed: int = 0
    ) -> "DoublyRobust":
        """From `covariates` (rows, columns), which may hold NaN, and each row's one `arm` and `outcome`.

        The outcome model blends ridge regressions and boosted trees, and stays within the outcomes' range.
        """
        seen = arm[:, None] == np.arange(n_arms)
        measured = np.where(seen, outcome[:, None], np.nan)
        rng = np.random.default_rng(seed)
        fold, each = folds_of(seen, None, _FOLDS, rng), np.empty((len(arm), n_arms, 3))
        for held in (fold == k for k in np.unique(fold)):
            each[held] = _outcome_models(covariates, seen, outcome, rng.permutation(np.flatnonzero(~held)), held)
        expected = blend(each.clip(outcome.min(), outcome.max()), measured)
        return cls(expected, measured, ArmChances.cross_fit(covariates, seen, seed=seed)[1])

    @property
    def residual(self) -> FloatArray:
        return self.outcome - self.expected

    @property
    def inverse_chance(self) -> FloatArray:
        """An arm that is rare for every row keeps its weight: only a chance far below the arm's share is raised."""
        share = np.minimum(self.chance.mean(axis=0) * 5, 1 / self.chance.shape[1])
        return 1 / np.maximum(self.chance, np.maximum(share / _MOST_WEIGHT, 1e-9))

    @property
    def scores(self) -> FloatArray:
        """A noisy stand-in for each outcome. Where a row was sure to be measured under an arm, it is the outcome."""
        return self.expected + np.nan_to_num(self.residual) * self.inverse_chance

    @property
    def supported(self) -> BoolArray:
        """Whether rows like this one are seen under the arm. Elsewhere a score rests on the outcome model."""
        return ~lacks_overlap(self.chance)


def blend(predicted: FloatArray, outcome: FloatArray) -> FloatArray:
    """(rows, arms, models) -> (rows, arms): the weighted mean of the models that best fits the measured outcomes."""
    from scipy.optimize import nnls

    seen = ~np.isnan(outcome)
    usual = np.nansum(outcome, axis=0) / seen.sum(axis=0).clip(min=1)
    filled = np.where(np.isnan(predicted), usual[:, None], predicted)
    errors = filled[seen] - outcome[seen][:, None]
    errors /= np.linalg.norm(errors, axis=0).min() or 1.0
    # Least squares with one row that asks for a sum of 1 has, once scaled, the solution under that constraint.
    weights = nnls(np.vstack([errors, np.ones(errors.shape[1])]), np.append(np.zeros(len(errors)), 1))[0]
    return filled @ (weights / weights.sum())


def _outcome_models(
    covariates: FloatArray, seen: BoolArray, outcome: FloatArray, train: IntArray, held: BoolArray
) -> FloatArray:
    """(held, arms, 3) a line that all arms share, that line with each arm's own slopes, and with boosted trees."""
    import lightgbm
    from sklearn.linear_model import RidgeCV

    train, arms = train[:MOST_ROWS], np.eye(seen.shape[1])
    blank = np.isnan(covariates)
    x = np.column_stack([held_within(covariates, column_bounds(covariates[train])), blank[:, blank.any(axis=0)]])
    x = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)

    def with_arm(columns: FloatArray, which: FloatArray | BoolArray) -> FloatArray:
        """The arm's columns are large, so that the penalty leaves the effect alone."""
        return np.column_stack([columns, 1000.0 * np.broadcast_to(which, (len(columns), len(arms))).astype(float)])

    line = RidgeCV(_PENALTIES).fit(with_arm(x[train], seen[train]), outcome[train])
    rest = outcome[train] - line.predict(with_arm(x[train], seen[train]))
    scale = rest.std() or 1.0
    data = lightgbm.Dataset(with_arm(covariates[train], seen[train]), rest / scale, params=_BOOSTING)
    trees, predicted = lightgbm.train(_BOOSTING, data, _ROUNDS), []
    for arm, own in zip(arms, seen[train].T, strict=True):
        shared = line.predict(with_arm(x[held], arm))
        enough = own.sum() > 2 and x.shape[1]
        slopes = RidgeCV(_PENALTIES).fit(x[train][own], rest[own]).predict(x[held]) if enough else 0.0
        curves = scale * np.asarray(trees.predict(with_arm(covariates[held], arm), num_threads=1))
        predicted.append(np.column_stack([shared, shared + slopes, shared + curves]))
    return np.stack(predicted, axis=1)
