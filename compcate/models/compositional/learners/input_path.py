"""A straight path from a node's inputs to its outcome, around a learner that cannot extrapolate."""

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples, evenly
from compcate.models.compositional.data.rows import LEAF, Rows
from compcate.models.compositional.data.scaling import waves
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
        position = scaling.own_positions(rows)[:, np.flatnonzero(scaling.gain[code, scaling.own])[:_MOST_COVARIATES]]
        covariates = torch.cat([torch.ones(len(fed), 1), waves(position, 3).flatten(1)], 1).double()
        shared = torch.cat([torch.from_numpy(examples.pooled[fed][:, pools]), covariates], 1)
        design = (torch.from_numpy(coding[rows.arm])[:, :, None] * shared[:, None]).flatten(1)
        label = np.minimum(np.arange(shared.shape[1]), len(pools) + 1)
        group = (label + (label.max() + 1) * np.arange(arms)[:, None]).ravel()
        cost = np.tile(np.where(np.arange(label.max() + 1) < len(pools), _COST, 0), arms)
        target = torch.from_numpy(examples.outcome[fed])
        fit = evidence.select(design.T @ design, design.T @ target, float(target @ target), len(fed), group, cost)
        design = design[:, fit.columns]
        prior = torch.diag(torch.from_numpy(fit.precision[np.searchsorted(fit.groups, group[fit.columns])]))
        for member, weight in enumerate(torch.from_numpy(examples.weights[:, fed])):
            solution = np.zeros(len(group))
            weighted = design.T * weight
            solution[fit.columns] = torch.linalg.solve(weighted @ design + prior, weighted @ target).numpy()
            slopes[member, code][:, pools] = coding @ solution.reshape(arms, -1)[:, : len(pools)]
    return slopes


def along_path(slopes: FloatArray, rows: Rows, which: IntArray, pooled: Tensor) -> Tensor:
    """(n, members, draws) the part of the outcome that the path gives."""
    own = torch.from_numpy(slopes[:, rows.component[which], rows.arm[which]])
    return (pooled[..., : slopes.shape[-1]] * own.transpose(0, 1)[:, :, None]).sum(-1)


def off_path(slopes: FloatArray, examples: Examples) -> FloatArray:
    """(members, n) the part of each example's outcome that is left to learn."""
    pooled = examples.pooled[:, : slopes.shape[-1]]
    return examples.outcome - (slopes[:, examples.rows.component, examples.rows.arm] * pooled).sum(axis=-1)
