"""Outcomes that are counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from compcate.arrays import FloatArray
from compcate.models.compositional.noises.continuous import Noise

_CLEAR_OF_ZERO = 2.5  # standard deviations, from which a rounded normal serves
_MOST = 24  # the largest mean at which counts are enumerated, up to four times it
_DITHER = 7919  # a draw's far decimals give a second uniform draw


@dataclass(frozen=True)
class Count(Noise):
    name: ClassVar[str] = "count"

    def moments(self, mean: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
        return mean.clip(min=0), variance

    def draw(self, mean: FloatArray, variance: FloatArray, normal: FloatArray) -> FloatArray:
        spread, dither = np.sqrt(variance), normal * _DITHER
        # Rounded up as often as its fraction says, which keeps the mean.
        drawn = np.floor(mean + spread * normal + (dither - np.floor(dither)))
        mean, variance, small = np.broadcast_arrays(
            mean, variance, (mean < _CLEAR_OF_ZERO * spread) & (mean < _MOST), normal
        )[:3]
        if small.any():
            drawn[small] = _quantile(mean[small], variance[small], ndtr(normal[small]))
        return np.maximum(drawn, 0)


def _quantile(mean: FloatArray, variance: FloatArray, chance: FloatArray) -> FloatArray:
    """Of the negative binomial, or where the variance is below the mean the binomial, with these moments.

    Both follow Panjer's recursion  p(k) = p(k - 1) (a + b / k),  with a = 1 - mean / variance, a + b = mean (1 - a).
    """
    mean = mean.clip(min=1e-12)
    trials = np.maximum((mean**2 / np.maximum(mean - variance, 1e-9 * mean)).round(), np.floor(mean) + 1)
    dispersion = np.where(variance < mean, 1 - mean / trials, (variance / mean).clip(max=_MOST))
    dispersion = np.where(np.abs(dispersion - 1) < 1e-6, 1 + 1e-6, dispersion)
    a, first = 1 - 1 / dispersion, mean / dispersion
    mass = dispersion ** (-first / a)
    count, left, active = np.zeros_like(mean), chance - mass, np.arange(len(mean))
    for k in range(1, 4 * _MOST):
        going = ((left > 0) & (mass > 0)).nonzero()[0]
        active, left, mass, a, first = active[going], left[going], mass[going], a[going], first[going]
        if not len(active):
            break
        count[active] = k
        mass = mass * (a + (first - a) / k)
        left = left - mass
    return count
