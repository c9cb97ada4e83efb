"""Noise that is skewed, or now and then large, as with time-outs: drawn from the residuals' own quantiles."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from compcate.arrays import FloatArray
from compcate.models.compositional.noises.continuous import Noise

_QUANTILES = 128


@dataclass(frozen=True)
class Skewed(Noise):
    quantiles: FloatArray  # the means of equal slices of the sorted residuals, with mean 0 and variance 1

    name: ClassVar[str] = "skewed"

    @classmethod
    def learn(cls, residual: FloatArray) -> "Skewed":
        """From at least a few dozen residuals, each in its own standard deviations."""
        means = np.array([part.mean() for part in np.array_split(np.sort(residual), min(_QUANTILES, len(residual)))])
        return cls((means - means.mean()) / (means.std() or 1))

    def draw(self, mean: FloatArray, variance: FloatArray, normal: FloatArray) -> FloatArray:
        size = len(self.quantiles)
        drawn = self.quantiles.take((ndtr(normal) * size).astype(np.int64), mode="clip")
        # Centred, so that a sum passes on its exact mean, as it does under antithetic normal draws.
        return mean + np.sqrt(variance) * (drawn - drawn.mean(axis=1, keepdims=True))
