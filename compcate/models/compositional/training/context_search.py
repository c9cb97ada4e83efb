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
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.training.link_choice import LinkChoice, choose_links, linked, rough_means, working
from compcate.models.compositional.training.probe import quick_trees
from compcate.units import MIXED, Units

_ROWS, _QUICK_ROWS = 12_000, 6_000  # searched
_JUDGED_UNITS = 250
_FEWEST_UNITS = 30
_FOLDS = 3
_BACKFITS = 3
_WILDEST = 4  # standard deviations at which a residual is held
_LOADS = 300  # the most sums that are tried, over all arms
_KEPT_FOR_TREES = 40  # trees are not misled by a sum that they do not need
_KEPT, _LEAST_USE = 12, 0.02  # plain sums that are kept, each with this share of what all of them gain
_SURE, _LIKELY, _PLAUSIBLE = 3.5, 2.0, 1.5  # standard errors
_WILD = 0.98  # the quantile at which squared errors are held, so that one run does not decide
_LEAST_GAIN = 0.03  # of the squared error
_UNEXPLAINED = 0.01  # of its variance, for a covariate to count as a sum
_LARGEST = 0.2  # the share of trees that is held out to judge the reach to larger ones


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
        rows = self.examples.rows
        own = np.column_stack([rows.component, rows.own, self.examples.pooled])
        predicted, use = quick_trees(own if sums is None else np.hstack([own, sums]), self.residual, held)
        return (self.residual[held] - predicted) ** 2, use[own.shape[1] :]

    def gain(self, errors: FloatArray, among: BoolArray) -> tuple[float, float]:
        """Of errors (2, n) without and with, the share that is saved, and that in standard errors over units."""
        errors = errors.clip(max=np.quantile(errors[:, among], _WILD) if among.any() else 0)
        saved = np.bincount(
            np.unique(self.examples.unit[among], return_inverse=True)[1], -np.diff(errors, axis=0)[0, among]
        )
        noise = np.sqrt(len(saved) * saved.var()) + 1e-300 if len(saved) >= _FEWEST_UNITS / 3 else np.inf
        return float(saved.sum() / (errors[0, among].sum() + 1e-300)), float(saved.sum() / noise)


