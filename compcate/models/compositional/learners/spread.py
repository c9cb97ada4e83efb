"""The variance of each class's outcome, for learners that give only a mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compcate.arrays import FloatArray, IntArray, quantiles, within
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import SUM, Rows
from compcate.models.compositional.data.scaling import Scaling

_RIDGE = 3.0
_HEAVIEST = 300  # times the precision of the noisy rows
_NOISIEST = 10  # times the median variance, past which a row is weighted by its precision in full


def row_weights(precision: FloatArray) -> FloatArray:
    """Weights with a mean of 1 that go only by the root of the precision, but for the noisiest rows.

    Under full weights, a term that is shrunk away would leave the effect of the quietest rows, which is mostly the
    smallest, and rows without noise, such as a constant arm, would silence the rest.
    """
    noisy, median = quantiles(precision, 0.1, 0.5)
    held = np.minimum(precision, _HEAVIEST * noisy) * (_NOISIEST / min(median, _HEAVIEST * noisy))
    weights = np.minimum(held, np.sqrt(held))
    return weights / weights.mean()


@dataclass(frozen=True)
class Spread:
    """Log variance, linear in the covariates' positions, log |mean| and log |mean - sum of the inputs|.

    The last two let noise grow with the outcome, or with the part of it that the component adds.
    """

    scaling: Scaling
    floor: FloatArray  # (classes,) sizes below this are all alike
    slopes: FloatArray  # (classes, 1 + own columns + 2)
    bounds: FloatArray  # (classes, 2) of the log variance

    @classmethod
    def fit(cls, examples: Examples, mean: FloatArray, residual: FloatArray) -> "Spread":
        """Maximise the Gaussian likelihood of the residuals, by Fisher scoring."""
        own = examples.positions
        sizes = np.abs([mean, mean - examples.pooled[:, SUM]])
        floor, bounds = np.ones(examples.n_classes), np.zeros((examples.n_classes, 2))
        slopes = np.zeros((examples.n_classes, len(own) + 3))
        for code, rows in enumerate(examples.by_class):
            if not len(rows):
                continue
            added = np.abs(examples.outcome[rows] - examples.pooled[rows, SUM])
            # Exact zeros say nothing of the scale, and would let an arm that is always 0 outweigh the other.
            typical = min(
                (quantiles(v[v > 0], 0.5)[0] for v in (added, np.abs(examples.outcome[rows])) if v.any()), default=1e-9
            )
            floor[code] = 0.3 * typical
            used = np.append(examples.scaling.gain[code, examples.scaling.own] > 0, [True, True])
            x = np.vstack([own.take(rows, axis=1)[used[:-2]], np.log(sizes.take(rows, axis=1) + floor[code])])
            centre = x.mean(axis=1)
            x -= centre[:, None]
            squared = residual[rows] ** 2 + (1e-3 * min(typical, added.std() or typical)) ** 2
            inverse = np.linalg.inv(x @ x.T + _RIDGE * np.eye(len(x)))
            slope = inverse @ (x @ np.log(squared + 0.05 * np.sort(squared)[(len(rows) - 1) // 2]))
            for _ in range(6):
                ratio = squared * np.exp(-(log := slope @ x))
                slope = inverse @ (x @ (log + np.minimum(ratio * (len(rows) / ratio.sum()) - 1, 8)))
            level = np.log((squared * np.exp(-(log := slope @ x))).mean())
            slopes[code, 0], slopes[code, 1:][used] = level - centre @ slope, slope
            bounds[code] = log.min() + level, log.max() + level + 2
        return cls(examples.scaling, floor, slopes, bounds)

    def prepare(self, rows: Rows) -> Callable[[IntArray, FloatArray, FloatArray], FloatArray]:
        """A function from positions in `rows`, their means and their pooled inputs to their variances."""
        return self._variance(rows.component, self.scaling.own_positions(rows))

    def of_examples(self, examples: Examples, mean: FloatArray) -> FloatArray:
        """For examples with the scaling that this was fitted under."""
        variance = self._variance(examples.rows.component, examples.positions)
        return variance(np.arange(len(mean)), mean, examples.inputs)[0, 0]

    @cached_property
    def _by_class(self) -> FloatArray:
        return np.vstack([self.slopes.T[-2:], self.floor, self.bounds.T])

    def _variance(
        self, component: IntArray, positions: FloatArray
    ) -> Callable[[IntArray, FloatArray, FloatArray], FloatArray]:
        on_own = self.slopes.T[1:-2].take(component, axis=1)
        base = self.slopes[component, 0] + (positions.clip(-1, 1) * on_own).sum(axis=0)

        def variance(which: IntArray, mean: FloatArray, pooled: FloatArray) -> FloatArray:
            on_mean, on_added, floor, low, high = self._by_class.take(component[which], axis=1)
            log = on_added * np.log(np.abs(mean - pooled[SUM]) + floor)
            log += on_mean * np.log(np.abs(mean) + floor)
            log += base[which]
            return np.exp(within(log, low, high))

        return variance
