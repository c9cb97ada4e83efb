"""A learner on the logarithm of outcomes that span powers of ten, like times."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Learner, Rows, Step

_HEADROOM = 0.7  # a prediction may reach twice the class's largest outcome


@dataclass(frozen=True)
class Logged:
    """outcome = factor * exp(inner) - shift."""

    inner: Learner
    shift: float
    ceiling: FloatArray  # (classes,) on the log scale, where one wild extrapolation would outweigh all else
    factor: FloatArray  # (classes,) from the median to the mean

    @classmethod
    def fit(cls, examples: Examples, fit_inner: Callable[[Examples], Learner]) -> "Logged":
        component, shift = examples.rows.component, examples.small_outcome
        log = np.log(examples.outcome + shift)
        ceiling = np.full(examples.n_classes, np.log(shift))
        np.maximum.at(ceiling, component, log + _HEADROOM)
        inner = fit_inner(replace(examples, outcome=log, multiplicative=False))
        plain = cls(inner, shift, ceiling, np.ones(len(ceiling)))
        median = examples.held_out(examples.predictions(plain)[0]) + shift
        # The factor of least Tweedie deviance, drawn towards 1 by one row's worth of weight.
        weight = np.bincount(component, np.sqrt(median), len(ceiling))
        prior = weight / np.bincount(component, minlength=len(ceiling)).clip(min=1) + 1e-300
        measured = np.bincount(component, np.exp(log) / np.sqrt(median), len(ceiling))
        return replace(plain, factor=((measured + prior) / (weight + prior)).clip(0.5, 3))

    def first_members(self, count: int) -> "Logged":
        return replace(self, inner=self.inner.first_members(count))

    def prepare(self, rows: Rows) -> Step:
        inner = self.inner.prepare(rows)

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            ceiling, factor = (
                torch.from_numpy(array[rows.component[which]])[:, None, None] for array in (self.ceiling, self.factor)
            )
            log, log_variance = inner(which, pooled)
            mean = (factor * log.minimum(ceiling).exp()).clamp(min=self.shift)
            return mean - self.shift, mean**2 * log_variance.clamp(max=1.5).expm1()

        return step
