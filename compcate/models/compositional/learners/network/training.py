"""Training the networks on measured components: all classes and members at once, by likelihood."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.input_path import fit_path, off_path
from compcate.models.compositional.learners.network.learner import (
    Network,
    forward,
    initial_weights,
    mean_and_spread,
    minimise,
    penalty,
)
from compcate.models.estimator import Progress

_STEPS = 700
_QUICK_STEPS = 400
_ROWS = 640  # a step, over all classes
RATE = 0.02
PRIOR = 2
SIZE = 1.5  # a variable that is never negative and reaches this multiple of its median is taken by its ratios


def likelihood_loss(mean: Tensor, log_sd: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The Gaussian negative log likelihood, averaged over the last axis with rows weighted by their own spread.

    Unweighted, it explains a poor mean away as noise and underfits (beta-NLL, Seitzer et al. 2022, beta = 0.5).
    """
    spread = log_sd.detach().exp()
    each = 0.5 * ((target - mean) * torch.exp(-log_sd)) ** 2 + log_sd
    return (each * (weight * spread / spread.mean(-1, keepdim=True))).mean(-1)


def fit_network(examples: Examples, rng: np.random.Generator, progress: Progress) -> Network:
    path = fit_path(examples)
    rest, component = off_path(path, examples), examples.rows.component
    offset, scale = np.zeros(examples.n_classes), np.ones(examples.n_classes)
    for code, own in enumerate(examples.by_class):
        if len(own):
            offset[code] = rest[:, own].mean()
            scale[code] = rest[:, own].std() or 1e-6 * abs(offset[code]) or 1e-15
    scaling = Scaling.learn(examples.rows, examples.pooled, examples.n_classes, SIZE)
    network = Network(scaling, path, offset, scale, False, 1.3, [])

    pooled = torch.from_numpy(examples.pooled)[:, None, None]
    fed = network.pooled_inputs(examples.rows, np.arange(len(component)), pooled)[:, 0, 0]
    x = torch.cat([network.own_inputs(examples.rows), fed], 1)
    target = torch.from_numpy((rest - offset[component]) / scale[component]).float()
    weight = torch.from_numpy(examples.weights).float()
    batches, sizes = class_batches(examples, rng)

    def loss(weights: list[Tensor], step: int) -> Tensor:
        batch = batches[step - 1]
        mean, log_sd = mean_and_spread(forward(weights, x[batch].expand(len(weight), -1, -1, -1)), network.log_link)
        return (
            likelihood_loss(mean, log_sd, target[:, batch], weight[:, batch]) + PRIOR * penalty(weights) / sizes
        ).sum()

    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    start = initial_weights(len(weight), len(sizes), x.shape[1], generator)
    return replace(network, weights=padded(minimise(start, loss, len(batches), RATE, progress)))


def class_batches(examples: Examples, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Each step's rows (steps, classes, rows), passing through each class in a shuffled order, and classes' sizes."""
    shuffled = [rng.permutation(own) if len(own) else np.zeros(1, np.int64) for own in examples.by_class[:-1]]
    sizes = torch.tensor([len(own) for own in shuffled])
    steps = _STEPS if len(examples.weights) > 1 else _QUICK_STEPS
    shape = steps, min(max(_ROWS // len(sizes), 24), 160, int(sizes.max()))
    return torch.from_numpy(np.stack([np.resize(own, shape) for own in shuffled], 1)), sizes


def padded(weights: list[Tensor]) -> list[FloatArray]:
    """The known classes' weights, and zeros for an unknown class."""
    return [np.pad(weight.numpy(), ((0, 0), (0, 1), (0, 0), (0, 0))) for weight in weights]
