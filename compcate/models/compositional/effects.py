"""Effects of units and of components, with intervals and notes, from the members' outcomes under each arm."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.inference.fitted import Fitted
from compcate.models.compositional.support import FEW
from compcate.models.contrast import Z_90, Contrast
from compcate.models.notes import Notes
from compcate.models.question import Interval, Question
from compcate.units import ADDITIVE, Units

_RUN_DRAWS = 16


def half_width(by_member: FloatArray, extra_variance: FloatArray | float = 0.0) -> FloatArray:
    """Half of Student's 90% interval for one more member, from those on the last axis; NaN with only one."""
    members = by_member.shape[-1]
    if members == 1:
        return np.full(by_member.shape[:-1], np.nan)
    spread = (1 + 1 / members) * by_member.var(axis=-1, ddof=1)  # their mean is itself uncertain
    return np.sqrt(stdtrit(members - 1, 0.95) ** 2 * spread + Z_90**2 * extra_variance)


@dataclass(frozen=True)
class Side:
    """Units or components under one arm."""

    mean: FloatArray  # (n, members)
    extra_variance: FloatArray  # (n,) what the members' spread does not show
    notes: Notes

    def take(self, which: IntArray, absent: float) -> "Side":
        there = which >= 0
        return Side(
            np.where(there[:, None], self.mean[which], absent),
            self.extra_variance[which] * there,
            self.notes.take(which).only(there),
        )


def component_outcomes(fitted: Fitted, units: Units, arm: IntArray, interval: Interval) -> tuple[Side, FloatArray]:
    """Each row under its own `arm`, and the doubt (rows,) about those whose class was hardly seen."""
    outcomes, code = fitted.outcomes(units, arm), fitted.features.codes(units)
    count = fitted.support.count[code, arm]
    # Members that all saw the same one or two examples agree for no good reason.
    doubt = np.where(
        count < FEW, (outcomes.mean.mean(axis=1) ** 2 + outcomes.variance.mean(axis=1)) / (1 + count) ** 2, 0
    )
    run = fitted.misfit * outcomes.variance.mean(axis=1)
    if interval == "run":
        more = replace(fitted, draws=_RUN_DRAWS).outcomes(units, arm) if 1 < fitted.draws < _RUN_DRAWS else outcomes
        run = more.variance.mean(axis=1)
    return Side(outcomes.mean, run, fitted.support.notes(units, arm, fitted.modelled(code, arm))), doubt


def _whole_units(fitted: Fitted, units: Units, interval: Interval) -> Side:
    parts, doubt = component_outcomes(fitted, units, units.arm, interval)
    mean, run = (fitted.features.composition.total(units, each) for each in (parts.mean, parts.extra_variance))
    extra = fitted.run_factor * run + ADDITIVE.total(units, doubt)
    return Side(mean, extra, parts.notes.gravest(units.tree, len(mean)))


def _contrast(control: Side, treated: Side) -> Contrast:
    half = half_width(treated.mean - control.mean, control.extra_variance + treated.extra_variance)
    # Of two notes of a kind, the control's is shown.
    notes = control.notes | treated.notes.only(treated.notes.kind > control.notes.kind)
    return Contrast.of(control.mean.mean(axis=1), treated.mean.mean(axis=1), half, notes)


def unit_effects(fitted: Fitted, question: Question) -> list[Contrast]:
    fitted.support.check_columns(question.units)
    sides = {arm: _whole_units(fitted, question.under(arm), question.interval) for arm in question.arms}
    return [_contrast(sides[control], sides[treated]) for control, treated in question.pairs]


def _components(fitted: Fitted, question: Question, arm: int) -> Side:
    """The rows of `question.under(arm)`."""
    trees = question.under(arm)
    side, doubt = component_outcomes(fitted, trees, trees.arm, question.interval)
    lost = question.unknown(arm)[trees.unit]
    notes = side.notes.only(~lost) | question.unknown_notes(arm).take(trees.unit)
    return Side(np.where(lost[:, None], np.nan, side.mean), side.extra_variance + doubt, notes)


def component_effects(fitted: Fitted, question: Question) -> pd.DataFrame:
    units, tables, places = question.units, [], []
    fitted.support.check_columns(units)
    sides = {arm: _components(fitted, question, arm) for arm in question.arms}
    for number, pair in enumerate(question.pairs):
        shared, found = units.paired_rows(*map(question.trees, pair)), []
        for arm, rows in zip(pair, (shared["row0"], shared["row1"]), strict=True):
            position = np.full(len(units.tree) + 1, -1)
            position[units.rows_of(question.trees(arm))] = np.arange(len(sides[arm].mean))
            found.append(sides[arm].take(position[rows], fitted.features.composition.absent))
        places.append(units.unit[np.maximum(shared["row0"], shared["row1"])] * len(question.pairs) + number)
        keys = question.keys.iloc[places[-1]].reset_index()
        arms = np.select([shared["row0"] < 0, shared["row1"] < 0], ["treated", "control"], "both")
        names = shared[["node_id", "component"]].assign(arms=arms)
        tables.append(pd.concat([keys, names, _contrast(*found).to_pandas()], axis=1))
    return pd.concat(tables).iloc[np.argsort(np.concatenate(places), kind="stable")].reset_index(drop=True)
