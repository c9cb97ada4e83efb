"""The log scale, for sizes that go by ratios, like times."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.data.scaling import small_size
from compcate.models.compositional.links.plain import Scale

_HEADROOM = 0.7  # a prediction may reach twice the largest outcome seen
_WIDEST = 1.5  # the variance of the logarithm, past which a log-normal's own is set by outcomes never seen
_FACTORS = (0.5, 3)  # a mean further than this from the typical value wants another scale
_BELOW_ALL = 0.05  # of a small size: the shift where hardly any outcome is smaller than that
_FEW = 0.01


@dataclass(frozen=True)
class Log(Scale):
    """rest = factor x exp(min(value, bound)) - shift, and never below 0."""

    shift: float  # the size below which ratios no longer matter
    bound: FloatArray  # (classes,) one wild exponent would outweigh all else
    factor: FloatArray  # (classes,) from the typical value to the mean

    name: ClassVar[str] = "log"

    @classmethod
    def learn(cls, examples: Examples, *, across_classes: bool = False) -> "Log":
        """A learner that works `across_classes` is bounded by the largest outcome of any, and others by each one's."""
        rest = examples.outcome.clip(min=0)
        shift = small_size(rest) * (
            1 if across_classes or np.quantile(rest, _FEW) < _BELOW_ALL * small_size(rest) else _BELOW_ALL
        )
        bound = np.full(examples.n_classes, np.log(shift + rest.max() * across_classes))
        np.maximum.at(bound, examples.rows.component, np.log(rest + shift))
        return cls(shift, bound + _HEADROOM, np.ones(examples.n_classes))

    def working(self, examples: Examples, guess: FloatArray) -> Examples:
        return replace(examples, outcome=np.log(examples.outcome.clip(min=0) + self.shift))

    def restore(
        self, rows: Rows, which: IntArray, pooled: FloatArray, value: FloatArray, variance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        component = rows.component[which]
        mean = np.maximum(self.factor[component] * np.exp(np.minimum(value, self.bound[component])), self.shift)
        return mean - self.shift, mean**2 * np.expm1(np.minimum(variance, _WIDEST))

    def aimed(self, component: IntArray, rest: FloatArray, held_out: FloatArray) -> "Log":
        """The factor of least Tweedie deviance, drawn towards 1 by one row's worth of weight."""
        typical, classes = held_out + self.shift, len(self.bound)
        weight = np.bincount(component, np.sqrt(typical), classes)
        prior = weight / np.bincount(component, minlength=classes).clip(min=1) + 1e-300
        measured = np.bincount(component, (rest + self.shift) / np.sqrt(typical), classes)
        return replace(self, factor=self.factor * ((measured + prior) / (weight + prior)).clip(*_FACTORS))
