"""A user's table of a diagram's variables, read once, with what was made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, IntArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.diagrams.query import names_in
from compcate.em4ci.samples.coded import MAX_ROWS, MAX_STATES, Samples
from compcate.em4ci.samples.columns import Column, read_column
from compcate.em4ci.samples.rows import count_column, foot_rows, margin_rows, read_counts, units_row
from compcate.errors import InputError, LimitError, listed, quoted
from compcate.io.files import Source
from compcate.io.tables import Table, read_table


@dataclass(frozen=True)
class Reading:
    """What a table cannot say for itself.

    count: the column that says how many samples a row stands for.
    missing: words that mean that nothing was measured. With "" among them, NA beside other words is a state.
    as_typed: variables whose every spelling is a state of its own, and which are never continuous.
    sheet: the one to read, of a workbook with several.
    """

    count: str | None = None
    missing: Names = ()
    as_typed: Names = ()
    sheet: str | None = None


@dataclass(frozen=True, eq=False)
class Observations:
    """A column for each observed variable, and how many samples each row stands for."""

    name: str
    columns: dict[str, Column]
    counts: IntArray
    remarks: Names = ()  # on the rows

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def continuous(self) -> Names:
        return tuple(name for name, column in self.columns.items() if column.is_continuous)

    def with_columns(self, columns: Mapping[str, Column]) -> "Observations":
        return replace(self, columns=self.columns | dict(columns))

    def only(self, names: Names) -> "Observations":
        return replace(self, columns={name: self.columns[name] for name in names})

    def samples(self) -> Samples:
        """With every value as a state."""
        for name, column in self.columns.items():
            if len(column.states) > MAX_STATES:
                raise LimitError(
                    f"{self.name}: column {quoted(name)} has {len(column.states):,} states; the limit is {MAX_STATES}. "
                    "`compcate effect` and `compcate.effect` take continuous columns."
                )
        states = {name: column.states for name, column in self.columns.items()}
        return Samples.of(states, {name: column.codes for name, column in self.columns.items()}, self.counts)

    def describe(self, most: int = 40) -> list[str]:
        """What was read, a line for the rows and one for each variable."""
        lines = [f"{name}: {column}" for name, column in self.columns.items()]
        more = [f"and {len(lines) - most} more variables"] * (len(lines) > most)
        return [" ".join([f"{self.name}: {self.size:,} samples.", *self.remarks]), *lines[:most], *more]


SampleSource: TypeAlias = Observations | Samples | pd.DataFrame | Source


def read_observations(source: SampleSource, diagram: Diagram, reading: Reading | None = None) -> Observations:
    """A table with a column for each observed variable, under its name or its alias. Other columns are ignored."""
    if isinstance(source, Samples):
        columns = {name: Column(source.states[name], codes) for name, codes in source.codes.items()}
        source = Observations("The samples", columns, source.counts)
    if isinstance(source, Observations):
        if absent := [name for name in diagram.observed if name not in source.columns]:
            raise InputError(f"The samples have no column for {listed(absent)}.")
        return source.only(diagram.observed)
    reading = reading or Reading()
    missing, as_typed = names_in(reading.missing), names_in(reading.as_typed)
    table, counts, remarks = _sample_rows(_table(source, diagram, reading), diagram.observed, reading.count)
    columns = {
        name: read_column(table, name, diagram.states.get(name, ()), missing, name in as_typed)
        for name in diagram.observed
    }
    return Observations(table.name, columns, counts, remarks)


def read_samples(source: SampleSource, diagram: Diagram, reading: Reading | None = None) -> Samples:
    """As `read_observations`, with every value as a state."""
    if isinstance(source, Samples) and source.codes.keys() >= set(diagram.observed):
        return source
    return read_observations(source, diagram, reading).samples()


def _table(source: pd.DataFrame | Source, diagram: Diagram, reading: Reading) -> Table:
    count = reading.count
    expected = [*diagram.aliases.values(), *filter(None, [count]), *diagram.observed]
    if isinstance(source, pd.DataFrame):
        table = Table.from_pandas(source, "The samples", expected)
    else:
        table = read_table(source, expected, sheet=reading.sheet)
    names = {alias: name for name, alias in diagram.aliases.items() if name not in table.data}
    table = replace(table, data=table.data.rename(columns=names))
    if absent := [name for name in diagram.observed if name not in table.data]:
        raise InputError(
            f"{table.name}: no column for {listed(absent)}. If a variable was not measured, mark it [latent] in the "
            f"diagram. The columns are {listed(table.data.columns)}."
        )
    if count is not None and (count not in table.data or count in diagram.observed):
        others = [name for name in table.data if name not in diagram.observed]
        raise InputError(
            f"{table.name}: the count must be a column that is no variable, and {quoted(count)} is not. "
            f"Those columns are: {listed(others) or 'none'}."
        )
    if len(table.data) > MAX_ROWS:
        raise LimitError(f"{table.name}: more than the limit of {MAX_ROWS:,} rows.")
    return table


def _sample_rows(table: Table, variables: Names, count: str | None) -> tuple[Table, IntArray, Names]:
    """The rows that are samples, how many each stands for, and remarks on the rest."""
    remarks = []

    def without(table: Table, rows: BoolArray, what: str) -> Table:
        if not rows.any():
            return table
        remarks.append(f"Left out as {what}: {', '.join(map(table.line, np.flatnonzero(rows)[:8]))}.")
        return replace(table, data=table.data[~rows])

    table = without(table, (np.arange(len(table.data)) == 0) & units_row(table, variables), "a row of units")
    table = without(table, foot_rows(table, variables), "totals")
    count = count or count_column(table, variables)
    if count is None:
        return table, np.ones(len(table.data), np.int64), tuple(remarks)
    counts = read_counts(table, count)
    margins = margin_rows(table, variables, counts)
    table = without(table, margins, "totals")
    if not counts[~margins].any():
        raise InputError(f"{table.name}: every {count} is 0.")
    return table, counts[~margins], (f"Each row counts as its {quoted(count)}.", *remarks)
