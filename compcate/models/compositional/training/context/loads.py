"""The sums over a unit that are tried as its context, and the loads that are learned from them."""

from dataclasses import replace

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.context import Context
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.training.context.evidence import FOLDS, WILDEST, Evidence, residuals, spreads
from compcate.models.compositional.training.link_choice import LinkChoice, choose_links
from compcate.models.compositional.training.probe import ridge

_BACKFITS = 3
_PENALTIES = 10.0 ** np.arange(-1, 6)
_LOADS = 300  # the most sums that are tried, over all arms


def differs_within(values: FloatArray, size: IntArray) -> BoolArray:
    """(columns,) whether it is anything but a covariate of the whole unit."""
    starts = np.cumsum(size) - size
    return np.asarray((np.maximum.reduceat(values, starts) > np.minimum.reduceat(values, starts)).any(axis=0))


def sums_by_arm(evidence: Evidence) -> tuple[Context, BoolArray]:
    """For each arm: the number of components and of each common class, the sum of each covariate, and its sum in
    each of the commonest classes. The mask marks, among one arm's loads, all but those last."""
    examples, rows, starts = evidence.examples, evidence.rows, np.cumsum(evidence.size) - evidence.size
    values = rows.own[:, rows.covariates]
    differs = differs_within(values, evidence.size)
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


def summed_over_arms(by_arm: Context) -> Context:
    arms = by_arm.slopes.shape[1]
    each = len(by_arm.averaged) // arms
    return _combined(by_arm, np.tile(np.eye(each), (arms, 1)), np.zeros(each, bool))


def joined(*parts: Context) -> Context:
    names = "slopes", "by_class", "averaged"
    return replace(parts[0], **{name: np.concatenate([getattr(p, name) for p in parts], axis=-1) for name in names})


def _ridge(evidence: Evidence, sums: FloatArray, fitted: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Slopes of the residuals on the sums, by trees and with the penalty of least leave-one-out error; and the fit."""
    _, first, tree = np.unique(evidence.examples.tree[fitted], return_index=True, return_inverse=True)
    count, x = np.bincount(tree), sums[fitted][first]
    y, root = np.bincount(tree, evidence.residual[fitted]) / count, count**0.25  # a tree's rows share much
    centre, level = (np.average(each, axis=0, weights=root**2) for each in (x, y))
    spread = np.where(x.std(axis=0) > 1e-9 * np.abs(centre), x.std(axis=0), np.inf)
    x, y = (x - centre) / spread * root[:, None], (y - level) * root
    chosen = ridge(x.T, y[None], _PENALTIES)[0][0] / spread
    return chosen, level + (sums - centre) @ chosen


def gain_in_ridge(evidence: Evidence, fewer: Context, more: Context, fold: IntArray, mixed: bool) -> float:
    """By how many standard errors `more` sums predict better than `fewer`."""
    errors = np.zeros((2, len(fold)))
    # Where a run has one arm, the residuals lack what that arm shares with a confounder, so both get it back.
    arms = evidence.examples.rows.own[:, [] if mixed else evidence.examples.rows.arm_columns]
    for at, sums in enumerate(np.hstack([arms, evidence.sums(each)]) for each in (fewer, more)):
        for held in (fold == each for each in range(FOLDS)):
            if not held.all():
                errors[at, held] = (evidence.residual - _ridge(evidence, sums, ~held)[1])[held] ** 2
    return evidence.gain(errors, np.ones(len(fold), bool))[1]


def learned_loads(evidence: Evidence, basis: Context, sums: FloatArray, fitted: BoolArray) -> Context:
    """The load whose total explains the residuals best, and the one whose mean does."""
    means = sums / evidence.size[evidence.examples.tree, None]
    weights = np.column_stack([_ridge(evidence, each, fitted)[0] for each in (sums, means)])
    return _combined(basis, weights, np.array([False, True]))


def sharpened_load(
    evidence: Evidence, basis: Context, sums: FloatArray, features: Features, earlier: LinkChoice
) -> Context:
    """The load whose total explains most once outcomes may follow it along a curve, by backfitting."""
    examples, everywhere = evidence.examples, np.ones(len(sums), bool)
    weights, links = _ridge(evidence, sums, everywhere)[0], None
    for _ in range(_BACKFITS):
        load = sums @ weights
        rows = replace(examples.rows, own=np.column_stack([examples.rows.own, load]))
        scaling = Scaling.learn(rows, examples.pooled[:, : examples.scaling.pools], examples.n_classes)
        loaded = replace(examples, rows=rows, scaling=scaling)
        if links is None:
            links = choose_links(loaded, {}, features.classes, earlier.hopeless)
            without = residuals(examples, links)
            spread = spreads(examples, without)
        slope = np.cov(without / spread, load)[0, 1] / (load.var() + 1e-300)
        left = replace(evidence, residual=(residuals(loaded, links) / spread).clip(-WILDEST, WILDEST))
        weights = slope * weights + _ridge(left, sums, everywhere)[0]
    return _combined(basis, weights[:, None], np.array([False]))
