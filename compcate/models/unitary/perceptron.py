"""A plain network on flat vectors: kept and run as arrays.

Its gradient is written out, since for layers this small automatic differentiation takes as long as the arithmetic.
"""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.adam import Adam
from compcate.models.threads import one_thread
from compcate.progress import Progress

_MEMBERS = 5  # each stops early on its own fifth of the rows, so that together they learn from all
_WIDTH = 64
_BATCH = 128
_STEPS = 1200
_QUICK_STEPS = 400
_DECAY = 0.3
_CHECK_EVERY = 20
_PATIENCE = 15  # checks
_HELD_OUT = 1000  # rows per member, at most
_HEAVY = 20  # largest over typical size, from which a column counts as heavy-tailed
_REACH = 10  # without the log link, how many times further from the mean than any outcome a prediction may lie
_LARGEST_LOG = 30  # of an output in the loss, lest it overflow
_LOG_SHARE, _LOG_FLOOR = 0.01, 0.003  # the weight of the log error beside Poisson's loss, and what it adds to outcomes


def _typical(values: FloatArray) -> float:
    """The median size of the values that are not 0, if the largest is far above it; else 0."""
    sizes = np.abs(values[values != 0])
    return float(np.median(sizes)) if len(sizes) and sizes.max() > _HEAVY * np.median(sizes) else 0.0


def _compress(x: FloatArray, typical: FloatArray) -> FloatArray:
    x = x.astype(float)
    x[:, typical > 0] = np.arcsinh(x[:, typical > 0] / typical[typical > 0])
    return x


@dataclass(frozen=True)
class FlatScaling:
    """Inputs and outcomes on the scale where a network learns well. Heavy tails go on a log scale."""

    typical: FloatArray  # (columns,) 0 for a column that stays linear
    centre: FloatArray
    factor: FloatArray  # 0 for a constant column, about which nothing can be learned
    log_link: bool
    outcome_centre: float
    outcome_scale: float
    ceiling: float  # on the output, which may be a logarithm, so that one odd unit cannot explode

    @classmethod
    def learn(cls, x: FloatArray, y: FloatArray) -> "FlatScaling":
        typical = np.array([_typical(column) for column in x.T])
        x = _compress(x, typical)
        centre = x.mean(axis=0)
        # By its deviation alone, a rare class's columns would be huge on the few units that have it.
        spread = np.maximum(x.std(axis=0), np.abs(x - centre).max(axis=0) / 4)
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(x, axis=0) > 0)
        if y.min() >= 0 and _typical(y):
            return cls(typical, centre, factor, True, 0.0, float(y.mean()), float(np.log(y.max() / y.mean())))
        mean, scale = float(y.mean()), float(y.std()) or 1.0
        return cls(typical, centre, factor, False, mean, scale, _REACH * float(np.abs(y - mean).max()) / scale)

    def inputs(self, x: FloatArray) -> FloatArray:
        return (_compress(x, self.typical) - self.centre) * self.factor

    def targets(self, y: FloatArray) -> FloatArray:
        return (y - self.outcome_centre) / self.outcome_scale

    def outcomes(self, output: FloatArray) -> FloatArray:
        linked = np.exp(np.minimum(output, self.ceiling)) if self.log_link else output.clip(-self.ceiling, self.ceiling)
        return self.outcome_centre + self.outcome_scale * linked


