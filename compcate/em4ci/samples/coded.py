"""Samples of a diagram's observed variables, stored as distinct rows with counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.diagrams.query import States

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
    def of(cls, states: States, codes: Mapping[str, IntArray], counts: IntArray | None = None) -> "Samples":
        """Rows that are alike become one. Those with nothing filled in, or a count of zero, are left out."""
        first, group = group_rows(codes.values(), len(next(iter(codes.values()))))
        totals = np.bincount(group, counts).astype(np.int64)
        kept = np.any([column[first] != EMPTY for column in codes.values()], axis=0) & (totals > 0)
        rows = {name: column[first[kept]].astype(np.int16) for name, column in codes.items()}
        return cls({name: states[name] for name in codes}, rows, totals[kept])

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, diagram: Diagram, states: States | None = None) -> "Samples":
        """For a frame that a program made: each value is a state, and only NaN is empty. See also `read_samples`."""
        columns = {name: pd.Categorical(frame[name], states[name] if states else None) for name in diagram.observed}
        known = {name: tuple(map(str, column.categories)) for name, column in columns.items()}
        return cls.of(known, {name: column.codes.astype(int) for name, column in columns.items()})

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
