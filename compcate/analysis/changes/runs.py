"""Which runs are compared, and the weights that give both arms the same mix of units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.wording import percent
from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.models.propensity import DoublyRobust, unit_features
from compcate.units import Composition, Flattening, Units, trees
from compcate.units.covariates import Encoding

FEWEST_RUNS = 3  # of each arm; with fewer there is no spread to speak of
_FEWEST_TO_LEARN = 10  # runs of each arm, for a model of the chances
_RUNS_IN_BAND = 15  # of each arm, in a band of like expected outcomes
_MOST_BANDS = 20
_MOST_ENDPOINTS = 32  # that the model of the chances tells apart; all are strata
_BLOCKS = 50  # of requests that ran close together, and so met the same queues
_EXACT_VISITS = 4  # more visits to a canary's service are told apart by their order of magnitude


@dataclass(frozen=True, eq=False)
class Runs:
    """Each array has an entry for each tree of `units`."""

    units: Units
    outcome: FloatArray
    side: IntArray  # 0 for control, 1 for treated
    stratum: IntArray  # each has runs of both sides, and has the same share of either side's weight
    weight: FloatArray  # within its stratum and side
    cluster: IntArray  # runs that are not independent share one
    notes: tuple[str, ...]


def is_traced(units: Units) -> bool:
    """Whether the units are requests with their spans' times."""
    return units.timing is not None and not np.isnan(units.timing).all()


def comparable_runs(units: Units, composition: Composition, control: int, treated: int, seed: int) -> Runs:
    traced, notes = is_traced(units), []
    totals = units.tree_outcomes(composition)
    under = [np.bincount(units.tree, units.arm == arm, len(totals)) for arm in (control, treated)]
    whole = (under[0] == units.tree_size) | (under[1] == units.tree_size)
    usable = (under[0] + under[1] == units.tree_size if traced else whole) & ~np.isnan(np.fmax(totals, units.at_least))
    every, units, side = units, units.take_trees(np.flatnonzero(usable)), (under[1] > 0)[usable].astype(int)
    _require_both(side, units, (control, treated), "")
    outcome = np.where(np.isnan(totals[usable]), units.at_least, totals[usable])
    if cut := int(np.isnan(totals[usable]).sum()):
        notes.append(f"Runs that were cut short count at their limit, which is less than they took: {cut:,}.")

    runs_of_unit = np.bincount(2 * units.tree_unit + side, minlength=2 * len(units)).reshape(-1, 2)
    weight, kept = 1 / runs_of_unit[units.tree_unit, side], np.ones(len(side), bool)
    stratum: IntArray = np.zeros(len(side), np.int64)
    cluster = units.tree_unit
    if not runs_of_unit.all():
        if traced:
            stratum, cluster = units.component[units.root], units.tree_unit // max(1, len(units) // _BLOCKS)
            if not whole[usable].all():
                visits, note = _visits(units, treated, side)
                stratum, kept = stratum * (visits.max() + 1) + visits, visits > 0
                notes.append(note)
        eligible = kept
        kept = _on_both_sides(stratum, side, kept)
        features = _known_before(every, traced)[usable]
        if features.shape[1] and np.bincount(side[kept], minlength=2).min() >= _FEWEST_TO_LEARN:
            rows = np.flatnonzero(kept)
            fit = DoublyRobust.cross_fit(features[rows], side[rows], outcome[rows], 2, seed=seed)
            weight[rows] *= fit.inverse_chance[np.arange(len(rows)), side[rows]]
            stratum[rows] = _bands(stratum[rows], side[rows], fit.expected.mean(axis=1))
            kept[rows] = ~_lacks_overlap(fit.chance, np.bincount(side[rows]) / len(rows))
            kept = _on_both_sides(stratum, side, kept)
        elif features.shape[1]:
            notes.append(f"With under {_FEWEST_TO_LEARN} runs in an arm, covariates are not adjusted for.")
        _require_both(side[kept], units, (control, treated), " that are like those of the other")
        if lost := int((eligible & ~kept).sum()):
            like = "to the same endpoint and like them" if traced else "like them"
            notes.append(
                f"Left out, because the other arm has too few runs {like}: {lost:,} of {int(eligible.sum()):,} runs."
            )
    rows = np.flatnonzero(kept)
    stratum, cluster = (pd.factorize(codes[rows])[0] for codes in (stratum, cluster))
    return Runs(units.take_trees(rows), outcome[rows], side[rows], stratum, weight[rows], cluster, tuple(notes))


