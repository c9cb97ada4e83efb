"""Bayesian linear regression that keeps only the groups of columns that earn their place."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from compcate.arrays import FloatArray, IntArray

_ITERATIONS = 60


@dataclass(frozen=True)
class Posterior:
    groups: IntArray  # those kept
    columns: IntArray  # their columns
    precision: FloatArray  # (groups kept,) of the prior, relative to the noise's
    mean: Tensor  # (columns,)
    covariance: Tensor  # (columns, columns) relative to the noise's variance
    noise: float


def select(
    gram: Tensor, moment: Tensor, total: float, n: int, group: IntArray, cost: FloatArray, start: ArrayLike = ()
) -> Posterior:
    """Maximise the evidence over a prior precision per group, and drop each group that adds less than its `cost`.

    `gram`, `moment` and `total` are X'X, X'y and y'y. `group` (columns,) rises from 0; `cost` (groups,) is in nats.
    `start` gives the first groups' precisions from an earlier fit.
    Precisions follow MacKay's updates. A group's worth is the Savage-Dickey ratio,
    (m' S^-1 m + log det(S * prior precision)) / 2, for its posterior mean m and covariance S.
    """
    energy = np.bincount(group, gram.diagonal().numpy()) + 1e-300
    precision = energy / max(n, 30) * 3
    precision[: np.size(start)] = start
    columns = np.arange(len(group))
    for iteration in range(_ITERATIONS):
        kept, label, size = np.unique(group[columns], return_inverse=True, return_counts=True)
        prior = precision[kept][label]
        covariance = torch.cholesky_inverse(torch.linalg.cholesky(gram + torch.diag(torch.from_numpy(prior))))
        mean = covariance @ moment
        determined = np.bincount(label, 1 - prior * covariance.diagonal().numpy()).clip(min=1e-9)
        misfit = max(total - float(2 * mean @ moment - mean @ gram @ mean), 1e-12 * total, 1e-300)
        noise = misfit / max(n - determined.sum(), 1)
        posterior = Posterior(kept, columns, precision[kept], mean, covariance, noise)
        wanted = noise * determined / (np.bincount(label, mean.numpy() ** 2) + 1e-300)
        wanted = wanted.clip(1e-10 * energy[kept], 1e4 * energy[kept])
        settled = np.abs(np.log(wanted / precision[kept])).max() < 0.3
        precision[kept] = wanted
        if iteration < 3:
            continue
        shortfall = np.where(cost[kept] > 0, cost[kept] - _worth(posterior, label, size), -1)
        weak = np.flatnonzero(shortfall > 0)
        if not len(weak) and (settled or iteration > 8):
            break
        # Near-copies each look useless beside the other, so only a part of the weak groups goes at a time.
        idle = weak[determined[weak] < 0.05]
        weakest = weak[np.lexsort((determined[weak], -shortfall[weak].round(1)))][: (len(weak) + 3) // 4]
        stay = np.flatnonzero(~np.isin(label, np.concatenate([idle, weakest])))
        columns, gram, moment = columns[stay], gram[stay][:, stay], moment[stay]
    return posterior


def _worth(posterior: Posterior, label: IntArray, size: IntArray) -> FloatArray:
    """(groups,) the log evidence that each group adds to the others."""
    offset = np.arange(size.max())
    real = offset < size[:, None]
    index = np.where(real, (np.cumsum(size) - size)[:, None] + offset, 0)
    blocks = posterior.covariance.numpy()[index[:, :, None], index[:, None]] * posterior.precision[:, None, None]
    blocks = np.where(real[:, :, None] & real[:, None], blocks, np.eye(len(offset)))
    mean = (posterior.mean.numpy()[index] * real * np.sqrt(posterior.precision / posterior.noise)[:, None])[..., None]
    return ((mean * np.linalg.solve(blocks, mean)).sum(axis=(1, 2)) + np.linalg.slogdet(blocks)[1]) / 2
