"""A straight path from a node's inputs to its outcome, around a learner that cannot extrapolate."""

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import ARM, LEAF, POOLS, Rows
from compcate.models.compositional.data.scaling import OWN, POOLED
from compcate.models.compositional.learners import evidence
from compcate.models.compositional.learners.spline.basis import waves

_COST = 4.0


def fit_path(examples: Examples) -> FloatArray:
    """(members, classes, arms, POOLS) slopes, by least squares beside the covariates.

    Only slopes with clear evidence are kept, because an error here compounds with depth.
    """
    slopes = np.zeros((len(examples.weights), examples.n_classes, 2, POOLS))
    for code, own in enumerate(examples.by_class):
        fed = own[examples.rows.own[own, LEAF] == 0]
        pools = np.flatnonzero(examples.scaling.gain[code, POOLED])
        if len(fed) < 4 or not len(pools):
            continue
        rows = examples.rows.take(fed)
        position = examples.scaling.own_positions(rows)[:, torch.from_numpy(examples.scaling.gain[code, OWN] > 0)]
        covariates = torch.cat([torch.ones(len(fed), 1), waves(position, 3).flatten(1)], 1).double()
        shared = torch.cat([torch.from_numpy(examples.pooled[fed][:, pools]), covariates], 1)
        design = torch.cat([shared, shared * torch.from_numpy(rows.own[:, [ARM]] - 0.5)], 1)
        label = np.minimum(np.arange(shared.shape[1]), len(pools) + 1)
        group = np.concatenate([label, label + label.max() + 1])
        cost = np.tile(np.where(np.arange(label.max() + 1) < len(pools), _COST, 0), 2)
        target = torch.from_numpy(examples.outcome[fed])
        fit = evidence.select(design.T @ design, design.T @ target, float(target @ target), len(fed), group, cost)
        design = design[:, fit.columns]
        prior = torch.diag(torch.from_numpy(fit.precision[np.searchsorted(fit.groups, group[fit.columns])]))
        for member, weight in enumerate(torch.from_numpy(examples.weights[:, fed])):
            solution = np.zeros(len(group))
            weighted = design.T * weight
            solution[fit.columns] = torch.linalg.solve(weighted @ design + prior, weighted @ target).numpy()
            common, contrast = solution.reshape(2, -1)[:, : len(pools)]
            slopes[member, code][:, pools] = common - contrast / 2, common + contrast / 2
    return slopes


def along_path(slopes: FloatArray, rows: Rows, which: IntArray, pooled: Tensor) -> Tensor:
    """(n, members, draws) the part of the outcome that the path gives."""
    own = torch.from_numpy(slopes[:, rows.component[which], rows.own[which, ARM].astype(np.int64)])
    return (pooled * own.transpose(0, 1)[:, :, None]).sum(-1)


def off_path(slopes: FloatArray, examples: Examples) -> FloatArray:
    """(members, n) the part of each example's outcome that is left to learn."""
    return examples.outcome - (slopes[:, examples.rows.component, examples.rows.arm] * examples.pooled).sum(axis=-1)
