"""`changes`: two arms' measured outcomes side by side, as if both had the same mix of units."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from compcate.analysis.changes import sentences, statistics
from compcate.analysis.changes.runs import Runs, comparable_runs, is_traced
from compcate.analysis.changes.statistics import STATISTICS
from compcate.analysis.wording import Terms
from compcate.arrays import FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.units import ADDITIVE, CompositionLike, Units, arm_named, composition_named, trees

_FIGURES = ["control", "treated", "change", "lower", "upper", "unadjusted"]
_ROUNDING = 1e-9  # of the largest outcome, or of a millisecond: a smaller change is the arithmetic's own


@dataclass(frozen=True, eq=False)
class Changes:
    """Every table has `control`, `treated`, their `change`, its 90% interval, and the change `unadjusted` for the mix.

    `groups` and `classes` split the mean change of an additive outcome, the largest rise first. They also have the
    number of components in a unit under each arm, and whether the change is `clear` of chance among all the rows.
    """

    overall: pd.DataFrame  # by statistic
    groups: pd.DataFrame  # by component_group, such as a service; no rows unless components are measured and add up
    classes: pd.DataFrame
    endpoints: pd.DataFrame  # by the root's class and statistic; no rows except for traces
    distribution: pd.DataFrame  # by level, each arm's quantile
    runs: tuple[int, int]  # compared, of control and treated
    notes: tuple[str, ...]
    terms: Terms
    traced: bool

    @property
    def headline(self) -> str:
        """The answer in two or three sentences."""
        return sentences.headline(self.overall, self.groups, self.terms)

    def text(self) -> str:
        """The headline, the tables' first rows and the notes."""
        tables = sentences.tables(self.overall, self.groups, self.classes, self.endpoints, self.terms, self.traced)
        compared = (
            f"Compared: {self.runs[0]:,} runs of {self.terms.arm(0)} and {self.runs[1]:,} of {self.terms.arm(1)}."
        )
        return "\n\n".join([self.headline, *tables, "\n".join([compared, *self.notes])])

    def to_pandas(self) -> pd.DataFrame:
        """All four tables as one, with the columns `level`, `name` and `statistic` first."""
        parts = [
            self.overall.reset_index().assign(level="all", name=""),
            self.groups.rename_axis("name").reset_index().assign(level="group", statistic="mean"),
            self.classes.rename_axis("name").reset_index().assign(level="class", statistic="mean"),
            self.endpoints.rename_axis(["name", "statistic"]).reset_index().assign(level="endpoint"),
        ]
        table = pd.concat([part for part in parts if len(part)], ignore_index=True)
        first = ["level", "name", "statistic", *_FIGURES]
        return table[[*first, *table.columns.difference([*first, "note"], sort=False), "note"]]


def changes(
    units: Units,
    composition: CompositionLike | None = None,
    *,
    treated: str | int | None = None,
    control: str | int = 0,
    terms: Terms | None = None,
    seed: int = 0,
) -> Changes:
    """How the mean, p50, p95 and p99 of the measured outcome differ between two arms, and where the change arises.

    Both arms are weighted to their joint mix of units. Traces need no `composition`, and are matched by endpoint and
    covariates; other units by their trees and covariates. `treated` is needed where there are more than two arms.
    """
    traced = is_traced(units)
    if composition is None and not traced:
        raise InputError("Say how outcomes combine: the composition is hierarchical or additive.")
    combined = composition_named(composition or ADDITIVE)
    arms = _pair(units, control, treated)
    labels = ("control", "treated") if units.arm_labels == ("0", "1") else units.arm_labels
    usual = Terms("response time", "ms") if traced else Terms()
    terms = terms or replace(usual, arms=(labels[arms[0]], labels[arms[1]]))
    runs = comparable_runs(units, combined, *arms, seed)
    units, everything = runs.units, np.arange(len(runs.side))

    by_part = not combined.feeds_inputs and not np.isnan(units.outcome).any()
    shape = (len(runs.side), len(units.classes))
    amounts, counts = (
        sparse.csr_array((values, (units.tree, units.component)), shape)
        for values in (np.nan_to_num(units.outcome), np.ones(len(units.tree)))
    )
    endpoints = {
        units.classes[code]: rows
        for code, rows in enumerate(trees.groups(units.component[units.root]) if traced else [])
        if len(set(runs.side[rows])) == 2
    }
    chunks: list[list[FloatArray]] = []
    for weight in statistics.weights(runs, seed):
        if not chunks:
            as_is = weight[0]
        per_class = _sides(runs, weight, amounts)
        chunks.append([per_class, *(_summaries(runs, rows, weight) for rows in (everything, *endpoints.values()))])
    per_class, whole, *per_endpoint = (np.concatenate(draws) for draws in zip(*chunks, strict=True))

    even = (1 / np.bincount(runs.side)[runs.side])[None]
    parts = _Parts(per_class, _sides(runs, even, amounts)[0], _sides(runs, as_is[None], counts)[0])
    wider = statistics.widening(runs, everything)
    groups = [group or name for group, name in zip(units.groups, units.classes, strict=True)]
    by_endpoint = {
        name: _statistics(runs, rows, draws, as_is).assign(
            share_control=np.mean(runs.side[rows] == 0) * len(rows) / np.sum(runs.side == 0),
            share_treated=np.mean(runs.side[rows] == 1) * len(rows) / np.sum(runs.side == 1),
            mostly_in=_largest(groups, ((2 * runs.side[rows] - 1) * as_is[rows]) @ amounts[rows]),
        )
        for (name, rows), draws in zip(endpoints.items(), per_endpoint, strict=True)
    }
    ranked = sorted(by_endpoint, key=lambda name: -by_endpoint[name]["change"].iloc[0] * as_is[endpoints[name]].sum())
    empty = pd.MultiIndex.from_arrays([[], []], names=["endpoint", "statistic"])
    rows_shown = slice(None if by_part else 0)
    return Changes(
        overall=_statistics(runs, everything, whole, as_is),
        groups=parts.table(groups, wider).rename_axis("group").iloc[rows_shown],
        classes=parts.table(list(units.classes), wider).rename_axis("class").iloc[rows_shown],
        endpoints=pd.concat({name: by_endpoint[name] for name in ranked}, names=["endpoint"])
        if ranked
        else pd.DataFrame(index=empty, columns=_FIGURES),
        distribution=_distribution(runs, as_is),
        runs=(int(np.sum(runs.side == 0)), int(np.sum(runs.side == 1))),
        notes=runs.notes,
        terms=terms,
        traced=traced,
    )


