"""A measured run played again on other trees or under other arms, with each component's own residual."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.fitted import Fitted
from compcate.models.compositional.inference.propagation import propagate, unmodelled
from compcate.models.compositional.threads import one_thread
from compcate.units import Units

_DRAWS = 16  # for components that have no residual


@dataclass(frozen=True)
class Luck:
    """What was measured, beside the mean and the standard deviation that each member expected from the same inputs."""

    measured: FloatArray
    mean: FloatArray
    spread: FloatArray

    @classmethod
    def of(cls, fitted: Fitted, units: Units, arm: IntArray, outcome: FloatArray) -> "Luck":
        """Each (rows, members). An input that was not measured counts at its expected outcome."""
        measured = torch.tensor(outcome)[:, None, None]

        def as_measured(which: IntArray, mean: Tensor, variance: Tensor) -> Tensor:
            return torch.where(measured[which].isnan(), mean, measured[which])

        with one_thread():
            step = fitted.stack.prepare(fitted.features.rows(units, arm))
            mean, variance = propagate(step, fitted.levels(units), fitted.members, 1, as_measured, fitted.lowest)
        return cls(np.broadcast_to(outcome[:, None], mean.shape), mean.numpy(), variance.sqrt().numpy())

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


def replay(fitted: Fitted, units: Units, arm: IntArray, luck: Luck, same: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each row's outcome and the variance that is left, both (rows, members).

    `same` (rows,) is each component's row in `luck`, or -1. One that has no measured row there is as noisy as ever.
    """
    lucky = (same >= 0) & ~np.isnan(luck.measured[same, 0])
    fitted = replace(fitted, draws=1 if lucky.all() or not fitted.features.hierarchical else max(fitted.draws, _DRAWS))
    rows, levels = fitted.features.rows(units, arm), fitted.levels(units)
    with one_thread():
        expected = fitted.stack.prepare(rows)

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            mean, variance = (each.numpy() for each in expected(which, pooled))
            own = Luck(*(values[same[which], :, None] for values in (luck.measured, luck.mean, luck.spread)))
            kept, mean = lucky[which, None, None], mean.clip(min=fitted.lowest)
            mean = np.where(kept, own.carried(mean, np.sqrt(variance), fitted.lowest >= 0), mean)
            return torch.from_numpy(mean), torch.from_numpy(variance * ~kept)

        realise = fitted.realiser(units.node_id)
        mean, variance = propagate(step, levels, fitted.members, fitted.draws, realise, fitted.lowest)
    missing = unmodelled(~fitted.modelled(rows.component, arm), levels)[:, None]
    return np.where(missing, np.nan, mean.numpy()), variance.numpy()
