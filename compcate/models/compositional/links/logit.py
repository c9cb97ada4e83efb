"""The logit scale, for risks and shares."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.links.plain import Scale

_RAREST = 0.01  # of guessed risks, so that one surprise cannot be more than 100 on this scale


@dataclass(frozen=True)
class Logit(Scale):
    """rest = 1 / (1 + exp(-value))."""

    name: ClassVar[str] = "logit"

    def working(self, examples: Examples, guess: FloatArray) -> Examples:
        """Outcomes of 0 and 1 have no logit, so the target is a Newton step:  logit(p) + (y - p) / (p (1 - p))."""
        risk = guess.clip(_RAREST, 1 - _RAREST)
        return replace(examples, outcome=logit(risk) + (examples.outcome - risk) / (risk * (1 - risk)))

    def restore(
        self, rows: Rows, which: IntArray, pooled: FloatArray, value: FloatArray, variance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        risk = expit(value)
        slope = risk * (1 - risk)
        return risk, slope * np.minimum(slope * variance, 1)