def _pair(units: Units, control: str | int, treated: str | int | None) -> tuple[int, int]:
    first = arm_named(units.arm_labels, control)
    if treated is None and units.n_arms > 2:
        others = ", ".join(quoted(label) for arm, label in enumerate(units.arm_labels) if arm != first)
        raise InputError(f"There are {units.n_arms} arms. Say which is the treated one (--treated): {others}.")
    second = 1 - first if treated is None else arm_named(units.arm_labels, treated)
    if first == second:
        raise InputError(f"The control and the treated arm are both {quoted(units.arm_labels[first])}.")
    return first, second


def _sides(runs: Runs, weight: FloatArray, amounts: sparse.csr_array) -> FloatArray:
    """(draws, sides, classes) the weighted mean of each class's amount in a run."""
    return np.stack([(weight * (runs.side == side)) @ amounts for side in (0, 1)], axis=1)


def _summaries(runs: Runs, rows: IntArray, weight: FloatArray) -> FloatArray:
    """(draws, sides, statistics) of these runs."""
    sides = (rows[runs.side[rows] == side] for side in (0, 1))
    return np.stack([statistics.summaries(runs.outcome[own], weight[:, own]) for own in sides], axis=1)


def _figures(draws: FloatArray, unadjusted: FloatArray, wider: float) -> dict[str, FloatArray]:
    change = draws[:, 1] - draws[:, 0]
    columns = (*draws[0], change[0], *statistics.interval(change, wider), unadjusted[1] - unadjusted[0])
    return dict(zip(_FIGURES, columns, strict=True))


def _statistics(runs: Runs, rows: IntArray, draws: FloatArray, as_is: FloatArray) -> pd.DataFrame:
    unadjusted = _summaries(runs, rows, np.ones((1, len(as_is))))[0]
    figures = _figures(draws, unadjusted, statistics.widening(runs, rows))
    table = pd.DataFrame(figures, pd.Index(STATISTICS, name="statistic")).assign(note="")
    count = min(statistics.effective_count(as_is[rows[runs.side[rows] == side]]) for side in (0, 1))
    for name in STATISTICS:
        if round(count) < (needed := statistics.runs_needed(name)):
            table.loc[name, ["lower", "upper"]] = np.nan
            table.loc[name, "note"] = f"Too few runs for an interval: it needs about {needed} like runs in each arm."
    return table


@dataclass(frozen=True, eq=False)
class _Parts:
    draws: FloatArray  # (draws, sides, classes)
    unadjusted: FloatArray  # (sides, classes)
    counts: FloatArray  # (sides, classes)

    def table(self, name_of_class: list[str], wider: float) -> pd.DataFrame:
        code, names = pd.factorize(np.array(name_of_class, object))
        member = statistics.indicators(code, len(names)).toarray()
        draws, counts = self.draws @ member, self.counts @ member
        table = pd.DataFrame(_figures(draws, self.unadjusted @ member, wider), pd.Index(names, dtype="str"))
        table["clear"] = statistics.stand_out(draws[:, 1] - draws[:, 0], wider)
        table["clear"] &= table["change"].abs() > _ROUNDING * np.abs(draws[0]).max()
        table["count_control"], table["count_treated"] = counts
        return table[counts.any(axis=0)].sort_values("change", ascending=False, kind="stable")


def _largest(groups: list[str], change_by_class: FloatArray) -> str:
    sizes = pd.Series(change_by_class).groupby(np.array(groups, object)).sum().abs()
    return str(sizes.idxmax()) if sizes.max() > _ROUNDING else ""


def _distribution(runs: Runs, weight: FloatArray) -> pd.DataFrame:
    levels = pd.Index(np.arange(1, 100) / 100, name="level")
    sides = {name: runs.side == side for side, name in enumerate(_FIGURES[:2])}
    return pd.DataFrame(
        {
            name: np.quantile(runs.outcome[own], levels, weights=weight[own], method="inverted_cdf")
            for name, own in sides.items()
        },
        levels,
    )
