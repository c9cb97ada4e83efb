"""P(Y | do(X)) from a diagram and a study's table, by whichever method suits its columns.

Discrete columns go to EM4CI. With continuous ones, an adjustment set goes to the doubly robust estimator; where the
diagram has none, they are binned, and the answer says what that may cost.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Literal

import numpy as np
import pandas as pd

from compcate.diagrams import Diagram, Estimand, Query, identify
from compcate.diagrams.diagram import Edge, Names
from compcate.diagrams.query import Variables, names_in
from compcate.em4ci import EM4CI
from compcate.em4ci.answer import LEVEL, Answer, Control, check_level
from compcate.em4ci.estimator import relevant_part
from compcate.em4ci.rejections import Rejection, note_on, rejections
from compcate.em4ci.samples import MAX_STATES, Observations, Reading, SampleSource, bin_count, read_observations
from compcate.errors import InputError, listed, quoted
from compcate.progress import Progress

_CONDITION_BINS = 4  # quarters of a continuous variable that is set or given
_MOST_ARMS = 16
_MOST_CONTEXTS = 100_000  # of an outcome's table; past this, adjustment needs no table
_MOST_BINNED_CELLS = 20_000
_FEWEST_BINS = 4  # so that half as many are still two


@dataclass(frozen=True, eq=False)
class Effect:
    """An answer, and how it came about."""

    estimand: Estimand
    answer: Answer
    method: Literal["EM4CI", "doubly robust"]
    observations: Observations  # as they were read
    rejected: list[Rejection]
    bins: dict[str, int]  # of each variable that was binned
    model: EM4CI | None = None
    level: float = LEVEL

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cell, with its `probability` or `mean`, its interval and a note."""
        return self.answer.table(self.level)

    def contrasts(self, control: Control = None) -> pd.DataFrame:
        """The table, with each cell's difference from the control (by default the first state) and ratio to it."""
        return self.answer.table(self.level, True, control)

    @property
    def how(self) -> str:
        """The method, in a sentence or two."""
        through = self.estimand.through
        if self.method == "doubly robust":
            text = f"Adjusted for {listed(through, 20)} by the doubly robust estimator." if through else "Plain means."
        else:
            text = "Learned by EM4CI."
        if self.bins:
            text += f" Binned: {', '.join(f'{quoted(name)} in {count}' for name, count in self.bins.items())}."
        if self.answer.binning is not None:
            text += (
                f" With half as many bins the answer moves by up to {np.abs(self.answer.binning).max():.2g}; "
                "the intervals are wider by that."
            )
        return text

    def sentence(self, control: Control = None) -> str:
        """The difference and the ratio, where the table has one comparison to make; otherwise ""."""
        query, states = self.answer.query, self.answer.states
        if len(query.do) != 1 or len(query.outcome) != 1 or query.given or len(states[query.do[0]]) != 2:
            return ""
        (x,), (y,), (base,) = query.do, query.outcome, self.answer.control(control)
        chosen = tuple(pair for pair in query.chosen if pair[0] == y)
        table = replace(self.answer, query=replace(query, chosen=chosen)).table(self.level, True, control)
        rows = table[table[x] != states[x][base]]
        if len(rows) > 2:
            return ""
        row = rows.iloc[-1]

        def amount(kind: str, form: str) -> str:
            value, lower, upper = (format(row[kind + end], form) for end in ("", "_lower", "_upper"))
            return value if lower.endswith("nan") else f"{value} ({100 * self.level:g}% interval {lower} to {upper})"

        what = f"the mean of {quoted(y)}" if self.answer.outcome_range else f"the chance of {y} = {quoted(row[y])}"
        ratio = f", a ratio of {amount('ratio', '.3g')}" if np.isfinite(row["ratio"]) else ""
        setting = f"Setting {x} to {quoted(row[x])} instead of {quoted(states[x][base])}"
        return f"{setting} changes {what} by {amount('difference', '+.3g')}{ratio}."


