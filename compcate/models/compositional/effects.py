"""Effects of units and of components, with intervals and notes, from the members' outcomes under each arm."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from compcate.arrays import FloatArray, IntArray, TextArray
from compcate.models.compositional.fitted import Fitted
from compcate.models.compositional.support import FEW
from compcate.models.estimator import Interval
from compcate.units import Units

_Z = 1.6448536269514722
_RUN_DRAWS = 16


def half_width(by_member: FloatArray, extra_variance: FloatArray | float = 0.0) -> FloatArray:
    """Half of Student's 90% interval for one more member, from those on the last axis; NaN with only one."""
    members = by_member.shape[-1]
    if members == 1:
        return np.full(by_member.shape[:-1], np.nan)
    spread = (1 + 1 / members) * by_member.var(axis=-1, ddof=1)  # their mean is itself uncertain
    return np.sqrt(stdtrit(members - 1, 0.95) ** 2 * spread + _Z**2 * extra_variance)


@dataclass(frozen=True)
class Side:
    """Units or components under one arm."""

    mean: FloatArray  # (n, members)
    extra_variance: FloatArray  # (n,) what the members' spread does not show
    note: TextArray
    rank: IntArray

    def take(self, which: IntArray, absent: float) -> "Side":
        there = which >= 0
        return Side(
            np.where(there[:, None], self.mean[which], absent),
            self.extra_variance[which] * there,
            np.where(there, self.note[which], ""),
            self.rank[which] * there,
        )


def component_outcomes(fitted: Fitted, units: Units, arm: IntArray, interval: Interval) -> tuple[Side, FloatArray]:
    """Each row under its own `arm`, and the doubt (rows,) about those whose class was hardly seen."""
    outcomes, code = fitted.outcomes(units, arm), fitted.features.codes(units)
    count = fitted.support.count[code, arm]
    # Members that all saw the same one or two examples agree for no good reason.
    doubt = np.where(
        count < FEW, (outcomes.mean.mean(axis=1) ** 2 + outcomes.variance.mean(axis=1)) / (1 + count) ** 2, 0
    )
    run = fitted.shared * outcomes.variance.mean(axis=1)
    if interval == "run":
        more = replace(fitted, draws=_RUN_DRAWS).outcomes(units, arm) if 1 < fitted.draws < _RUN_DRAWS else outcomes
        run = more.variance.mean(axis=1)
    return Side(outcomes.mean, run, *fitted.support.notes(units, arm, fitted.modelled(code, arm))), doubt


def _whole_units(fitted: Fitted, units: Units, interval: Interval) -> Side:
    parts, doubt = component_outcomes(fitted, units, units.arm, interval)
    starts = np.cumsum(units.tree_size) - units.tree_size
    if fitted.features.hierarchical:
        mean, run = parts.mean[units.root], parts.extra_variance[units.root]
    else:
        mean, run = np.add.reduceat(parts.mean, starts), np.add.reduceat(parts.extra_variance, starts)
    gravest = np.lexsort((pd.factorize(parts.note, sort=True)[0], -parts.rank, units.tree))[starts]
    return Side(
        mean, fitted.run_factor * run + np.add.reduceat(doubt, starts), parts.note[gravest], parts.rank[gravest]
    )


def _contrast(control: Side, treated: Side) -> pd.DataFrame:
    by_member = treated.mean - control.mean
    effect, half = by_member.mean(axis=1), half_width(by_member, control.extra_variance + treated.extra_variance)
    columns = {
        "y0": control.mean.mean(axis=1),
        "y1": treated.mean.mean(axis=1),
        "effect": effect,
        "lower": effect - half,
        "upper": effect + half,
        "note": np.where(treated.rank > control.rank, treated.note, control.note),
    }
    return pd.DataFrame(columns)


def unit_effects(fitted: Fitted, units: Units, interval: Interval) -> pd.DataFrame:
    return _contrast(*(_whole_units(fitted, units.under(arm), interval) for arm in (0, 1)))


def component_effects(fitted: Fitted, units: Units, interval: Interval) -> pd.DataFrame:
    pairs, sides = units.paired_components(), []
    for arm in (0, 1):
        trees = units.under(arm)
        side, doubt = component_outcomes(fitted, trees, trees.arm, interval)
        place = np.full(len(units.tree) + 1, -1)
        place[units.rows_of(units.tree_of[:, arm])] = np.arange(len(doubt))
        unknown = units.other_arm_unknown & (units.tree_arm[units.tree_of[:, 0]] != arm)
        lost = unknown[trees.unit]
        side = Side(
            np.where(lost[:, None], np.nan, side.mean),
            side.extra_variance + doubt,
            np.where(lost, f"Missing: the unit's tree under treatment {arm} is not known.", side.note),
            side.rank + lost * (side.rank.max() + 10),
        )
        sides.append(side.take(place[pairs[f"row{arm}"]], np.nan if fitted.features.hierarchical else 0))
    arms = np.select([pairs["row0"] < 0, pairs["row1"] < 0], ["treated", "control"], "both")
    return pd.concat([pairs[["unit_id", "node_id", "component"]].assign(arms=arms), _contrast(*sides)], axis=1)
