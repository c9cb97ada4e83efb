"""Adam (Kingma and Ba, 2015). The first use of torch.optim imports torch's compiler, which outlasts a whole fit."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9


class Adam:
    """Keeps all weights in one flat vector, so that a step is a few operations however many layers there are.

    `memory` is how slowly the mean squared gradient forgets. `decay` shrinks the weights apart from the loss (AdamW).
    """

    def __init__(self, weights: Sequence[Tensor], *, memory: float, decay: float = 0.0) -> None:
        self._shapes, self._memory, self._decay, self._steps = [w.shape for w in weights], memory, decay, 0
        self._flat = torch.cat([weight.flatten() for weight in weights]).detach().requires_grad_()
        self._mean, self._square = torch.zeros_like(self._flat), torch.zeros_like(self._flat)

    @property
    def weights(self) -> list[Tensor]:
        """Views, which the next step changes."""
        return self._shaped(self._flat.detach())

    def step(self, loss: Callable[[list[Tensor]], Tensor], rate: float) -> None:
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(loss(self._shaped(self._flat)), self._flat)
        self.move(gradient, rate)

    def move(self, gradient: Tensor, rate: float) -> None:
        """One step, from the gradients of all weights end to end."""
        self._steps += 1
        size = rate * (1 - self._memory**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        with torch.no_grad():
            self._mean.lerp_(gradient.nan_to_num_(0, 0, 0), 1 - _MOMENTUM)
            self._square.mul_(self._memory).addcmul_(gradient, gradient, value=1 - self._memory)
            if self._decay:
                self._flat.mul_(1 - rate * self._decay)
            self._flat.addcdiv_(self._mean, self._square.sqrt().add_(1e-8), value=-size)

    def _shaped(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
