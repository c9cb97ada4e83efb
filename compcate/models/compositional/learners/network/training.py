"""Training the networks on measured components: all classes and members at once, by likelihood."""

from dataclasses import replace

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples, evenly
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.input_path import fit_path, off_path
from compcate.models.compositional.learners.network.layers import (
    LOG_SD_BOUNDS,
    SHARE_POWER,
    Head,
    add_prior,
    backward,
    forward,
    initial_weights,
    mean_and_spread,
    minimise,
)
from compcate.models.compositional.learners.network.learner import Network
from compcate.models.estimator import Progress

_STEPS, _MOST_STEPS, _PASSES = 300, 800, 5
_QUICK_STEPS = 200
_FOR_AXES = 2_000  # rows of each class
_ROWS = 640  # a step, over all classes
_ROWS_OF_A_CLASS = (16, 160)
_RATE = 0.04
_PRIOR = 2
_OWN_PACE = 1.0  # how fast a class's weights may leave those that all classes share
_OWN_PACE_OF_SHARES = 0.2  # shares are on one scale for all classes, so these have more to learn from each other
COVARIATE_MARGIN = 4.0
_INPUT_MARGIN = 1.3
_SIZE = 1.5  # a variable that is never negative and reaches this multiple of its median is taken by its ratios


def likelihood_gradient(raw: FloatArray, head: Head, target: FloatArray, weight: FloatArray) -> FloatArray:
    """By `raw` (..., 2, rows), of the rows' mean of  weight x sd / mean sd x (log sd + (target - mean)^2 / 2 sd^2).

    The factors before the bracket count as constants. Without them the likelihood explains a poor mean away as noise,
    and underfits (beta-NLL, Seitzer et al. 2022, beta = 0.5).
    """
    mean, log_sd = mean_and_spread(raw, head, 0)
    spread, (low, high), found = np.exp(log_sd), LOG_SD_BOUNDS[head], np.empty_like(raw)
    error, weight = (mean - target) / spread, weight / spread.sum(axis=-1, keepdims=True)
    found[..., 0, :] = weight * error
    if head == "share":
        found[..., 0, :] *= SHARE_POWER * mean * (1 - np.tanh(raw[..., 0, :]))
    found[..., 1, :] = weight * spread * (1 - error**2) * ((low <= raw[..., 1, :]) & (raw[..., 1, :] <= high))
    return found


def fit_network(examples: Examples, rng: np.random.Generator, progress: Progress, *, share: bool = False) -> Network:
    """Each class's weights are those that all share, plus its own. `share` says that outcomes are from 0 to 1."""
    network, codes = _untrained(examples, share), np.flatnonzero(examples.count)
    component, rows, members = examples.rows.component, examples.rows, len(examples.weights)
    fed = network.pooled_inputs(rows, np.arange(len(component)), examples.inputs)[:, 0, 0]
    target = (off_path(network.path, examples) - network.offset[component]) / network.scale[component]
    x = np.concatenate([network.own_inputs(rows), fed])
    centre, axes = _principal_axes(
        x.take(np.concatenate([evenly(own, _FOR_AXES) for own in examples.by_class]), axis=1)
    )
    blocks = target, examples.weights, x[rows.arm_columns], axes.T @ (x - centre)
    table, ends = np.concatenate(blocks, dtype=np.float32).T.copy(), np.cumsum([len(each) for each in blocks[:-1]])
    batches = _batches([examples.by_class[code] for code in codes], _steps(examples), rng)
    start = initial_weights(members, 1, len(x), examples.n_arms, int(rng.integers(2**62)))
    layers, pace = len(start), _OWN_PACE_OF_SHARES if share else _OWN_PACE
    strength = (_PRIOR / examples.count[codes]).astype(np.float32)[:, None, None]
    shared_strength = float(strength.mean())

    def joined(weights: list[FloatArray]) -> list[FloatArray]:
        return [pace * own + shared for shared, own in zip(weights[:layers], weights[layers:], strict=True)]

    def gradients(weights: list[FloatArray], step: int) -> list[FloatArray]:
        wanted, weight, arms, inputs = np.split(table.take(batches[step - 1], axis=0).mT.copy(), ends, axis=1)
        raw, trace = forward(whole := joined(weights), inputs, arms)
        of_raw = likelihood_gradient(raw, network.head, wanted.swapaxes(0, 1), weight.swapaxes(0, 1))
        of_whole = backward(whole, trace, arms, of_raw)[0]
        shared, own = [np.add.reduce(each, 1, keepdims=True) for each in of_whole], [pace * each for each in of_whole]
        add_prior(shared, weights[:layers], shared_strength, axes)
        add_prior(own, weights[layers:], strength, axes)
        return shared + own

    start += [np.zeros((members, len(codes), *layer.shape[2:]), np.float32) for layer in start]
    trained = joined(minimise(start, gradients, len(batches), _RATE, progress))
    trained[0] = axes @ trained[0]
    trained[1] -= centre.T @ trained[0]
    return replace(network, weights=for_all_classes(trained, codes, examples.n_classes))


def _principal_axes(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Of inputs (inputs, rows): their mean, and the directions (inputs, axes) in which they are uncorrelated.

    Adam gives each weight a pace of its own, which helps little where inputs move together, as pools and sums do.
    Along these axes it gets as far in a quarter of the steps.
    """
    centre = x.mean(axis=1, keepdims=True)
    return centre, np.linalg.eigh(np.cov(x, bias=True))[1].astype(np.float32)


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


def _batches(by_class: list[IntArray], steps: int, rng: np.random.Generator) -> IntArray:
    """Each step's rows (steps, classes, rows), passing through each class in a shuffled order."""
    rows = min(int(np.clip(_ROWS // len(by_class), *_ROWS_OF_A_CLASS)), max(map(len, by_class)))
    shape = steps, rows
    return np.stack([np.resize(rng.permutation(own), shape) for own in by_class], 1)


def for_all_classes(weights: list[FloatArray], codes: IntArray, n_classes: int) -> list[FloatArray]:
    """The weights of the classes with these codes, and zeros for the others."""
    padded = [np.zeros((len(weight), n_classes, *weight.shape[2:]), np.float32) for weight in weights]
    for whole, weight in zip(padded, weights, strict=True):
        whole[:, codes] = weight
    return padded
