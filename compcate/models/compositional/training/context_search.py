"""Whether a class's outcomes depend on the rest of the unit, and on which sums over it.

The test is a pair of small boosted models of the residuals, one with the sums and one without, on held-out units.
"""

from dataclasses import dataclass, replace

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.context import Context
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.learners.boosting import SETTINGS
from compcate.models.compositional.training.link_choice import LinkChoice, linked, rough_means
from compcate.units import MIXED, Units

_ROWS = 12_000  # searched
_JUDGED_ROWS = 2_500
_FEWEST_UNITS = 30
_FOLDS = 3
_COVARIATES, _CLASSES = 60, 12  # the most whose sums are tried
_KEPT, _LEAST_USE = 12, 0.02  # plain sums that are kept, each with this share of what all of them gain
_SURE, _LIKELY = 3.5, 2.0  # standard errors
_LEAST_GAIN = 0.03  # of the squared error
_LARGEST = 0.2  # the share of trees that is held out to judge the reach to larger ones
_TWIN = SETTINGS | {"learning_rate": 0.2, "min_data_in_leaf": 20, "num_leaves": 12, "max_bin": 31, "seed": 0}
_TWIN_ROUNDS = 40


@dataclass(frozen=True)
class _Evidence:
    """Residuals without a context, and the trees that they come from."""

    examples: Examples
    residual: FloatArray  # (n,) in standard deviations of the class
    rows: Rows  # all components of all trees
    size: IntArray  # (trees,)

    def sums(self, context: Context) -> FloatArray:
        return context.of_trees(self.rows, self.size)[self.examples.tree]

    def boosted(self, sums: FloatArray | None, held: BoolArray) -> tuple[FloatArray, FloatArray]:
        """The squared errors of the `held` rows, and what each of the sums gained."""
        import lightgbm

        rows = self.examples.rows
        own = np.column_stack([rows.component, rows.own, self.examples.pooled])
        x = own if sums is None else np.hstack([own, sums])
        data = lightgbm.Dataset(x[~held], self.residual[~held], categorical_feature=[0])
        trees = lightgbm.train(_TWIN, data, _TWIN_ROUNDS, keep_training_booster=True)
        error = self.residual[held] - np.asarray(trees.predict(x[held], num_threads=1))
        return error**2, trees.feature_importance("gain")[own.shape[1] :]

    def gain(self, errors: FloatArray, among: BoolArray) -> tuple[float, float]:
        """Of errors (2, n) without and with, the share that is saved, and that in standard errors over units."""
        saved = np.bincount(
            np.unique(self.examples.unit[among], return_inverse=True)[1], -np.diff(errors, axis=0)[0, among]
        )
        noise = np.sqrt(len(saved) * saved.var()) + 1e-300 if len(saved) >= _FEWEST_UNITS / 3 else np.inf
        return saved.sum() / (errors[0, among].sum() + 1e-300), saved.sum() / noise


