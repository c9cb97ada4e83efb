"""Outcomes that are counts."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from compcate.models.compositional.noises.continuous import Noise

_CLEAR_OF_ZERO = 2.5  # standard deviations, from which a rounded normal serves
_MOST = 24  # the largest mean at which counts are enumerated, up to four times it
_DITHER = 7919  # a draw's far decimals give a second uniform draw


@dataclass(frozen=True)
class Count(Noise):
    name: ClassVar[str] = "count"

    def moments(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        return mean.clamp(min=0), variance

    def draw(self, mean: Tensor, variance: Tensor, normal: Tensor) -> Tensor:
        mean, variance = mean.expand_as(normal), variance.expand_as(normal)
        # Rounded up as often as its fraction says, which keeps the mean.
        drawn = (mean + variance.sqrt() * normal + (normal * _DITHER).remainder(1)).floor()
        small = (mean < _CLEAR_OF_ZERO * variance.sqrt()) & (mean < _MOST)
        if small.any():
            drawn[small] = _quantile(mean[small], variance[small], torch.special.ndtr(normal[small]))
        return drawn.clamp(min=0)


def _quantile(mean: Tensor, variance: Tensor, chance: Tensor) -> Tensor:
    """Of the negative binomial, or where the variance is below the mean the binomial, with these moments.

    Both follow Panjer's recursion  p(k) = p(k - 1) (a + b / k),  with a = 1 - mean / variance, a + b = mean (1 - a).
    """
    mean = mean.clamp(min=1e-12)
    trials = (mean**2 / (mean - variance).clamp(min=1e-9 * mean)).round().maximum(mean.floor() + 1)
    dispersion = torch.where(variance < mean, 1 - mean / trials, (variance / mean).clamp(max=_MOST))
    dispersion = torch.where((dispersion - 1).abs() < 1e-6, 1 + 1e-6, dispersion)
    a, first = 1 - 1 / dispersion, mean / dispersion
    mass = dispersion ** (-first / a)
    count, left, active = torch.zeros_like(mean), chance - mass, torch.arange(len(mean))
    for k in range(1, 4 * _MOST):
        going = (left > 0) & (mass > 0)
        active, left, mass, a, first = (each[going] for each in (active, left, mass, a, first))
        if not len(active):
            break
        count[active] = k
        mass = mass * (a + (first - a) / k)
        left = left - mass
    return count
