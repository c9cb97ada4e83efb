"""A straight path from a node's inputs to its outcome, around a learner that cannot extrapolate."""

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples, evenly
from compcate.models.compositional.data.rows import LEAF, Rows
from compcate.models.compositional.data.scaling import angles, waves
from compcate.models.compositional.learners import evidence

_COST = 4.0  # nats of evidence that a slope must bring
_MOST_COVARIATES = 40
_MOST_ROWS = 4_000


def fit_path(examples: Examples) -> FloatArray:
    """(members, classes, arms, pools) slopes, by least squares beside the covariates.

    Only slopes with clear evidence are kept, because an error here compounds with depth.
    """
    scaling, arms = examples.scaling, examples.n_arms
    slopes = np.zeros((len(examples.weights), examples.n_classes, arms, scaling.pools))
    coding = np.column_stack([np.ones(arms), np.eye(arms)[:, 1:] - 1 / arms])  # what arms share, and how each differs
    for code, own in enumerate(examples.by_class):
        fed = evenly(own[examples.rows.own[own, LEAF] == 0], _MOST_ROWS)
        pools = np.flatnonzero(scaling.gain[code, scaling.pooled])
        if len(fed) < 4 or not len(pools):
            continue
        rows = examples.rows.take(fed)
        position = scaling.own_positions(rows)[np.flatnonzero(scaling.gain[code, scaling.own])[:_MOST_COVARIATES]]
        curves = waves(angles(position)[:, None], np.arange(1, 4)[:, None]).reshape(-1, len(fed))
        shared = np.vstack([examples.pooled[fed][:, pools].T, np.ones(len(fed)), curves])
        design = (coding[rows.arm].T[:, None] * shared).reshape(-1, len(fed))
        label = np.minimum(np.arange(len(shared)), len(pools) + 1)
        group = (label + (label.max() + 1) * np.arange(arms)[:, None]).ravel()
        cost = np.tile(np.where(np.arange(label.max() + 1) < len(pools), _COST, 0), arms)
        target = examples.outcome[fed]
        fit = evidence.select(*evidence.weighed(design, target, np.ones(len(fed))), len(fed), group, cost)
        design, prior = design[fit.columns], np.diag(fit.precision[np.searchsorted(fit.groups, group[fit.columns])])
        for member, weight in enumerate(examples.weights[:, fed]):
            solution, (gram, moment, _) = np.zeros(len(group)), evidence.weighed(design, target, weight)
            solution[fit.columns] = np.linalg.solve(gram + prior, moment)
            slopes[member, code][:, pools] = coding @ solution.reshape(arms, -1)[:, : len(pools)]
    return slopes


def along_path(slopes: FloatArray, rows: Rows, which: IntArray, pooled: FloatArray) -> FloatArray:
    """(members, draws, n) the part of the outcome that the path gives."""
    own = slopes[:, rows.component[which], rows.arm[which]].transpose(2, 0, 1).copy()
    return np.einsum("pmdn,pmn->mdn", pooled[: len(own)], own)


def off_path(slopes: FloatArray, examples: Examples) -> FloatArray:
    """(members, n) the part of each example's outcome that is left to learn."""
    pooled, cell = (
        examples.inputs[: slopes.shape[-1], 0, 0],
        examples.rows.component * examples.n_arms + examples.rows.arm,
    )
    by_cell = slopes.reshape(len(slopes), -1, len(pooled))
    rest = np.tile(examples.outcome, (len(slopes), 1))
    for pool in np.flatnonzero(by_cell.any(axis=(0, 1))):
        rest -= by_cell[..., pool].take(cell, axis=1) * pooled[pool]
    return rest
