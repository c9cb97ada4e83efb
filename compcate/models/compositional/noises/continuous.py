"""Noise that is about normal, and with it the interface of every noise."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from compcate.arrays import FloatArray


@dataclass(frozen=True)
class Luck:
    """What was measured, beside the mean and the standard deviation that each member expected from the same inputs."""

    measured: FloatArray
    mean: FloatArray
    spread: FloatArray

    def carried(self, mean: FloatArray, spread: FloatArray, never_negative: bool) -> FloatArray:
        """The outcome that is as many standard deviations from this mean as the measured one was from its own.

        Where outcomes cannot be negative, a shortfall is carried on the logarithm: mean * (measured / its mean) ^ k,
        with k the ratio of the relative spreads. That agrees to first order, and stays above 0.
        """
        stretch = np.where((self.spread > 0) & (spread > 0), spread / np.maximum(self.spread, 1e-300), 1.0)
        shifted = mean + stretch * (self.measured - self.mean)
        if not never_negative:
            return shifted
        share = np.clip(self.measured / np.maximum(self.mean, 1e-300), 0, 1)
        shrunk = mean * share ** (stretch * np.maximum(self.mean, 0) / np.maximum(mean, 1e-150))
        return np.where(self.measured < self.mean, shrunk, shifted).clip(min=0)


@dataclass(frozen=True)
class Noise:
    """How one class's outcome in a single run lies around its mean."""

    name: ClassVar[str] = "continuous"
    highest: ClassVar[float] = np.inf

    def moments(self, mean: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The nearest mean and variance that such outcomes can have."""
        return mean, variance

    def draw(self, mean: FloatArray, variance: FloatArray, normal: FloatArray) -> FloatArray:
        """Outcomes that rise with the standard `normal` draws (members, draws, rows), so that arms can share them."""
        return mean + np.sqrt(variance) * normal

    def carried(self, luck: Luck, mean: FloatArray, spread: FloatArray, never_negative: bool) -> FloatArray:
        """What a run with this luck gives where the mean and the spread are these."""
        return luck.carried(mean, spread, never_negative)
