"""Adam (Kingma and Ba, 2015). On plain arrays, since loading torch and its optimisers outlasts a whole fit."""

from collections.abc import Sequence

import numpy as np

from compcate.arrays import FloatArray

_MOMENTUM = 0.9


class Adam:
    """Keeps all weights in one flat vector, so that a step is a few operations however many layers there are.

    `weights` are views of it, which each step changes. `memory` is how slowly the mean squared gradient forgets.
    `decay` shrinks the weights apart from the loss (AdamW).
    """

    def __init__(self, weights: Sequence[FloatArray], *, memory: float, decay: float = 0.0) -> None:
        self._memory, self._decay, self._steps = memory, decay, 0
        self._flat = np.concatenate(weights, axis=None)
        self._mean, self._square, self._scratch = np.zeros((3, len(self._flat)), self._flat.dtype)
        parts = np.split(self._flat, np.cumsum([weight.size for weight in weights])[:-1])
        self.weights = [part.reshape(weight.shape) for part, weight in zip(parts, weights, strict=True)]

    def step(self, gradients: Sequence[FloatArray], rate: float) -> None:
        """The two moments are kept as decaying sums, whose factors go into the step's size."""
        scratch = np.concatenate(gradients, axis=None, out=self._scratch)
        if not np.isfinite(scratch @ scratch):
            np.nan_to_num(scratch, copy=False, posinf=0, neginf=0)
        self._steps += 1
        self._mean *= _MOMENTUM
        self._mean += scratch
        self._square *= self._memory
        self._square += np.square(scratch, out=scratch)
        of_mean, of_square = ((1 - each) / (1 - each**self._steps) for each in (_MOMENTUM, self._memory))
        np.sqrt(self._square, out=scratch)
        scratch += 1e-8 / (1 - self._memory) ** 0.5
        np.divide(self._mean, scratch, out=scratch)
        scratch *= rate * of_mean / of_square**0.5
        if self._decay:
            self._flat *= 1 - rate * self._decay
        self._flat -= scratch
