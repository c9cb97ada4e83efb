"""What-ifs on the critical path: measured requests played again, with some spans faster or slower."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.analysis.changes import STATISTICS
from compcate.analysis.changes.runs import is_traced
from compcate.analysis.changes.statistics import summaries
from compcate.analysis.wording import number
from compcate.arrays import BoolArray, FloatArray
from compcate.errors import InputError, quoted
from compcate.traces.critical_path import critical_times, own_times, replayed
from compcate.units import Units, arm_named, trees

MAX_DELAY = 1e9  # milliseconds
_HIDDEN = 0.05  # the share of a change that siblings must hide for it to be said


@dataclass(frozen=True, eq=False)
class Retimed:
    """The same requests as they were measured and as they would have been, row for row."""

    before: Units
    after: Units
    own_change: FloatArray  # (rows,) in each span's own time
    notes: tuple[str, ...] = ()

    @property
    def requests(self) -> pd.DataFrame:
        """By unit id: `before`, `after`, `change`, and `in_spans`, the change if every span were on the path."""
        before, after = (units.tree_outcomes("additive") for units in (self.before, self.after))
        in_spans = np.bincount(self.before.tree, self.own_change)
        columns = {"before": before, "after": after, "change": after - before, "in_spans": in_spans}
        return pd.DataFrame(columns, self.before.ids[self.before.tree_unit]).round(6)

    @property
    def overall(self) -> pd.DataFrame:
        """By statistic: `before`, `after` and `change`."""
        requests = self.requests
        even = np.ones((1, len(requests)))
        columns = {name: summaries(requests[name].to_numpy(), even)[0] for name in ("before", "after")}
        table = pd.DataFrame(columns, pd.Index(STATISTICS, name="statistic"))
        return table.assign(change=table["after"] - table["before"])

    @property
    def headline(self) -> str:
        requests = self.requests
        mean = requests.mean()
        subject = "The request" if len(requests) == 1 else f"On average, the {len(requests):,} requests"
        said = f"{subject} would take {number(mean['after'])} ms in place of {number(mean['before'])} ms"
        said += f", a change of {number(mean['change'], signed=True)} ms."
        if abs(mean["in_spans"] - mean["change"]) > _HIDDEN * abs(mean["in_spans"]) + 1e-6:
            said += (
                f" The spans themselves change by {number(mean['in_spans'], signed=True)} ms; "
                "the rest is hidden by work that runs beside them."
            )
        return said


def retime(
    units: Units,
    *,
    speed_up: Mapping[str, float] | None = None,
    delay: Mapping[str, float] | None = None,
    swap: Sequence[str] = (),
    with_calls: bool = False,
    arm: str | int | None = None,
    other: str | int | None = None,
    requests: Sequence[str] | None = None,
) -> Retimed:
    """Play measured requests again. A span that is sped up gains no more than its parallel siblings allow.

    Spans are named by their service, their class or their id.

    Parameters
    ----------
    units
        From `read_traces`, or a table that it wrote.
    speed_up
        By name, the percentage to take off the spans' own time. With `with_calls`, also off all that they call.
    delay
        By name, the milliseconds to add: to each such span, or once to each call of a service.
    swap
        These spans take the own times of the `other` arm, rank for rank, as in releasing or rolling back one service.
    arm
        Play only the requests that are wholly under this arm. With `swap`, the control by default.
    requests
        Play only these, by unit id.
    """
    if not is_traced(units):
        raise InputError("These units have no times of spans. Make the table with `compcate traces`.")
    if not (speed_up or delay or swap):
        raise InputError("Name some spans to speed up, to delay or to swap.")
    if swap and arm is None and requests is None:
        arm = 0
    played = _played(units if requests is None else units.select(requests), arm)
    start, end = _times(played)
    own = np.nan_to_num(own_times(played.parent, start, end))
    factor, added, notes = np.ones(len(own)), np.zeros(len(own)), []
    if swap:
        rows = np.flatnonzero(np.any([_named(played, name) for name in swap], axis=0))
        swapped, unseen = _swapped(units, played, rows, own, other)
        factor = np.where(own > 0, swapped / np.where(own > 0, own, 1), 1)
        added = np.where(own > 0, 0, swapped)
        notes += [f"Kept as they are, since the other arm has none: {', '.join(map(quoted, unseen))}."] * bool(unseen)
    for name, share in (speed_up or {}).items():
        if not 0 <= share <= 100:
            raise InputError(f"{quoted(name)} is to be {share:g}% faster; that must be from 0 to 100.")
        chosen = _named(played, name)
        factor[_with_descendants(played, chosen) if with_calls else chosen] *= 1 - share / 100
    for name, ms in (delay or {}).items():
        if not (math.isfinite(ms) and 0 <= ms <= MAX_DELAY):
            raise InputError(f"The delay of {quoted(name)} is {ms:g} ms; it must be from 0 to {MAX_DELAY:g}.")
        chosen = _named(played, name)
        added[chosen & ((played.parent < 0) | ~chosen[played.parent])] += ms
    new_start, new_end = replayed(played.parent, start, end, factor, added)
    outcome = critical_times(played.parent, new_start, new_end)
    after = replace(played, outcome=outcome, timing=np.column_stack([new_start, new_end]))
    return Retimed(played, after, np.where(np.isnan(end), 0, own * (factor - 1) + added), tuple(notes))


def _played(units: Units, arm: str | int | None) -> Units:
    kept = ~np.isnan(_times(units)[1][units.root] - _times(units)[0][units.root])
    if arm is not None:
        kept &= units.tree_arm == arm_named(units.arm_labels, arm)
    if not kept.any():
        raise InputError("No request with times is " + ("among these." if arm is None else f"under arm {quoted(arm)}."))
    return replace(units, unit_outcome=np.full(len(kept), np.nan)).take_trees(np.flatnonzero(kept))


def _times(units: Units) -> tuple[FloatArray, FloatArray]:
    assert units.timing is not None
    return units.timing[:, 0], units.timing[:, 1]


def _named(units: Units, name: str) -> BoolArray:
    """(rows,) the spans of this service, or of this class, or with this id."""
    of_class = (np.array(units.groups, object) == name) | (np.array(units.classes, object) == name)
    chosen = of_class[units.component] | (units.node_id == name)
    if not chosen.any():
        present = np.unique(units.component)
        services = sorted({units.groups[code] for code in present})
        near = difflib.get_close_matches(name, [*services, *(units.classes[code] for code in present)])
        hint = f"The nearest: {', '.join(map(quoted, near))}" if near else f"Services: {', '.join(services[:20])}"
        raise InputError(f"These requests have no service, class or span {quoted(name)}. {hint}.")
    return chosen


def _with_descendants(units: Units, chosen: BoolArray) -> BoolArray:
    chosen = chosen.copy()
    for rows in trees.groups(units.depth)[2:]:
        chosen[rows] |= chosen[units.parent[rows]]
    return chosen


def _swapped(
    units: Units, played: Units, rows: np.ndarray, own: FloatArray, other: str | int | None
) -> tuple[FloatArray, list[str]]:
    """Own times, in which each of `rows` has the other arm's time of the same rank within its class."""
    if other is None and units.n_arms > 2:
        raise InputError(f"There are {units.n_arms} arms. Say whose times to swap in (--other).")
    seen = own_times(units.parent, *_times(units))
    known = pd.Series(seen).dropna()
    times = {
        key: np.sort(part.to_numpy())
        for key, part in known.groupby([units.component[known.index], units.arm[known.index]])
    }
    swapped, unseen = own.copy(), set()
    for (code, arm), part in pd.Series(rows).groupby([played.component[rows], played.arm[rows]]):
        theirs = times.get((code, 1 - arm if other is None else arm_named(units.arm_labels, other)))
        if theirs is None or (code, arm) not in times:
            unseen.add(units.classes[code])
            continue
        ours, at = times[code, arm], part.to_numpy()
        rank = (np.searchsorted(ours, own[at]) + np.searchsorted(ours, own[at], "right")) / (2 * len(ours))
        swapped[at] = np.quantile(theirs, rank, method="inverted_cdf")
    return swapped, sorted(unseen)
