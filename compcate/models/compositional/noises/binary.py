"""Outcomes that are 0 or 1."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from compcate.arrays import FloatArray
from compcate.models.compositional.noises.continuous import Luck, Noise


@dataclass(frozen=True)
class Binary(Noise):
    name: ClassVar[str] = "0 or 1"
    highest: ClassVar[float] = 1.0

    def moments(self, mean: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
        risk = mean.clip(0, 1)
        return risk, risk * (1 - risk)

    def draw(self, mean: FloatArray, variance: FloatArray, normal: FloatArray) -> FloatArray:
        return (ndtr(-normal) < mean).astype(float)

    def carried(self, luck: Luck, mean: FloatArray, spread: FloatArray, never_negative: bool) -> FloatArray:
        """The chance of a 1, if outcomes are 1 where a uniform draw is below the risk and the run keeps its draw."""
        was = luck.mean.clip(1e-12, 1 - 1e-12)
        return np.where(luck.measured > 0.5, mean / was, (mean - was) / (1 - was)).clip(0, 1)