def find_context(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> Context | None:
    if len(units) < _FEWEST_UNITS or (units.tree_size > 1).sum() < _FEWEST_UNITS:
        return None
    evidence = _evidence(units, features, examples, links, rng)
    examples, mixed = evidence.examples, bool((units.tree_arm == MIXED).any())
    by_arm = _plain_sums(evidence, units, mixed)
    fold = rng.permutation(len(units))[examples.unit] % _FOLDS
    follows_arms = _arms_matter(evidence, by_arm, fold)
    basis = by_arm if follows_arms else _over_arms(by_arm)
    # With one arm in each run, a component's own arm tells which of the sums by arm it sees.
    plain = _joined(_over_arms(by_arm), *[basis] * (mixed and follows_arms))
    plain_sums, basis_sums = evidence.sums(plain), evidence.sums(basis)

    def twins(held: BoolArray) -> tuple[FloatArray, FloatArray]:
        sums = np.hstack([plain_sums, evidence.sums(_learned(evidence, basis, basis_sums, ~held))])
        (without, _), (within, use) = evidence.boosted(None, held), evidence.boosted(sums, held)
        return np.stack([without, within]), use

    errors, judged, use = np.zeros((2, len(fold))), np.zeros(len(fold), bool), np.zeros(1)
    for held in (fold == each for each in range(_FOLDS)):
        if judged.sum() < _JUDGED_ROWS and 0 < held.sum() < len(held):
            errors[:, held], gained = twins(held)
            judged, use = judged | held, use + gained
    used = _classes_that_gain(evidence, errors, judged)
    size = units.tree_size[examples.tree]
    largest = size > np.quantile(units.tree_size, 1 - _LARGEST)
    if used.any() and 0 < largest.sum() < len(size):
        errors[:, largest] = twins(largest)[0]
        used &= evidence.gain(errors, largest & used[examples.rows.component])[1] > -_LIKELY
    if not used.any():
        return None
    best = np.argsort(-use[: plain_sums.shape[1]], kind="stable")[:_KEPT]
    kept = plain.only(np.sort(best[use[best] >= _LEAST_USE * use.sum()]))
    return replace(_joined(kept, _learned(evidence, basis, basis_sums, np.ones(len(fold), bool))), used=used)


def _evidence(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> _Evidence:
    chosen = rng.permutation(len(units)) < len(units) * _ROWS / len(examples.outcome)
    examples = examples.take(np.flatnonzero(chosen[examples.unit]))
    residual = np.zeros(len(examples.outcome))
    for link, some in linked(examples, links.best(), examples.count > 0):
        residual[np.searchsorted(examples.source, some.source)] = rough_means(link, some)[1]
    spread = np.sqrt(np.bincount(examples.rows.component, residual**2, examples.n_classes) / examples.count.clip(min=1))
    residual = (residual / (spread[examples.rows.component] + 1e-300)).clip(-4, 4)
    trees, tree = np.unique(examples.tree, return_inverse=True)
    some_units = units.take_trees(trees)
    rows = features.rows_alone(some_units, some_units.arm)
    return _Evidence(replace(examples, tree=tree), residual, rows, some_units.tree_size)


def _plain_sums(evidence: _Evidence, units: Units, mixed: bool) -> Context:
    """For each arm, the number of components, of those of each common class, and the sum of each covariate."""
    examples, rows, starts = evidence.examples, evidence.rows, np.cumsum(evidence.size) - evidence.size
    values = rows.own[:, rows.covariates]
    differs = (np.maximum.reduceat(values, starts) > np.minimum.reduceat(values, starts)).any(axis=0)
    totals = np.add.reduceat(values, starts)[:, differs]
    totals = (totals - totals.mean(axis=0)) / (totals.std(axis=0) + 1e-300)
    agreement = np.abs(np.bincount(examples.tree, evidence.residual) @ totals)
    columns = rows.covariates.start + np.sort(np.flatnonzero(differs)[np.argsort(-agreement)[:_COVARIATES]])
    common = np.argsort(-examples.count, kind="stable")[: min(_CLASSES, examples.n_classes - 1)]
    each = np.eye(1 + len(common) + len(columns))
    by_class = np.tile(each[0], (examples.n_classes, 1))
    by_class[common] += each[1 : 1 + len(common)]
    arms = np.eye(examples.n_arms)
    slopes = np.stack([np.kron(arm, each[1 + len(common) :]) for arm in arms])
    by_class = np.stack([np.kron(arm, by_class) for arm in arms], axis=1)
    low, high = (ends[:, columns][examples.count > 0] for ends in (examples.scaling.low, examples.scaling.high))
    low, high = low.min(axis=0), high.max(axis=0)
    bounds, averaged = np.stack([2 * low - high, 2 * high - low]), np.zeros(slopes.shape[2], bool)
    return Context(columns, bounds, slopes, by_class, averaged, np.ones(examples.n_classes, bool), mixed)


def _combined(context: Context, weights: FloatArray, averaged: BoolArray) -> Context:
    return replace(context, slopes=context.slopes @ weights, by_class=context.by_class @ weights, averaged=averaged)


def _over_arms(by_arm: Context) -> Context:
    arms, each = len(by_arm.slopes), len(by_arm.averaged) // len(by_arm.slopes)
    return _combined(by_arm, np.tile(np.eye(each), (arms, 1)), np.zeros(each, bool))


def _joined(*parts: Context) -> Context:
    names = "slopes", "by_class", "averaged"
    return replace(parts[0], **{name: np.concatenate([getattr(p, name) for p in parts], axis=-1) for name in names})


def _ridge(evidence: _Evidence, sums: FloatArray, fitted: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Slopes of the residuals on the sums, by trees and with the penalty of least leave-one-out error; and the fit."""
    _, first, tree = np.unique(evidence.examples.tree[fitted], return_index=True, return_inverse=True)
    count, x = np.bincount(tree), sums[fitted][first]
    y, root = np.bincount(tree, evidence.residual[fitted]) / count, count**0.25  # a tree's rows share much
    centre, level = (np.average(each, axis=0, weights=root**2) for each in (x, y))
    spread = np.where(x.std(axis=0) > 1e-9 * np.abs(centre), x.std(axis=0), np.inf)
    x, y = (x - centre) / spread * root[:, None], (y - level) * root
    energy, axes = np.linalg.eigh(x.T @ x)
    x, shrink = x @ axes, 1 / (energy.clip(min=0) + 10.0 ** np.arange(-1, 6)[:, None])
    slopes = shrink * (y @ x)
    best = (((y - slopes @ x.T) / (1 - shrink @ (x**2).T).clip(min=1e-6)) ** 2).sum(axis=1).argmin()
    chosen = axes @ slopes[best] / spread
    return chosen, level + (sums - centre) @ chosen


def _arms_matter(evidence: _Evidence, by_arm: Context, fold: IntArray) -> bool:
    errors = np.zeros((2, len(fold)))
    for at, sums in enumerate((evidence.sums(_over_arms(by_arm)), evidence.sums(by_arm))):
        for held in (fold == each for each in range(_FOLDS)):
            if not held.all():
                errors[at, held] = (evidence.residual - _ridge(evidence, sums, ~held)[1])[held] ** 2
    return bool(evidence.gain(errors, np.ones(len(fold), bool))[1] > _LIKELY)


def _learned(evidence: _Evidence, basis: Context, sums: FloatArray, fitted: BoolArray) -> Context:
    """The load whose total explains the residuals best, and the one whose mean does."""
    means = sums / evidence.size[evidence.examples.tree, None]
    weights = np.column_stack([_ridge(evidence, each, fitted)[0] for each in (sums, means)])
    return _combined(basis, weights, np.array([False, True]))


def _classes_that_gain(evidence: _Evidence, errors: FloatArray, judged: BoolArray) -> BoolArray:
    """(classes,) those that clearly gain; and if all together do, every one that does not clearly lose."""
    examples = evidence.examples
    classes = [judged & (examples.rows.component == code) for code in range(examples.n_classes)]
    gain, sureness = np.array([evidence.gain(errors, among) for among in (*classes, judged)]).T
    clear = (gain > _LEAST_GAIN) & (sureness > _SURE)
    return clear[:-1] | (clear[-1] & (sureness[:-1] > -_LIKELY))