def _lacks_overlap(chance: FloatArray, share: FloatArray) -> BoolArray:
    """(runs,) where an arm has under a tenth of its overall share. A canary is rare for all, and lacks nothing."""
    return np.asarray((chance < share / 10).any(axis=1))


def _require_both(side: IntArray, units: Units, arms: tuple[int, int], which: str) -> None:
    for count, arm in zip(np.bincount(side, minlength=2), arms, strict=True):
        if count < FEWEST_RUNS:
            raise InputError(
                f"A comparison needs at least {FEWEST_RUNS} measured runs of each arm{which}. "
                f"Arm {quoted(units.arm_labels[arm])} has {count}."
            )


def _on_both_sides(stratum: IntArray, side: IntArray, kept: BoolArray) -> BoolArray:
    counts = np.bincount(2 * stratum + side, kept, 2 * stratum.max() + 2).reshape(-1, 2)
    return kept & counts[stratum].all(axis=1)


def _visits(units: Units, treated: int, side: IntArray) -> tuple[IntArray, str]:
    """(trees,) how often a request entered a service under test. The more often, the likelier it met the canary."""
    group = pd.factorize(np.array([group or name for group, name in zip(units.groups, units.classes, strict=True)]))[0]
    group, is_root, is_treated = group[units.component], units.parent < 0, units.arm == treated
    tested = np.isin(group, group[is_treated & (is_root | ~is_treated[units.parent])])
    entry = tested & (is_root | (group != group[units.parent]))
    visits = np.bincount(units.tree, entry).astype(np.int64)
    share = is_treated[entry & (side[units.tree] == 1)].mean()
    note = "Requests that met a treated span are compared with those that went to the same service and met none."
    if share < 0.95:
        note += f" Only {percent(share)} of their visits were treated, so treating all would change more."
    coarse = _EXACT_VISITS + np.log2(np.maximum(visits, 1) / _EXACT_VISITS).astype(np.int64)
    return np.where(visits > _EXACT_VISITS, coarse, visits), note


def _known_before(units: Units, traced: bool) -> FloatArray:
    """(trees, columns) what treatment cannot have changed. A request's spans, and a lone plan, may be its doing."""
    if not traced and not units.other_arm_unknown.any():
        return unit_features(units, Flattening.learn(units.under(0), by_depth=False))[units.tree_unit]
    encoding = Encoding.learn(units)
    values = pd.DataFrame(encoding.apply(units), columns=encoding.names)
    if not traced:
        return values.filter(regex="^unit_").to_numpy()[units.root]
    if not encoding.names:
        return np.empty((len(units.root), 0))
    endpoint = units.component[units.root]
    commonest = np.argsort(-np.bincount(endpoint), kind="stable")[: min(_MOST_ENDPOINTS, len(set(endpoint)))]
    return np.column_stack([values.groupby(units.tree).max().to_numpy(), endpoint[:, None] == commonest])


def _bands(stratum: IntArray, side: IntArray, expected: FloatArray) -> IntArray:
    """Each stratum cut by the expected outcome, which corrects what the weights miss and narrows the intervals."""
    finer = stratum * _MOST_BANDS
    for rows in filter(len, trees.groups(stratum)):
        count = int(np.clip(np.bincount(side[rows], minlength=2).min() // _RUNS_IN_BAND, 1, _MOST_BANDS))
        band = np.searchsorted(np.quantile(expected[rows], np.arange(1, count) / count), expected[rows])
        both = np.flatnonzero(np.bincount(2 * band + side[rows], minlength=2 * count).reshape(-1, 2).all(axis=1))
        finer[rows] += np.searchsorted(both, band).clip(max=len(both) - 1) if len(both) else 0
    return finer
