"""How much of the residuals' variance may be no noise but an error in the mean, which no bootstrap shows."""

import numpy as np

from compcate.arrays import BoolArray, FloatArray
from compcate.models.compositional.data.examples import Examples, evenly
from compcate.models.compositional.stack import Mechanism
from compcate.models.compositional.training.shares import HeldOut

_CLASSES, _ROWS = 12, 150  # the largest classes, and the rows of each on which effects are compared
_OF_DISPUTE = 0.1  # the best learner's squared error, as a share of its squared distance from the next best
_MOST = 0.2


def disputed_share(
    examples: Examples,
    mechanisms: list[Mechanism],
    held_out: list[HeldOut],
    variance: FloatArray,
    members: int,
    classes: BoolArray,
) -> float:
    """From how far the two best mechanisms of each of these classes differ on effects. On an easy form they agree."""
    shares, weights = [], []
    for code in np.argsort(-examples.count * classes, kind="stable")[:_CLASSES]:
        own = examples.by_class[code]
        loss = np.array(
            [((each.mean[own] - examples.outcome[own]) ** 2 / np.sqrt(variance[own])).sum() for each in held_out]
        )
        if len(own) and classes[code] and np.isfinite(loss).sum() > 1:
            rows = evenly(own, _ROWS)
            best, second = (_effects(mechanisms[at], examples.take(rows), members) for at in np.argsort(loss)[:2])
            ratio = ((best - second) ** 2).sum(axis=0) / (len(best) * 2 * variance[rows])
            shares.append(min(_OF_DISPUTE * ratio.mean(), _MOST))
            weights.append(len(own))
    return float(np.average(shares, weights=weights)) if shares else 0.0


def _effects(mechanism: Mechanism, examples: Examples, members: int) -> FloatArray:
    """(arms - 1, n) of each arm, among those that the class was seen in, against the first."""
    mechanism, rows, inputs = (
        mechanism.of_members(slice(members)),
        examples.rows,
        examples.for_members(members),
    )
    steps = (mechanism.prepare(rows.under(np.full(len(rows.arm), arm))) for arm in np.unique(rows.arm))
    means = np.array([step(np.arange(len(rows.arm)), inputs)[0].mean(axis=(0, 1)) for step in steps])
    return means[len(means) > 1 :] - means[0]


def common_share(examples: Examples, error: FloatArray, variance: FloatArray) -> float:
    """The correlation of two components' held-out errors in one run, less two standard errors, and at least 0.

    Where parts are known to depend on each other, what they miss together may be what the context failed to hold.
    Elsewhere it is luck that a run's parts share, such as a bad day.
    """
    error = (error / np.sqrt(variance)).clip(-3, 3)
    error, size = error - error.mean(), np.bincount(examples.tree)
    products = np.bincount(examples.tree, error) ** 2 - np.bincount(examples.tree, error**2)
    whole = (size * (size - 1)).sum() * error.var()
    return float(np.clip((products.sum() - 2 * np.linalg.norm(products)) / whole, 0, 1)) if whole > 0 else 0.0