def _elu(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The value and the slope."""
    slope = np.exp(np.minimum(x, 0))
    return np.maximum(x, slope - 1), slope


def _forward(weights: list[FloatArray], x: FloatArray) -> tuple[FloatArray, list[tuple[FloatArray, FloatArray]]]:
    """(members, rows) from (members, rows, columns), and what `_elu` gave: two ELU layers beside a linear path."""
    w1, b1, w2, b2, w3, b3, skip = weights
    first = _elu(x @ w1 + b1)
    second = _elu(first[0] @ w2 + b2)
    return (second[0] @ w3 + b3 + x @ skip)[..., 0], [first, second]


def _loss(output: FloatArray, y: FloatArray, log_link: bool) -> tuple[FloatArray, FloatArray]:
    """Each row's loss and its slope: squared error, or Poisson's with a little log error, lest small y be ignored."""
    if not log_link:
        return (output - y) ** 2, 2 * (output - y)
    mean, off = np.exp(np.minimum(output, _LARGEST_LOG)), output - np.log(y + _LOG_FLOOR)
    return mean - y * output + _LOG_SHARE * off**2, mean - y + 2 * _LOG_SHARE * off


def loss_gradient(weights: list[FloatArray], x: FloatArray, y: FloatArray, log_link: bool) -> list[FloatArray]:
    """Of the sum of the members' mean losses, by each of the weights."""
    _, _, w2, _, w3, _, _ = weights
    output, ((first, first_slope), (second, second_slope)) = _forward(weights, x)
    at_output = _loss(output, y, log_link)[1][..., None] / y.shape[1]
    at_second = at_output * w3.mT * second_slope
    at_first = at_second @ w2.mT * first_slope
    ones = np.ones_like(at_output)  # what a bias multiplies
    paths = [(x, at_first), (ones, at_first), (first, at_second), (ones, at_second)]
    paths += [(second, at_output), (ones, at_output), (x, at_output)]
    return [given.mT @ slope for given, slope in paths]


def _initial(columns: int, rng: np.random.Generator) -> list[FloatArray]:
    def layer(inputs: int, outputs: int, gain: float) -> list[FloatArray]:
        weight = rng.standard_normal((_MEMBERS, inputs, outputs)) * gain / inputs**0.5
        return [weight, np.zeros((_MEMBERS, 1, outputs))]

    layers = [*layer(columns, _WIDTH, 0.5), *layer(_WIDTH, _WIDTH, 1.0), *layer(_WIDTH, 1, 0.1)]
    return [weight.astype(np.float32) for weight in (*layers, np.zeros((_MEMBERS, columns, 1)))]


def _split(unit: IntArray, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """Each member's training rows and held-out rows, in an order that keeps a unit's rows side by side."""
    distinct, code = np.unique(unit, return_inverse=True)
    order, share = rng.permutation(len(distinct))[code].argsort(stable=True), len(unit) // _MEMBERS
    turned = np.stack([np.roll(order, member * share) for member in range(_MEMBERS)])
    held = min(share, _HELD_OUT)
    return (turned[:, held:], turned[:, :held]) if held else (turned, turned)


@dataclass(frozen=True)
class Perceptron:
    """The mean of a few networks, each at the step where its held-out error was least."""

    scaling: FlatScaling
    weights: list[FloatArray]

    @classmethod
    def train(
        cls, x: FloatArray, y: FloatArray, unit: IntArray, seed: int, progress: Progress, quick: bool
    ) -> "Perceptron":
        steps = _QUICK_STEPS if quick else _STEPS
        scaling, rng = FlatScaling.learn(x, y), np.random.default_rng(seed)
        inputs, targets = (each.astype(np.float32) for each in (scaling.inputs(x), scaling.targets(y)))
        training, held = _split(unit, rng)
        adam = Adam(_initial(x.shape[1], rng), memory=0.99, decay=_DECAY)
        weights = adam.weights
        best, least, waited = [weight.copy() for weight in weights], np.full(_MEMBERS, np.inf), 0
        rate = min(0.01, 0.5 / x.shape[1])  # Adam moves every input's weight at once, so wide inputs need less
        batches = rng.integers(training.shape[1], size=(steps, min(_BATCH, len(y))))
        with one_thread():
            for step, batch in enumerate(batches, 1):
                rows = training[:, batch]
                gradient = loss_gradient(weights, inputs.take(rows, axis=0), targets[rows], scaling.log_link)
                adam.step(gradient, rate * min(step / 30, 1 - (step - 1) / steps))
                if step % _CHECK_EVERY:
                    continue
                progress(step / steps)
                error = _loss(_forward(weights, inputs[held])[0], targets[held], scaling.log_link)[0].mean(axis=1)
                better = error < least
                least[better] = error[better]
                for kept, weight in zip(best, weights, strict=True):
                    kept[better] = weight[better]
                waited = 0 if better.any() else waited + 1
                if waited == _PATIENCE:
                    break
        return cls(scaling, best)

    def predict(self, x: FloatArray) -> FloatArray:
        """In double precision, so that a unit's result does not depend on which others come with it."""
        output, _ = _forward([weight.astype(float) for weight in self.weights], self.scaling.inputs(x))
        return self.scaling.outcomes(output).mean(axis=0)
