"""Bayesian linear regression that keeps only the groups of columns that earn their place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dposv, dpotrf, dtrtri

from compcate.arrays import FloatArray, IntArray, within

_ITERATIONS = 60


@dataclass(frozen=True)
class Posterior:
    groups: IntArray  # those kept
    columns: IntArray  # their columns
    precision: FloatArray  # (groups kept,) of the prior, relative to the noise's
    mean: FloatArray  # (columns,)
    covariance: FloatArray  # (columns, columns) relative to the noise's variance
    noise: float


def weighed(design: FloatArray, outcome: FloatArray, weight: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """X'WX, X'Wy and y'Wy, for a `design` (columns, rows)."""
    root = np.sqrt(weight)
    x, y = design * root, outcome * root
    return x @ x.T, x @ y, float(y @ y)


def inverse(gram: FloatArray, prior: FloatArray) -> FloatArray:
    """Of X'X with these precisions added to its diagonal."""
    if not len(prior):
        return gram
    precision = gram.copy()
    precision.flat[:: len(prior) + 1] += prior
    root, failed = dpotrf(precision.T, overwrite_a=True)
    if failed:  # rounding made it indefinite
        return np.linalg.pinv(gram + np.diag(prior), hermitian=True)
    root = dtrtri(root, overwrite_c=True)[0]
    return root @ root.T


def select(
    gram: FloatArray, moment: FloatArray, total: float, n: int, group: IntArray, cost: FloatArray, start: ArrayLike = ()
) -> Posterior:
    """Maximise the evidence over a prior precision per group, and drop each group that adds less than its `cost`.

    `gram`, `moment` and `total` are X'X, X'y and y'y. `group` (columns,) rises from 0; `cost` (groups,) is in nats.
    `start` gives the first groups' precisions from an earlier fit.
    Precisions follow MacKay's updates. A group's worth is the Savage-Dickey ratio,
    (m' S^-1 m + log det(S * prior precision)) / 2, for its posterior mean m and covariance S.
    """
    energy = np.bincount(group, gram.diagonal()) + 1e-300
    precision = energy / max(n, 30) * 3
    precision[: np.size(start)] = start
    columns, kept, label, size = np.arange(len(group)), np.arange(len(energy)), group, np.bincount(group)
    for iteration in range(_ITERATIONS):
        prior = precision[label]
        covariance = inverse(gram, prior)
        mean = covariance @ moment
        determined = np.maximum(np.bincount(label, 1 - prior * covariance.diagonal()), 1e-9)
        misfit = max(total - float(mean @ (2 * moment - gram @ mean)), 1e-12 * total, 1e-300)
        noise = misfit / max(n - determined.sum(), 1)
        posterior = Posterior(kept, columns, precision, mean, covariance, noise)
        precision = within(noise * determined / (np.bincount(label, mean**2) + 1e-300), 1e-10 * energy, 1e4 * energy)
        if iteration < 3:
            continue
        shortfall = np.where(cost > 0, cost - _worth(posterior, size), -1)
        weak = (shortfall > 0).nonzero()[0]
        if not len(weak):
            if iteration > 8 or np.abs(np.log(precision / posterior.precision)).max() < 0.3:
                break
            continue
        # Near-copies each look useless beside the other, so only a part of the weak groups goes at a time.
        stays = (shortfall <= 0) | (determined >= 0.05)
        stays[weak[np.lexsort((determined[weak], -shortfall[weak].round(1)))][: (len(weak) + 3) // 4]] = False
        stay = stays[label].nonzero()[0]
        columns, gram, moment = columns[stay], gram.take(stay, axis=0).take(stay, axis=1), moment[stay]
        kept, size, energy, cost, precision = kept[stays], size[stays], energy[stays], cost[stays], precision[stays]
        label = np.arange(len(kept)).repeat(size)
    return posterior


def _worth(posterior: Posterior, size: IntArray) -> FloatArray:
    """(groups,) the log evidence that each group adds to the others."""
    first, mean, covariance = size.cumsum() - size, posterior.mean, posterior.covariance
    variance = np.maximum(covariance.diagonal()[first], 1e-300)
    fit, volume = mean[first] ** 2 / variance, np.log(variance)  # which is all there is to a single column
    for at in (size > 1).nonzero()[0].tolist():
        own = slice(first[at], first[at] + size[at])
        root, solved, failed = dposv(covariance[own, own], mean[own])
        fit[at], volume[at] = (0, 0) if failed else (mean[own] @ solved, 2 * np.log(root.diagonal()).sum())
    return (fit / posterior.noise + volume + size * np.log(posterior.precision)) / 2