def find_context(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> Context | None:
    if len(units) < _FEWEST_UNITS or (units.tree_size > 1).sum() < _FEWEST_UNITS:
        return None
    evidence = _evidence(units, features, examples, links, rng)
    examples, mixed = evidence.examples, bool((units.tree_arm == MIXED).any())
    (by_arm, simple), fold = _sums_by_arm(evidence), rng.permutation(len(units))[examples.unit] % _FOLDS
    over_arms = _over_arms(by_arm)
    follows_arms = _gain_in_ridge(evidence, over_arms, _joined(over_arms, by_arm), fold, mixed) > _LIKELY
    basis = _joined(over_arms, by_arm) if follows_arms else over_arms
    # With one arm in each run, a component's own arm tells which of the sums by arm it sees.
    plain = basis.only(np.flatnonzero(np.tile(simple, 1 + examples.n_arms * (mixed and follows_arms))))
    plain_sums, basis_sums = evidence.sums(plain), evidence.sums(basis)

    def twins(held: BoolArray) -> tuple[FloatArray, FloatArray]:
        sums = np.hstack([plain_sums, evidence.sums(_learned(evidence, basis, basis_sums, ~held))])
        (without, _), (within, use) = evidence.boosted(None, held), evidence.boosted(sums, held)
        return np.stack([without, within]), use

    errors, judged, use = np.zeros((2, len(fold))), np.zeros(len(fold), bool), np.zeros(1)
    for held in (fold == each for each in range(_FOLDS)):
        if len(np.unique(examples.unit[judged])) < _JUDGED_UNITS and 0 < held.sum() < len(held):
            errors[:, held], gained = twins(held)
            judged, use = judged | held, use + gained
    used = _classes_that_gain(evidence, errors, judged, _PLAUSIBLE if links.rough.any() else _SURE)

    size = units.tree_size[examples.tree]
    largest = size > np.quantile(units.tree_size, 1 - _LARGEST)
    if used.any() and 0 < largest.sum() < len(size):
        errors[:, largest] = twins(largest)[0]
        used &= evidence.gain(errors, largest & used[examples.rows.component])[1] > -_LIKELY
    if not used.any():
        return None
    best = np.argsort(-use[: plain_sums.shape[1]], kind="stable")
    if links.rough[used].all():
        return replace(plain.only(np.sort(best[:_KEPT_FOR_TREES])), used=links.rough)
    kept = plain.only(np.sort(best[use[best] >= _LEAST_USE * use.sum()][:_KEPT]))
    learned = _learned(evidence, basis, basis_sums, np.ones(len(fold), bool))
    return replace(
        _joined(kept, _sharpened(evidence, basis, basis_sums, features), learned.only(np.array([1]))), used=used
    )


def interact_through_totals(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> bool:
    """Whether a part's effect depends on a covariate of the unit that is itself a sum over the parts.

    Such a column, like the workers that a line needs, leaves the context nothing to add while runs are whole. It is
    a sign of something shared all the same.
    """
    values = features.rows_alone(units, units.arm).own[:, examples.rows.covariates]
    whole = ~_differs_within(values, units.tree_size) & (np.ptp(values, axis=0) > 0)
    sums = np.column_stack(
        [np.ones(len(units.root)), units.tree_size, np.add.reduceat(values[:, ~whole], units.tree_start)]
    )
    if not whole.any() or len(units) < max(_FEWEST_UNITS, 3 * sums.shape[1]):
        return False
    given = values[units.root][:, whole]
    left = (given - sums @ np.linalg.lstsq(sums, given)[0]).var(axis=0) / given.var(axis=0)
    totals = examples.rows.covariates.start + np.flatnonzero(whole)[left < _UNEXPLAINED]
    if not len(totals):
        return False
    gain, own = examples.scaling.gain.copy(), examples.rows.own.copy()
    gain[:, totals], own[:, totals] = 0, 0
    blind = replace(examples, rows=replace(examples.rows, own=own), scaling=replace(examples.scaling, gain=gain))
    evidence = _evidence(units, features, blind, links, rng)
    hidden, held = evidence.rows.own[np.cumsum(evidence.size) - 1][:, totals], evidence.examples.unit % _FOLDS == 0
    errors = np.zeros((2, len(held)))
    errors[:, held] = [evidence.boosted(sums, held)[0] for sums in (None, hidden[evidence.examples.tree])]
    saved, sureness = evidence.gain(errors, held)
    return saved > _LEAST_GAIN and sureness > _LIKELY


def _differs_within(values: FloatArray, size: IntArray) -> BoolArray:
    """(columns,) whether it is anything but a covariate of the whole unit."""
    starts = np.cumsum(size) - size
    return np.asarray((np.maximum.reduceat(values, starts) > np.minimum.reduceat(values, starts)).any(axis=0))


def _evidence(
    units: Units, features: Features, examples: Examples, links: LinkChoice, rng: np.random.Generator
) -> _Evidence:
    chosen = rng.permutation(len(units)) < len(units) * (_ROWS if len(examples.weights) > 1 else _QUICK_ROWS) / len(
        examples.outcome
    )
    examples = examples.take(np.flatnonzero(chosen[examples.unit]))
    residual = _residuals(examples, links)
    residual = (residual / _spreads(examples, residual)).clip(-_WILDEST, _WILDEST)
    for link, some in linked(examples, links.best(), links.rough, across_classes=True):
        log = working(link, some).outcome  # trees will learn these classes from the start, so the twins do too
        residual[np.searchsorted(examples.source, some.source)] = (log - log.mean()) / (log.std() or 1)
    trees, tree = np.unique(examples.tree, return_inverse=True)
    some_units = units.take_trees(trees)
    rows = features.rows_alone(some_units, some_units.arm)
    return _Evidence(replace(examples, tree=tree), residual, rows, some_units.tree_size)


def _residuals(examples: Examples, links: LinkChoice) -> FloatArray:
    residual = np.zeros(len(examples.outcome))
    for link, some in linked(examples, links.best(), ~links.rough):
        residual[np.searchsorted(examples.source, some.source)] = rough_means(link, some)[1]
    return residual


def _spreads(examples: Examples, residual: FloatArray) -> FloatArray:
    """(n,) the size of the residuals in each row's class."""
    component = examples.rows.component
    return np.sqrt(np.bincount(component, residual**2)[component] / examples.count[component]) + 1e-300


def _sums_by_arm(evidence: _Evidence) -> tuple[Context, BoolArray]:
    """For each arm: the number of components and of each common class, the sum of each covariate, and its sum in
    each of the commonest classes. The mask marks, among one arm's loads, all but those last."""
    examples, rows, starts = evidence.examples, evidence.rows, np.cumsum(evidence.size) - evidence.size
    values = rows.own[:, rows.covariates]
    differs = _differs_within(values, evidence.size)
    totals = np.add.reduceat(values, starts)[:, differs]
    totals = (totals - totals.mean(axis=0)) / (totals.std(axis=0) + 1e-300)
    agreement = np.abs(np.bincount(examples.tree, evidence.residual) @ totals)
    room, ranked = _LOADS // examples.n_arms, np.argsort(-examples.count, kind="stable")[: examples.n_classes - 1]
    columns = rows.covariates.start + np.sort(np.flatnonzero(differs)[np.argsort(-agreement)[: room // 3]])
    common, commonest = ranked[: room // 4], ranked[: room // 3 // max(len(columns), 1)]
    kind = np.zeros(examples.n_classes, np.int64)
    kind[commonest] = 1 + np.arange(len(commonest))
    each, first = np.eye(1 + len(common) + (1 + len(commonest)) * len(columns)), 1 + len(common)
    by_class, slopes = (
        np.tile(each[0], (examples.n_classes, 1)),
        each[first:].reshape(1 + len(commonest), len(columns), len(each)).copy(),
    )
    by_class[common] += each[1:first]
    slopes[1:] += slopes[0]
    slopes, by_class = (
        np.stack([np.kron(arm, part) for arm in np.eye(examples.n_arms)], 1) for part in (slopes, by_class)
    )
    low, high = (ends[:, columns][examples.count > 0] for ends in (examples.scaling.low, examples.scaling.high))
    low, high = low.min(axis=0), high.max(axis=0)
    bounds, averaged = np.stack([2 * low - high, 2 * high - low]), np.zeros(slopes.shape[-1], bool)
    context = Context(columns, bounds, kind, slopes, by_class, averaged, np.ones(examples.n_classes, bool))
    return context, np.arange(len(each)) < first + len(columns)


def _combined(context: Context, weights: FloatArray, averaged: BoolArray) -> Context:
    return replace(context, slopes=context.slopes @ weights, by_class=context.by_class @ weights, averaged=averaged)


def _over_arms(by_arm: Context) -> Context:
    arms = by_arm.slopes.shape[1]
    each = len(by_arm.averaged) // arms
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


def _gain_in_ridge(evidence: _Evidence, fewer: Context, more: Context, fold: IntArray, mixed: bool) -> float:
    """By how many standard errors `more` sums predict better than `fewer`."""
    errors = np.zeros((2, len(fold)))
    # Where a run has one arm, the residuals lack what that arm shares with a confounder, so both get it back.
    arms = evidence.examples.rows.own[:, [] if mixed else evidence.examples.rows.arm_columns]
    for at, sums in enumerate(np.hstack([arms, evidence.sums(each)]) for each in (fewer, more)):
        for held in (fold == each for each in range(_FOLDS)):
            if not held.all():
                errors[at, held] = (evidence.residual - _ridge(evidence, sums, ~held)[1])[held] ** 2
    return evidence.gain(errors, np.ones(len(fold), bool))[1]


def _learned(evidence: _Evidence, basis: Context, sums: FloatArray, fitted: BoolArray) -> Context:
    """The load whose total explains the residuals best, and the one whose mean does."""
    means = sums / evidence.size[evidence.examples.tree, None]
    weights = np.column_stack([_ridge(evidence, each, fitted)[0] for each in (sums, means)])
    return _combined(basis, weights, np.array([False, True]))


def _sharpened(evidence: _Evidence, basis: Context, sums: FloatArray, features: Features) -> Context:
    """The load whose total explains most once outcomes may follow it along a curve, by backfitting."""
    examples, everywhere = evidence.examples, np.ones(len(sums), bool)
    weights, links = _ridge(evidence, sums, everywhere)[0], None
    for _ in range(_BACKFITS):
        load = sums @ weights
        rows = replace(examples.rows, own=np.column_stack([examples.rows.own, load]))
        scaling = Scaling.learn(rows, examples.pooled[:, : examples.scaling.pools], examples.n_classes)
        loaded = replace(examples, rows=rows, scaling=scaling)
        if links is None:
            links = choose_links(loaded, {}, features.classes)
            without = _residuals(examples, links)
            spread = _spreads(examples, without)
        slope = np.cov(without / spread, load)[0, 1] / (load.var() + 1e-300)
        left = replace(evidence, residual=(_residuals(loaded, links) / spread).clip(-_WILDEST, _WILDEST))
        weights = slope * weights + _ridge(left, sums, everywhere)[0]
    return _combined(basis, weights[:, None], np.array([False]))


def _classes_that_gain(evidence: _Evidence, errors: FloatArray, judged: BoolArray, needed: float) -> BoolArray:
    """(classes,) those that clearly gain; and if all together do, every one that gains at all."""
    examples = evidence.examples
    classes = [judged & (examples.rows.component == code) for code in range(examples.n_classes)]
    gain, sureness = np.array([evidence.gain(errors, among) for among in (*classes, judged)]).T
    enough = gain > _LEAST_GAIN
    return (enough & (sureness > _SURE))[:-1] | (enough[-1] & (sureness[-1] > needed) & (sureness[:-1] > 0))
