"""The chance of each arm, from plain arrays: a ridge logistic regression, and boosted trees for what it misses.

    logit P(event | x) = level + slopes . x + trees(x)

Each of the two parts has to earn its place on held-out rows, so a fair coin gets a constant.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.progress import Progress, no_progress

LEAST_PROPENSITY = 0.05
"""Of two arms, a case lacks overlap where either one's chance is below this."""

MOST_ROWS = 20_000  # to learn from; all are scored
_FOLDS = 4
_PRIOR_VARIANCES = (0.001, 0.01, 0.1, 1.0, 10.0)  # of a standardised slope
_LEAST_EVIDENCE = 2.0  # held-out log likelihood that the slopes must gain; chance alone seldom does
_TAIL = 0.01  # a column is held within these quantiles, so that one huge value cannot decide a chance
_ROUNDS = 60


def _least_gain(iteration: int) -> float:
    """Chance alone seldom gains 4, so a fair coin stops early. A small group in one arm needs less later."""
    return 4.0 if iteration < 5 else 2.5


_BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.25,
    "max_delta_step": 2.0,
    "num_leaves": 4,
    "max_bin": 63,
    "lambda_l2": 1.0,
    "min_gain_to_split": _least_gain(0),
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def lacks_overlap(chances: FloatArray) -> BoolArray:
    """(rows, arms) where an arm has under a tenth of an even share."""
    return chances < 2 * LEAST_PROPENSITY / chances.shape[1]


@dataclass(frozen=True, eq=False)
class Chance:
    """Of one event. With several boosters, one from each fold, their chances are averaged."""

    level: float
    slopes: FloatArray | None = None  # (columns,)
    bounds: FloatArray | None = None  # (3, columns) a column's least value, its greatest, and a blank's stand-in
    boosters: list[NDArray[np.uint8]] | None = None  # LightGBM's text

    @cached_property
    def _trees(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text.tobytes().decode()) for text in self.boosters or []]

    def of(self, features: FloatArray) -> FloatArray:
        line = np.full(len(features), self.level)
        if self.slopes is not None:
            line += (features if self.bounds is None else held_within(features, self.bounds)) @ self.slopes
        if not self.boosters:
            return expit(line)
        return np.mean([expit(line + t.predict(features, raw_score=True, num_threads=1)) for t in self._trees], axis=0)


