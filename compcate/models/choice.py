"""The best arm for each unit, from the effect of every arm against every other."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.models.contrast import Z_90, Contrast
from compcate.models.question import Arm, Pair
from compcate.units import Units, arm_named

Better = Literal["more", "less"]

LIKELY = 2 / 3
"""An arm replaces the control only where it pays with at least this chance: odds of two to one."""

_DRAWS = 1024  # quasi-random, so a chance is good to about .01
_CELLS_AT_ONCE = 4_000_000


def arm_costs(labels: Sequence[str], costs: Mapping[str, float] | Mapping[Arm, float] | None) -> FloatArray:
    """(arms,) 0 for an arm that is not named."""
    cost = np.zeros(len(labels))
    for label, amount in (costs or {}).items():
        if not np.isfinite(amount):
            raise InputError(f"The cost of arm {quoted(label)} is {amount}; it must be a finite number.")
        cost[arm_named(labels, label)] = amount
    return cost


def choose(
    units: Units, contrasts: Mapping[Pair, Contrast], control: int, better: Better, cost: FloatArray
) -> pd.DataFrame:
    """The table of `Estimator.best_arm`. `contrasts` has each pair of arms once, with the control first in its own."""
    sign, each = 1 if better == "more" else -1, np.arange(len(units))
    others = [arm for arm in range(units.n_arms) if arm != control]
    gain, variance = np.zeros((len(units), units.n_arms)), np.zeros((len(units), units.n_arms, units.n_arms))
    for (first, second), contrast in contrasts.items():
        variance[:, first, second] = variance[:, second, first] = ((contrast.upper - contrast.lower) / (2 * Z_90)) ** 2
        if first == control:
            gain[:, second] = sign * contrast.effect - (cost[second] - cost[control])
    spread = np.sqrt(variance[:, control])
    with np.errstate(divide="ignore", invalid="ignore"):
        pays = (gain > 0) & ~(ndtr(gain / spread) < LIKELY)  # a model without intervals goes by the gain alone
    best = np.where(pays.any(axis=1), np.where(pays, gain, 0).argmax(axis=1), control)

    rivals = Contrast.joined([contrasts[control, arm] for arm in others])
    # Where the control stays, the note is that of the arm that came nearest, or of one that could not be judged.
    nearest = np.where(best == control, np.take(others, gain[:, others].argmax(axis=1)), best)
    shown = rivals.take(np.searchsorted(others, nearest) * len(units) + each).to_pandas()
    outcomes = {control: contrasts[control, others[0]].y0} | {arm: contrasts[control, arm].y1 for arm in others}
    judged = ~np.isnan(gain[:, others]).all(axis=1)
    columns = {
        "arm": pd.array(np.array(units.arm_labels, object)[best], "str"),
        "chance": np.where(judged, chance_of_best(gain, variance, control)[each, best], np.nan),
        "gain": gain[each, best],
        "lower": (gain - Z_90 * spread)[each, best],
        "upper": (gain + Z_90 * spread)[each, best],
        **{f"y_{label}": outcomes[arm] for arm, label in enumerate(units.arm_labels)},
        "note": shown["note"].array,
    }
    return pd.DataFrame(columns, units.ids)


def chance_of_best(gain: FloatArray, variance: FloatArray, control: int) -> FloatArray:
    """(units, arms) the chance that each arm's gain over the control is the largest, if the gains are jointly normal.

    `variance` (units, arms, arms) is that of each difference, so cov(g_i, g_j) = (v_i0 + v_j0 - v_ij) / 2.
    An arm whose gain is NaN does not compete.
    """
    from scipy.stats import qmc

    known, arms = ~np.isnan(gain), gain.shape[1]
    own = variance[:, control]
    covariance = np.where(known[:, :, None] & known[:, None, :], (own[:, :, None] + own[:, None, :] - variance) / 2, 0)
    noise = ndtri(qmc.Sobol(arms, seed=0).random(_DRAWS)).T
    chance, step = np.full(gain.shape, np.nan), _CELLS_AT_ONCE // (_DRAWS * arms)
    with_intervals = np.flatnonzero(np.isfinite(covariance).all(axis=(1, 2)))
    for start in range(0, len(with_intervals), step):
        part = with_intervals[start : start + step]
        values, vectors = np.linalg.eigh(covariance[part])
        root = (vectors * np.sqrt(values.clip(min=0))[:, None]) @ vectors.transpose(0, 2, 1)
        winner = (np.where(known[part], gain[part], -np.inf)[..., None] + root @ noise).argmax(axis=1)
        chance[part] = (winner[:, None] == np.arange(arms)[:, None]).mean(axis=2)
    return chance
