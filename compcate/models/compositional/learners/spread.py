"""The variance of each class's outcome, for learners that give only a mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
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
    held = np.minimum(precision / np.quantile(precision, 0.1), _HEAVIEST)
    held *= _NOISIEST / np.median(held)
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
        own = examples.scaling.own_positions(examples.rows).double()
        sizes = torch.tensor(np.abs(np.column_stack([mean, mean - examples.pooled[:, SUM]])))
        floor, bounds = np.ones(examples.n_classes), np.zeros((examples.n_classes, 2))
        slopes = np.zeros((examples.n_classes, own.shape[1] + 3))
        for code, rows in enumerate(examples.by_class):
            if not len(rows):
                continue
            added = np.abs(examples.outcome[rows] - examples.pooled[rows, SUM])
            # Exact zeros say nothing of the scale, and would let an arm that is always 0 outweigh the other.
            typical = min(
                (np.median(v[v > 0]) for v in (added, np.abs(examples.outcome[rows])) if v.any()), default=1e-9
            )
            floor[code] = 0.3 * typical
            x = torch.cat([own[rows], torch.log(sizes[rows] + floor[code])], 1)
            centre = x.mean(0)
            x = x - centre
            squared = torch.tensor(residual[rows] ** 2 + (1e-3 * min(typical, added.std() or typical)) ** 2)
            solver = torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(x.shape[1]), x.T)
            slope = solver @ torch.log(squared + 0.05 * squared.median())
            for _ in range(6):
                ratio = squared * torch.exp(-x @ slope)
                slope = solver @ (x @ slope + (ratio / ratio.mean() - 1).clamp(max=8))
            level = torch.log((squared * torch.exp(-x @ slope)).mean())
            slopes[code] = [float(level - centre @ slope), *slope.tolist()]
            bounds[code] = float((x @ slope).min() + level), float((x @ slope).max() + level) + 2
        return cls(examples.scaling, floor, slopes, bounds)

    def prepare(self, rows: Rows) -> Callable[[IntArray, Tensor, Tensor], Tensor]:
        """A function from positions in `rows`, their means and their pooled inputs to their variances."""
        slopes = self.slopes[rows.component]
        base = slopes[:, 0] + (self.scaling.own_positions(rows).clamp(-1, 1).numpy() * slopes[:, 1:-2]).sum(axis=1)
        table = np.column_stack([base, slopes[:, -2:], self.floor[rows.component], self.bounds[rows.component]])

        def variance(which: IntArray, mean: Tensor, pooled: Tensor) -> Tensor:
            base, on_mean, on_added, floor, low, high = table[which].T[..., None, None]
            value = mean.numpy()
            added = value - pooled.numpy()[..., SUM]
            log = base + on_mean * np.log(np.abs(value) + floor) + on_added * np.log(np.abs(added) + floor)
            return torch.from_numpy(np.exp(np.minimum(np.maximum(log, low), high)))

        return variance

    def of_examples(self, examples: Examples, mean: FloatArray) -> FloatArray:
        pooled = torch.from_numpy(examples.pooled)[:, None, None]
        variance = self.prepare(examples.rows)(np.arange(len(mean)), torch.from_numpy(mean)[:, None, None], pooled)
        return variance[:, 0, 0].numpy()
