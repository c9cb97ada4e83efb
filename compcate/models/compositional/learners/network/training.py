"""Training the networks on measured components: all classes and members at once, by likelihood."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.input_path import fit_path, off_path
from compcate.models.compositional.learners.network.learner import (
    Network,
    forward,
    initial_weights,
    minimise,
    penalty,
)
from compcate.models.estimator import Progress

_STEPS, _MOST_STEPS, _PASSES = 700, 1_800, 10
_QUICK_STEPS = 400
_ROWS = 640  # a step, over all classes
_ROWS_OF_A_CLASS = (16, 160)
_RATE = 0.02
_PRIOR = 2
_OWN_PACE = 1.0  # how fast a class's weights may leave those that all classes share
_OWN_PACE_OF_SHARES = 0.2  # shares are on one scale for all classes, so these have more to learn from each other
COVARIATE_MARGIN = 4.0
_INPUT_MARGIN = 1.3
_SIZE = 1.5  # a variable that is never negative and reaches this multiple of its median is taken by its ratios


def likelihood_loss(mean: Tensor, log_sd: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The Gaussian negative log likelihood, averaged over the last axis with rows weighted by their own spread.

    Unweighted, it explains a poor mean away as noise and underfits (beta-NLL, Seitzer et al. 2022, beta = 0.5).
    """
    spread = log_sd.detach().exp()
    each = 0.5 * ((target - mean) * torch.exp(-log_sd)) ** 2 + log_sd
    return (each * (weight * spread / spread.mean(-1, keepdim=True))).mean(-1)


def fit_network(examples: Examples, rng: np.random.Generator, progress: Progress, *, share: bool = False) -> Network:
    """Each class's weights are those that all share, plus its own. `share` says that outcomes are from 0 to 1."""
    network, codes = _untrained(examples, share), np.flatnonzero(examples.count)
    component, rows = examples.rows.component, examples.rows
    fed = network.pooled_inputs(rows, np.arange(len(component)), examples.inputs)[:, 0, 0]
    x = torch.cat([network.own_inputs(rows), fed], 1)
    rest = off_path(network.path, examples)
    target = torch.from_numpy((rest - network.offset[component]) / network.scale[component]).float()
    weight, sizes = torch.from_numpy(examples.weights).float(), torch.from_numpy(examples.count[codes])
    batches = _batches([examples.by_class[code] for code in codes], _steps(examples), rng)
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    start = initial_weights(len(weight), 1, x.shape[1], examples.n_arms, generator)
    layers, pace = len(start), _OWN_PACE_OF_SHARES if share else _OWN_PACE

    def joined(weights: list[Tensor]) -> list[Tensor]:
        return [torch.add(a, own, alpha=pace) for a, own in zip(weights[:layers], weights[layers:], strict=True)]

    def loss(weights: list[Tensor], step: int) -> Tensor:
        batch, whole = batches[step - 1], joined(weights)
        raw = forward(whole, x[batch].expand(len(weight), -1, -1, -1), rows.arm_columns)
        misfit = likelihood_loss(*network.mean_and_spread(raw), target[:, batch], weight[:, batch])
        prior = penalty(weights[:layers]) / len(sizes) + penalty(weights[layers:])
        return (misfit + _PRIOR * prior / sizes).sum()

    start += [torch.zeros(len(weight), len(codes), *layer.shape[2:]) for layer in start]
    trained = joined(minimise(start, loss, len(batches), _RATE, progress))
    return replace(network, weights=for_all_classes(trained, codes, examples.n_classes))


def _untrained(examples: Examples, share: bool) -> Network:
    scaling = Scaling.learn(examples.rows, examples.pooled[:, : examples.scaling.pools], examples.n_classes, _SIZE)
    offset, scale = np.zeros(examples.n_classes), np.ones(examples.n_classes)
    if share:
        path: FloatArray = np.zeros((len(examples.weights), examples.n_classes, examples.n_arms, scaling.pools))
        return Network(scaling.by_ratios(), path, offset, scale, "share", 0.0, 6.0, _INPUT_MARGIN, [])
    path = fit_path(examples)
    rest = off_path(path, examples)
    for code, own in enumerate(examples.by_class):
        if len(own):
            offset[code] = rest[:, own].mean()
            scale[code] = rest[:, own].std() or 1e-6 * abs(offset[code]) or 1e-15
    return Network(scaling, path, offset, scale, "plain", 0.0, COVARIATE_MARGIN, _INPUT_MARGIN, [])


def _steps(examples: Examples) -> int:
    """What a context does takes longer to learn, and is worth it where there are rows enough."""
    if len(examples.weights) == 1:
        return _QUICK_STEPS
    has_context = examples.rows.own.shape[1] > examples.rows.covariates.stop + examples.n_arms - 2
    return int(np.clip(has_context * _PASSES * len(examples.outcome) / _ROWS, _STEPS, _MOST_STEPS))


def _batches(by_class: list[IntArray], steps: int, rng: np.random.Generator) -> Tensor:
    """Each step's rows (steps, classes, rows), passing through each class in a shuffled order."""
    rows = min(int(np.clip(_ROWS // len(by_class), *_ROWS_OF_A_CLASS)), max(map(len, by_class)))
    shape = steps, rows
    return torch.from_numpy(np.stack([np.resize(rng.permutation(own), shape) for own in by_class], 1))


def for_all_classes(weights: list[Tensor], codes: IntArray, n_classes: int) -> list[FloatArray]:
    """The weights of the classes with these codes, and zeros for the others."""
    padded = [np.zeros((len(weight), n_classes, *weight.shape[2:]), np.float32) for weight in weights]
    for whole, weight in zip(padded, weights, strict=True):
        whole[:, codes] = weight.numpy()
    return padded
