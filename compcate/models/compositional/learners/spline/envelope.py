"""Bounds on a class's outcome that widen with its inputs only as far as training showed that it follows them.

Curves of the inputs can swing wildly where inputs were rare or unseen, which is where deep units take them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray, within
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

    @cached_property
    def _bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    def hold(self, mean: FloatArray, rows: Rows, which: IntArray, pooled: FloatArray) -> FloatArray:
        """Changes `mean` where it is out of bounds."""
        if not self._bounded:
            return mean
        bounds = self.bounds.take(rows.component[which], axis=1)
        outside = ((mean < bounds[0]) | (mean > bounds[1])).any(axis=(0, 1)).nonzero()[0]
        if len(outside):
            low, high, low_beside, high_beside = bounds[:, outside]
            along = _SLACK * along_path(self.path, rows, which[outside], pooled.take(outside, axis=-1))
            low, high = np.minimum(low, low_beside + along), np.maximum(high, high_beside + along)
            mean[..., outside] = within(mean[..., outside], low, high)
        return mean