@dataclass(frozen=True, eq=False)
class ArmChances:
    """The chance of being seen under each arm. Where every case is seen under exactly one, they add up to 1."""

    arms: list[Chance]  # for each arm; of two exclusive arms, for the second alone
    exclusive: bool

    @classmethod
    def cross_fit(
        cls,
        features: FloatArray,
        seen: BoolArray,
        *,
        group: IntArray | None = None,
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> tuple["ArmChances", FloatArray]:
        """The model, and each row's chances (rows, arms) from a fit that never saw its `group`.

        `features` (rows, columns) may hold NaN, and `seen` is (rows, arms).
        """
        exclusive = bool((seen.sum(axis=1) == 1).all())
        events = seen.T[1:] if exclusive and seen.shape[1] == 2 else seen.T
        rng, fits = np.random.default_rng(seed), []
        fold = folds_of(seen, group, _FOLDS, rng)
        for done, event in enumerate(events):
            progress(done / len(events))
            fits.append(_cross_fit(features, event, fold, rng))
        model = cls([chance for chance, _ in fits], exclusive)
        return model, model._joined([held_out for _, held_out in fits])

    def of(self, features: FloatArray) -> FloatArray:
        """(rows, arms)"""
        return self._joined([chance.of(features) for chance in self.arms])

    def _joined(self, each: list[FloatArray]) -> FloatArray:
        if len(each) == 1:
            return np.column_stack([1 - each[0], each[0]])
        chances = np.column_stack(each)
        return chances / chances.sum(axis=1, keepdims=True).clip(min=1e-300) if self.exclusive else chances


def folds_of(seen: BoolArray, group: IntArray | None, count: int, rng: np.random.Generator) -> IntArray:
    """(rows,) a group's rows share a fold, and each fold has its share of every arm."""
    code = np.arange(len(seen)) if group is None else pd.factorize(group)[0]
    arms = [np.bincount(code, column) > 0 for column in seen.T]
    return (np.lexsort((rng.random(len(arms[0])), *arms)).argsort() % count)[code]


def column_bounds(features: FloatArray) -> FloatArray:
    """(3, columns) for `held_within`. A column that is nearly constant keeps its whole range."""
    frame = pd.DataFrame(features)
    least, low, middle, high, most = frame.quantile([0, _TAIL, 0.5, 1 - _TAIL, 1]).fillna(0).to_numpy()
    return np.stack([np.where(low < high, low, least), np.where(low < high, high, most), middle])


def held_within(features: FloatArray, bounds: FloatArray) -> FloatArray:
    return np.where(np.isnan(features), bounds[2], features).clip(bounds[0], bounds[1])


def _cross_fit(
    features: FloatArray, event: BoolArray, fold: IntArray, rng: np.random.Generator
) -> tuple[Chance, FloatArray]:
    used = np.sort(rng.permutation(len(event))[:MOST_ROWS])
    x, y, own_fold = features[used], event[used], fold[used]
    constant = Chance(float(logit(event.mean())))
    learnable = all(0 < y[own_fold != k].sum() < (own_fold != k).sum() < len(y) for k in range(_FOLDS))
    if len(y) < 3 * _FOLDS or not learnable or not x.shape[1]:
        return constant, constant.of(features)
    # A line that is bent to fit a step leaves the trees too little to gain, so they also try without it.
    starts = [[constant] * _FOLDS, *filter(None, [_lines(x, y, own_fold)])]
    fits = [_boosted(lines, features, event, fold, used) for lines in starts]
    return max(fits, key=lambda fit: np.log(np.where(event, fit[1], 1 - fit[1]).clip(min=1e-9)).sum())


def _boosted(
    lines: list[Chance], features: FloatArray, event: BoolArray, fold: IntArray, used: IntArray
) -> tuple[Chance, FloatArray]:
    """Each fold's line with trees on top, learned from the `used` rows: their mean, and the held-out chances."""
    start = np.empty(len(event))
    for k, line in enumerate(lines):
        start[fold == k] = logit(line.of(features[fold == k]).clip(1e-9, 1 - 1e-9))
    boosters = _boosters(features[used], event[used], fold[used], start[used])
    for k, booster in enumerate(boosters):
        start[fold == k] += booster.predict(features[fold == k], raw_score=True, num_threads=1)
    mean = replace(
        lines[0],
        level=float(np.mean([line.level for line in lines])),
        slopes=None if lines[0].slopes is None else np.mean(np.array([line.slopes for line in lines]), axis=0),
        boosters=[np.frombuffer(booster.model_to_string().encode(), np.uint8) for booster in boosters],
    )
    return mean, expit(start)


def _lines(features: FloatArray, event: BoolArray, fold: IntArray) -> list[Chance] | None:
    """A line for each fold, under the prior that does best held out. None if no line clearly beats a constant."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    bounds = column_bounds(features)
    x = held_within(features, bounds)
    centre, spread = x.mean(axis=0), np.where(bounds[1] > bounds[0], x.std(axis=0), np.inf)
    x = (x - centre) / spread
    fits = [LogisticRegression(warm_start=True, max_iter=60, tol=1e-3) for _ in range(_FOLDS)]
    sign, best = np.where(event, -1, 1), None
    least = constant = np.logaddexp(0, sign * logit(event.mean())).sum()
    for variance in _PRIOR_VARIANCES:
        loss = 0.0
        for k, fit in enumerate(fits):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fit.set_params(C=variance).fit(x[fold != k], event[fold != k])
            loss += np.logaddexp(0, sign[fold == k] * (x[fold == k] @ fit.coef_[0] + fit.intercept_[0])).sum()
        if loss >= least:
            break
        slopes = [fit.coef_[0] / spread for fit in fits]
        best = [Chance(float(f.intercept_[0] - s @ centre), s, bounds) for f, s in zip(fits, slopes, strict=True)]
        least = loss
    return best if least < constant - _LEAST_EVIDENCE else None


def _boosters(features: FloatArray, event: BoolArray, fold: IntArray, start: FloatArray) -> list[Any]:
    """Trees for each fold, which go on from the log odds in `start`."""
    import lightgbm

    settings = _BOOSTING | {"min_data_in_leaf": int(np.clip(len(event) // 20, 5, 40))}
    return lightgbm.cv(
        settings,
        lightgbm.Dataset(features, event.astype(float), init_score=start, params=settings),
        _ROUNDS,
        folds=[(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS)],
        callbacks=[lightgbm.reset_parameter(min_gain_to_split=_least_gain), lightgbm.early_stopping(4, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"].boosters  # type: ignore[union-attr]