def effect(
    diagram: Diagram,
    samples: SampleSource,
    outcome: Variables,
    do: Variables = (),
    given: Variables = (),
    *,
    level: float = LEVEL,
    count: str | None = None,
    missing: Names = (),
    as_typed: Names = (),
    sheet: str | None = None,
    whole_network: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Effect:
    """The outcome's distribution, or its mean if it is continuous, under each setting of the `do` variables.

    samples: a DataFrame or a file. `count`, `missing`, `as_typed` and `sheet` say how to read it, as in `Reading`.
    whole_network: learn every table, and not only those that the query needs.
    settings: those of `EM4CI`, such as `k` and `random_state`.
    """
    check_level(level)
    diagram = diagram.called(names_in(outcome, do, given))
    query = Query.of(diagram, outcome, do, given)
    read = read_observations(samples, diagram, Reading(count, missing, as_typed, sheet))
    estimand = replace(identify(diagram, query.outcome, query.do, query.given), query=query)
    model = EM4CI(diagram).set_params(**settings)
    rejected = rejections(diagram, read, query.variables)
    rejected = rejected if whole_network else _excused(rejected, diagram, estimand)
    data, bins = _with_discrete_conditions(read, query)
    if not whole_network and _suits_adjustment(diagram, estimand, data):
        from compcate.analysis.adjustment import adjusted  # scikit-learn takes a second to import

        answer = adjusted(estimand, data, model.random_state or 0).noting(note_on(rejected))
        return Effect(estimand, answer, "doubly robust", read, rejected, bins, None, level)

    diagram = diagram.changed(found.edge for found in rejected if not found.matters)
    blank = {name for name, column in data.columns.items() if column.codes.min() < 0}
    part = diagram.ancestral(query.variables)
    data = data if whole_network or blank.intersection(part.observed) else data.only(part.observed)
    most = _bins_that_fit(part, data)
    answer, model, binned = _learned(model, diagram, query, data, most, whole_network, progress)
    if binned.keys() & set(part.observed):
        rough = _learned(replace(model, bootstrap=0), diagram, query, data, most // 2, False, progress)[0]
        answer = replace(answer, binning=rough.estimate - answer.estimate)
    return Effect(estimand, answer.noting(note_on(rejected)), "EM4CI", read, rejected, bins | binned, model, level)


def _with_discrete_conditions(read: Observations, query: Query) -> tuple[Observations, dict[str, int]]:
    """A variable of which one state is asked for keeps its states. One that is set or given is cut in quarters."""
    columns, bins = {}, {}
    for name in query.variables:
        column = read.columns[name]
        if column.is_continuous and name in dict(query.chosen):
            if len(column.states) > MAX_STATES:
                raise InputError(
                    f"{quoted(name)} is continuous, so no one value of it can be asked for. Name it alone."
                )
            columns[name] = replace(column, is_continuous=False)
        elif column.is_continuous and (name in query.conditions or len(query.outcome) > 1):
            columns[name] = column.binned(_CONDITION_BINS, read.counts)
            bins[name] = len(columns[name].states)
    return read.with_columns(columns), bins


def _suits_adjustment(diagram: Diagram, estimand: Estimand, data: Observations) -> bool:
    query, sizes = estimand.query, {name: len(column.states) for name, column in data.columns.items()}
    if estimand.kind != "back-door" or len(query.outcome) > 1 or prod(sizes[name] for name in query.do) > _MOST_ARMS:
        return False
    needed = diagram.ancestral(query.variables)
    contexts = max(prod(sizes.get(parent, 1) for parent in parents) for parents in needed.parents.values())
    return contexts > _MOST_CONTEXTS or not set(data.continuous).isdisjoint(needed.observed)


def _excused(rejected: list[Rejection], diagram: Diagram, estimand: Estimand) -> list[Rejection]:
    """Confounders are often drawn as unrelated when they are not. Adjustment needs no such claim, so those go last.

    Were both to have causes, a hidden one between them could open a path through them.
    """
    adjusted_for = set(estimand.through if estimand.kind == "back-door" else ())

    def matters(edge: Edge) -> bool:
        return not adjusted_for.issuperset(edge) or all(diagram.parents[name] for name in edge)

    return sorted((replace(found, matters=matters(found.edge)) for found in rejected), key=lambda f: not f.matters)


def _bins_that_fit(diagram: Diagram, data: Observations) -> int:
    def largest(bins: int) -> int:
        sizes = {name: bins if column.is_continuous else len(column.states) for name, column in data.columns.items()}
        return max(prod(sizes.get(v, 2) for v in (name, *parents)) for name, parents in diagram.parents.items())

    counts = range(bin_count(data.size), _FEWEST_BINS, -1)
    return next((bins for bins in counts if largest(bins) <= _MOST_BINNED_CELLS), _FEWEST_BINS)


def _learned(
    model: EM4CI, diagram: Diagram, query: Query, data: Observations, bins: int, whole: bool, progress: Progress | None
) -> tuple[Answer, EM4CI, dict[str, int]]:
    binned = {name: data.columns[name].binned(bins, data.counts, name in query.outcome) for name in data.continuous}
    samples = data.with_columns(binned).samples()
    if len(data.columns) < len(diagram.observed):
        diagram = diagram.ancestral(query.variables)
    part = relevant_part(diagram, samples, query, model.k if isinstance(model.k, int) else 2)
    model = replace(model, diagram=diagram if whole else part).fit(samples, progress)
    answer = model.estimate(query)
    if query.outcome[0] in binned and (values := binned[query.outcome[0]].values) is not None:
        answer = answer.mean_of(values)
    return answer, model, {name: len(column.states) for name, column in binned.items()}
