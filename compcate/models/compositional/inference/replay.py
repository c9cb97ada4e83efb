"""A measured run played again on other trees or under other arms, with each component's own residual."""

from dataclasses import replace

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.inference.fitted import Fitted
from compcate.models.compositional.inference.propagation import unmodelled
from compcate.models.compositional.noises.continuous import Luck
from compcate.units import Units

_DRAWS = 16  # for components that have no residual


def luck_of(fitted: Fitted, units: Units, arm: IntArray, outcome: FloatArray) -> Luck:
    """Each (rows, members). An input that was not measured counts at its expected outcome."""
    rows = fitted.features.rows(units, arm)

    def as_measured(which: IntArray, mean: FloatArray, variance: FloatArray) -> FloatArray:
        return np.where(np.isnan(outcome[which]), mean, outcome[which])

    found = replace(fitted, draws=1).propagate(fitted.prepare(rows), fitted.levels(units), rows.role, as_measured)
    return Luck(np.broadcast_to(outcome[:, None], found.mean.shape), found.mean, np.sqrt(found.variance))


def replay(fitted: Fitted, units: Units, arm: IntArray, luck: Luck, same: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each row's outcome and the variance that is left, both (rows, members).

    `same` (rows,) is each component's row in `luck`, or -1. One that has no measured row there is as noisy as ever.
    """
    lucky = (same >= 0) & ~np.isnan(luck.measured[same, 0])
    noisy = fitted.features.composition.feeds_inputs and not lucky.all()
    fitted = replace(fitted, draws=max(fitted.draws, _DRAWS) if noisy else 1)
    rows, levels = fitted.features.rows(units, arm), fitted.levels(units)
    expected, drawn = fitted.prepare(rows), fitted.realiser(units.node_id, rows.component)

    def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
        mean, variance = expected(which, pooled)
        kept, mean = lucky[which], mean.clip(min=fitted.lowest)
        for noise, alike in fitted.stack.by_noise(rows.component[which]):
            own = Luck(*(values[same[which][alike]].T[:, None] for values in (luck.measured, luck.mean, luck.spread)))
            carried = noise.carried(own, mean[..., alike], np.sqrt(variance[..., alike]), fitted.lowest >= 0)
            mean[..., alike] = np.where(kept[alike], carried, mean[..., alike])
        return mean, variance * ~kept

    def realise(which: IntArray, mean: FloatArray, variance: FloatArray) -> FloatArray:
        return np.where(lucky[which], mean, drawn(which, mean, variance))

    found = fitted.propagate(step, levels, rows.role, realise)
    missing = unmodelled(~fitted.modelled(rows.component, arm), levels)[:, None]
    return np.where(missing, np.nan, found.mean), found.variance
