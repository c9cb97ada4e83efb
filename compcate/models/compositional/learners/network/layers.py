"""The network itself, for every member and class at once: its weights, its value, its prior and its gradient.

Rows of measured components need no graph, and there `backward` takes a third of autograd's time. Through whole
trees, torch chains the same two functions.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from compcate.arrays import FloatArray
from compcate.models.adam import Adam
from compcate.models.estimator import Progress

HIDDEN = 32
GAIN = 2.0  # positions are -1 to 1; this gives them about unit variance
SHARE_POWER = 0.3

Head = Literal["plain", "positive", "share"]
"""What a network's output is: any number, a size above 0, or a share from 0 to 1."""

LOG_SD_BOUNDS: dict[Head, tuple[int, int]] = {"plain": (-7, 4), "share": (-3, 4), "positive": (-4, 2)}

Trace = list[tuple[FloatArray, FloatArray | None]]
"""For each layer its input, and the gate that this has passed."""


def initial_weights(members: int, classes: int, inputs: int, arms: int, seed: int) -> list[FloatArray]:
    """Weight and bias of three layers, each (members, classes, in, out)."""
    weights, rng = [], np.random.default_rng(seed)
    for size_in, size_out, scale in ((inputs, HIDDEN, 1.0), (HIDDEN, HIDDEN, 1.0), (HIDDEN, 2 * arms, 0.1)):
        weights.append(rng.standard_normal((members, classes, size_in, size_out), np.float32) * (scale / size_in**0.5))
        weights.append(rng.standard_normal((members, classes, 1, size_out), np.float32) * (scale / 3))
    return weights


def forward(weights: Sequence[FloatArray], x: FloatArray, arms: FloatArray) -> tuple[FloatArray, Trace]:
    """(..., inputs, rows) -> (..., 2, rows): a raw mean and a raw log standard deviation.

    `arms` (..., arms - 1, rows) are the inputs that tell the arm.
    """
    trace: Trace = [(x, None)]
    for weight, bias in (weights[0:2], weights[2:4]):
        half = (weight / 2).mT @ trace[-1][0]  # SiLU(z) = z/2 (1 + tanh z/2)
        half += bias.mT / 2
        gate = np.tanh(half)
        gate += 1
        trace.append((np.multiply(half, gate, out=half), gate))
    out = weights[4].mT @ trace[-1][0] + weights[5].mT
    raw = out[..., :2, :]  # what the arms share, plus how they differ
    for at in range(arms.shape[-2]):
        raw = raw + out[..., 2 * at + 2 : 2 * at + 4, :] * (arms[..., at, None, :] / (2 * GAIN))
    return raw, trace


def backward(
    weights: Sequence[FloatArray], trace: Trace, arms: FloatArray, of_raw: FloatArray
) -> tuple[list[FloatArray], FloatArray]:
    """From a loss's gradient by `forward`'s result to that by each weight, and by the first layer's sums."""
    by_arm = (of_raw * (arms[..., at, None, :] / (2 * GAIN)) for at in range(arms.shape[-2]))
    slope, ones = np.concatenate([of_raw, *by_arm], axis=-2), np.ones((1, of_raw.shape[-1]), np.float32)
    found: list[FloatArray] = []
    for weight, (below, gate) in zip(weights[-2::-2], trace[::-1], strict=True):
        found[:0] = below @ slope.mT, ones @ slope.mT
        if gate is not None:
            slope, through = (weight / 2) @ slope, 2 - gate
            through *= below
            through += gate
            slope *= through
    return found, slope


def mean_and_spread(raw: Any, head: Head, log_bound: float, xp: Any = np) -> tuple[Any, Any]:
    """The mean and the log standard deviation (..., rows), in units of the class's scale.

    `xp` is the library of `raw`: NumPy or torch.
    """
    mean, log_sd = raw[..., 0, :], raw[..., 1, :].clip(*LOG_SD_BOUNDS[head])
    if head == "plain":
        return mean, log_sd
    if head == "share":  # nears 1 on one side, and on the other falls as a product of powers, as capacity does
        return (1 + xp.exp(-2 * mean.clip(min=-40))) ** -SHARE_POWER, log_sd + math.log(0.1)
    log_mean = (2 * mean).clip(-15, log_bound)
    return xp.exp(log_mean), (log_mean if xp is np else log_mean.detach()) + log_sd


def add_prior(
    gradients: list[FloatArray], weights: Sequence[FloatArray], strength: FloatArray | float, axes: FloatArray
) -> None:
    """Add the gradient of a negative log prior: Gaussian, and sparse over inputs so that a class finds its own.

    strength x (2 sum over inputs of |axes @ first weights| + sum of the other weights' squares / 2)

    `axes` (inputs, inputs) has the directions in which the network was given its inputs.
    """
    first = axes @ weights[0]
    first *= 2 * strength / np.sqrt(np.vecdot(first, first)[..., None] + 1e-6)
    gradients[0] += axes.T @ first
    for at in (2, 4):
        gradients[at] += strength * weights[at]


def minimise(
    weights: list[FloatArray],
    gradients: Callable[[list[FloatArray], int], list[FloatArray]],
    steps: int,
    rate: float,
    progress: Progress,
) -> list[FloatArray]:
    """Adam under a one-cycle rate. `gradients` is given the weights and the step, from 1."""
    adam = Adam(weights, memory=0.98)
    with np.errstate(over="ignore", invalid="ignore"):  # Adam passes over such gradients
        for step in range(1, steps + 1):
            if step % 20 == 0:
                progress(step / steps)
            cycle = min(10 * step, steps + 1 - step) / steps
            adam.step(gradients(adam.weights, step), rate * cycle)
    return adam.weights
