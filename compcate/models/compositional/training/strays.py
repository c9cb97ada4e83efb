"""Outcomes that stand alone or cannot be. Those that recur, as time-outs do, are no strays: they belong in the mean."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtrc

from compcate.arrays import BoolArray, FloatArray, IntArray, quantiles
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.scaling import core_range, is_skewed, small_size
from compcate.models.compositional.training.probe import rough_fit
from compcate.units import Units
from compcate.units.trees import groups

_FEWEST = 20  # rows that a class needs before any can be said to stand alone
_ORDINARY = 0.9  # the share of residuals that set the scale
_TAIL, _TAIL_SCALE = 0.98, 0.7  # by ratio, the scale is at least this much of this quantile, as it is for a normal
_BINS, _BIN_ROWS = 5, 60
_EDGE, _AT_EDGE = 0.005, 2.5
_FAR, _ODD = 5, 2.5  # times that scale: eight and four standard deviations, were the noise normal
_LEAST_SCALE = 0.05  # of the outcomes' own spread, so that a rough fit's misfit on noiseless data is not far
_SLIPS = 1 / 400  # far outcomes recur if there are clearly more than this rate of slips explains
_CLEARLY = 1e-3
_ALIKE = 3  # the ratio within which two far outcomes are of one kind
_SAME, _OFTEN_SAME = 0.02, 5  # they also recur if this many lie as close as this, like a time-out
_CROWD = 20  # times as many outcomes just above 0 as below it make 0 a bound


@dataclass(frozen=True)
class Stray:
    row: int  # in the units
    cause: str

    def described(self, units: Units) -> str:
        return f"{units.place(self.row)}: the outcome {units.outcome[self.row]:g} was set aside, since {self.cause}."


def find_strays(examples: Examples, units: Units, feeds_inputs: bool) -> list[Stray]:
    examples = replace(examples, pooled=examples.pooled[:, : examples.scaling.pools])
    outcome, size = examples.outcome, len(examples.outcome)
    expected, distance, long_tailed, causes = outcome.copy(), np.zeros(size), np.zeros(size, bool), dict[int, str]()
    for own in examples.by_class:
        zero, other = outcome[own] == 0, ~np.isin(outcome[own], (0, 1))
        if (
            len(own) >= _FEWEST
            and not _more_than_slips(other.sum(), len(own))
            and min(zero.sum(), (~zero & ~other).sum()) > other.sum()
        ):
            causes |= dict.fromkeys(own[other].tolist(), "the others of its class are 0 or 1")
            continue
        # Where nearly all are 0, as with claims, the others are what there is to learn, and are judged by each other.
        own = own[~zero] if zero.sum() > _ORDINARY * len(own) else own
        if len(own) >= _FEWEST:
            values = outcome[own]
            (expected[own], distance[own]), long_tailed[own] = _distances(examples.take(own)), is_skewed(values)
            surprising = (np.abs(distance[own]) > _ODD) | (np.mean(values % 1 > 0) < _SLIPS)
            negative = own[_below_zero(values) & surprising]
            causes |= dict.fromkeys(negative.tolist(), "the others of its class are never negative")
            if not _more_than_slips((values == 0).sum(), len(own)):  # a 0 often stands for a missing value
                distance[own[values == 0]] *= _FAR / _ODD

    place = np.full(len(units.tree) + 1, -1)
    place[examples.source] = np.arange(size)
    parent = place[units.parent[examples.source]] if feeds_inputs else np.full(size, -1)
    above = np.append(distance, 0)[parent]
    far, two_above = np.abs(distance) > _FAR, np.append(above, 0)[parent]
    # A slip makes the node that it feeds look far too, in the other direction. That node is not to blame.
    contradicted = (np.minimum(np.abs(distance), np.abs(above)) > _ODD) & (distance * above < 0)
    contradicted &= far | (np.abs(above) > _FAR) & (np.abs(two_above) <= _FAR)
    far |= contradicted
    far[list(causes)] = True
    excused = np.isin(np.arange(size), parent[far])
    recurring = _recurring(examples, far & ~contradicted & ~excused, outcome - expected)
    # Where sizes have a long tail, several wild outcomes in one run are an event, such as a plan that went wrong.
    wild = np.bincount(examples.tree, (distance > _ODD) & ~excused)[examples.tree] > 1
    for row in np.flatnonzero(far & ~excused & ~recurring & ~(wild & long_tailed & (distance > 0))).tolist():
        causes.setdefault(row, f"it stands alone: about {expected[row]:.3g} was expected")
    return [Stray(int(examples.source[row]), causes[row]) for row in sorted(causes)]


def _more_than_slips(count: IntArray | int, among: int) -> BoolArray:
    return np.asarray((count > 1) & (bdtrc(np.maximum(count, 1) - 1, among, _SLIPS) < _CLEARLY))


def _below_zero(values: FloatArray) -> BoolArray:
    negative = values < 0
    if not negative.any() or _more_than_slips(int(negative.sum()), len(values)):
        return negative & False
    mirrored = np.searchsorted(np.sort(values[~negative]), -values, side="right")
    return negative & (mirrored >= _CROWD * (values <= values[negative].max()).sum())


def _distances(examples: Examples) -> tuple[FloatArray, FloatArray]:
    """For one class, each outcome's expected value, and its signed distance from that in ordinary residuals.

    It is the lesser of the distances by difference and by ratio, so that the long tail of a size is not far.
    """
    outcome, scaling, code = examples.outcome, examples.scaling, examples.rows.component[0]
    small = small_size(np.abs(outcome))
    views = np.column_stack([outcome, np.arcsinh(outcome / small)])
    values = np.column_stack([examples.rows.own, examples.pooled[:, : scaling.pools]])
    low, high = core_range(np.sort(outcome))
    within = (values <= scaling.high[code]) & (values >= np.minimum(scaling.low[code], 0))
    trusted = within.all(axis=1) & (low <= outcome) & (outcome <= high)
    least = _LEAST_SCALE * np.diff(np.quantile(views, [1 - _ORDINARY, _ORDINARY], axis=0), axis=0)[0] / 2
    least = least + np.array([small, 1]) * 1e-3
    for _ in range(2):
        fit = rough_fit(examples, views, with_inputs=True, trusted=trusted)
        residual = views - fit
        scale = np.empty(views.shape)
        for own in groups(examples.rows.arm):
            among = own if len(own) >= _FEWEST else np.arange(len(outcome))
            scale[own, 0] = _local_scale(
                np.abs(fit[among, 0]) + least[0], residual[among, 0], np.abs(fit[own, 0]) + least[0]
            )
            scale[own, 1] = quantiles(np.abs(residual[among, 1]), _ORDINARY)[0]
        scale[:, 1] = scale[:, 1].clip(min=np.quantile(np.abs(residual[:, 1]), _TAIL, method="lower") * _TAIL_SCALE)
        distance = np.abs(residual / np.maximum(scale, least))
        trusted &= distance.min(axis=1) < _ODD
    # At the very edge of a covariate's range a rough fit is itself far off.
    continuous = examples.rows.own[:, scaling.levels[code, scaling.own] > _FEWEST]
    low, high = np.quantile(continuous, [_EDGE, 1 - _EDGE], axis=0)
    distance[((continuous < low) | (continuous > high)).any(axis=1)] /= _AT_EDGE
    expected = small * np.sinh(fit[:, 1].clip(-50, 50))
    return expected, np.sign(outcome - expected) * distance.min(axis=1)


def _local_scale(size: FloatArray, residual: FloatArray, at: FloatArray) -> FloatArray:
    """The ordinary residual among outcomes of about these sizes; beyond the largest it grows in proportion."""
    bins = np.array_split(np.argsort(size), int(np.clip(len(size) // _BIN_ROWS, 1, _BINS)))
    sizes, scales = np.array(
        [(*quantiles(size[own], 0.5), *quantiles(np.abs(residual[own]), _ORDINARY)) for own in bins]
    ).T
    return np.interp(at, sizes, scales) * np.maximum(at / sizes[-1], 1)


def _recurring(examples: Examples, far: BoolArray, excess: FloatArray) -> BoolArray:
    """Which far rows have enough like them: in their class and arm, their class, their group or the table."""
    rows, found = examples.rows, np.zeros(len(far), bool)
    for pool in (rows.component * examples.n_arms + rows.arm, rows.component, rows.group, rows.group * 0):
        for code in np.unique(pool[far & ~found]):
            among = int((pool == code).sum())
            for side in (excess > 0, excess < 0):
                own = np.flatnonzero(far & side & (pool == code))
                size = np.log(np.abs(excess[own]))
                ordered = np.sort(size)
                alike, same = (
                    np.searchsorted(ordered, size + width) - np.searchsorted(ordered, size - width)
                    for width in (np.log(_ALIKE), _SAME)
                )
                found[own] |= _more_than_slips(alike, among) | _more_than_slips(len(own) // 2, among)
                found[own] |= same >= _OFTEN_SAME + len(own) // 4
    return found
