"""Samples of a diagram's observed variables, validated once and stored as distinct rows with counts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Diagram, Names, listed
from compcate.diagrams.query import States
from compcate.errors import InputError, LimitError, quoted
from compcate.io.files import Source
from compcate.io.tables import read_table

MAX_ROWS = 1_000_000
MAX_STATES = 100
EMPTY = -1


def group_rows(columns: Iterable[IntArray], rows: int) -> tuple[IntArray, IntArray]:
    """Number the distinct rows of some columns of codes: each group's first row, and each row's group."""
    key, span = np.zeros(rows, np.int64), 1
    for column in columns:
        size = int(column.max()) + 2
        if span * size > 2**62:
            key, span = np.unique(key, return_inverse=True)[1], rows
        key, span = key * size + column + 1, span * size
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, group


@dataclass(frozen=True)
class Samples:
    """`codes[name][row]` is an index into `states[name]`, or EMPTY; `counts[row]` says how often the row occurs."""

    states: dict[str, Names]
    codes: dict[str, IntArray]
    counts: IntArray

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, diagram: Diagram, states: States | None = None, name: str = "The samples"
    ) -> "Samples":
        """Missing values and "" are empty cells. Pass `states` to include ones that may not occur."""
        frame = frame.rename(columns=str)
        if absent := [variable for variable in diagram.observed if variable not in frame.columns]:
            raise InputError(
                f"{name}: no column for {listed(absent)}. If a variable was not measured, mark it [latent] in the "
                f"diagram. The columns are {listed(frame.columns)}."
            )
        if len(frame) > MAX_ROWS:
            raise LimitError(f"{name}: more than the limit of {MAX_ROWS:,} rows.")
        known, codes = {}, {}
        for variable in diagram.observed:
            place = f"{name}: column {quoted(variable)}"
            if frame[variable].ndim > 1:
                raise InputError(f"{place} appears twice.")
            known[variable], codes[variable] = _encode(frame[variable], states[variable] if states else None, place)
        first, group = group_rows(codes.values(), len(frame))
        filled = np.any([column[first] != EMPTY for column in codes.values()], axis=0)
        return cls(known, {key: column[first[filled]] for key, column in codes.items()}, np.bincount(group)[filled])

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def incomplete(self) -> set[str]:
        """The variables that have empty cells."""
        return {name for name, column in self.codes.items() if column.min() == EMPTY}

    def tally(self, names: Sequence[str]) -> FloatArray:
        """How often each combination of states occurs, among the rows where all of `names` are filled."""
        shape = [len(self.states[name]) for name in names]
        cell, filled = np.zeros(len(self.counts), np.int64), np.ones(len(self.counts), bool)
        for name, size in zip(names, shape, strict=True):
            cell = cell * size + self.codes[name]
            filled &= self.codes[name] != EMPTY
        return np.bincount(cell[filled], self.counts[filled], prod(shape)).reshape(shape).astype(float)


def _natural(state: str) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", state)], state


def _encode(column: pd.Series, states: Names | None, place: str) -> tuple[Names, IntArray]:
    codes, values = pd.factorize(column)
    if len(values) > MAX_STATES + 1:
        raise LimitError(f"{place} has {len(values):,} states; the limit is {MAX_STATES}. Bin continuous values.")
    # An empty cell turns a column of integers into floats.
    labels = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values]
    found = tuple(sorted(set(labels) - {""}, key=_natural))
    if not found:
        raise InputError(f"{place} has no values. If it was not measured, mark it [latent] in the diagram.")
    if len(found) > MAX_STATES:
        raise LimitError(f"{place} has {len(found)} states; the limit is {MAX_STATES}. Bin continuous values.")
    states = states or found
    if unknown := [label for label in found if label not in states]:
        raise InputError(f"{place} has the state {listed(unknown)}, which is not among {listed(states)}.")
    lookup = np.array([states.index(label) if label else EMPTY for label in labels] + [EMPTY], np.int16)
    return states, lookup[codes]


def read_samples(source: Source, diagram: Diagram, sheet: str | None = None) -> Samples:
    """A table with a column for each observed variable. States stay as typed; other columns are ignored."""
    table = read_table(source, expected=list(diagram.observed), sheet=sheet)
    return Samples.from_frame(table.cells, diagram, name=table.name)


def as_samples(samples: Samples | pd.DataFrame | Source, diagram: Diagram) -> Samples:
    if isinstance(samples, pd.DataFrame):
        return Samples.from_frame(samples, diagram)
    if not isinstance(samples, Samples):
        return read_samples(samples, diagram)
    if absent := [name for name in diagram.observed if name not in samples.codes]:
        raise InputError(f"The samples have no column for {listed(absent)}.")
    return samples
