"""Bounds on a class's outcome that widen with its inputs only as far as training showed that it follows them.

Curves of the inputs can swing wildly where inputs were rare or unseen, which is where deep units take them.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.learners.input_path import along_path, fit_path, off_path

_MARGIN = 0.25  # of the outcomes' range
_SLACK = 1.5  # on the path's slopes


@dataclass(frozen=True)
class Envelope:
    path: FloatArray  # (1, classes, arms, pools)
    bounds: FloatArray  # (4, classes) the least and the greatest outcome, then the same beside the path

    @classmethod
    def fit(cls, examples: Examples, bounded: BoolArray) -> "Envelope":
        """Only the classes marked in `bounded` get finite bounds."""
        examples = examples.take(np.flatnonzero(bounded[examples.rows.component]))
        path = fit_path(replace(examples, weights=np.ones((1, len(examples.outcome)))))
        bounds, rest = np.tile([[-np.inf], [np.inf]], (2, examples.n_classes)), off_path(path, examples)[0]
        for code in np.flatnonzero(bounded):
            outcome, beside = examples.outcome[examples.by_class[code]], rest[examples.by_class[code]]
            margin = _MARGIN * np.ptp(outcome) * np.array([-1, 1, -1, 1])
            bounds[:, code] = margin + np.array([outcome.min(), outcome.max(), beside.min(), beside.max()])
        return cls(path, bounds)

    def hold(self, mean: Tensor, rows: Rows, which: IntArray, pooled: Tensor) -> Tensor:
        bounds, value = self.bounds[:, rows.component[which], None, None], mean.numpy()
        outside = ((value < bounds[0]) | (value > bounds[1])).any(axis=(1, 2)).nonzero()[0]
        if not len(outside):
            return mean
        low, high, low_beside, high_beside = bounds[:, outside]
        along = _SLACK * along_path(self.path, rows, which[outside], torch.from_numpy(pooled.numpy()[outside])).numpy()
        held = value.copy()
        held[outside] = value[outside].clip(np.minimum(low, low_beside + along), np.maximum(high, high_beside + along))
        return torch.from_numpy(held)
