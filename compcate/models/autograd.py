"""Gradients by torch, for weights that are NumPy arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from compcate.arrays import FloatArray


def gradients(loss: Callable[[list[Tensor]], Tensor], weights: Sequence[FloatArray]) -> list[FloatArray]:
    tensors = [torch.from_numpy(weight).requires_grad_() for weight in weights]
    with torch.enable_grad():
        return [gradient.numpy() for gradient in torch.autograd.grad(loss(tensors), tensors)]


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """More gain nothing on small products, and stall on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
