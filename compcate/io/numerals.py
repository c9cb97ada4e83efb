"""Strict conversion of typed numbers, with decimal points or decimal commas."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compcate.arrays import FloatArray

Mark = Literal[".", ","]

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-")
_GROUPING = "[ \u00a0\u202f'\u2019]"
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_USUAL_GAPS = ("", "NA", "NaN", "nan", "NULL", "null")  # the commonest spellings of MISSING
_TRIED_FIRST = 100  # cells: Arrow is slow to fail on a whole column of words
_WITH_UNIT = r"[+-]?[$€£¥] ?[+-]?[0-9][0-9., ]*|[+-]?[0-9][0-9., ]*(?:[%$€£¥]|[A-Za-zµ°/]{1,5})|\([0-9][0-9.,]*\)"


def _pattern(mark: Mark) -> str:
    other = "," if mark == "." else r"\."
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{other}|{_GROUPING})[0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def _signed(cells: pd.Series) -> pd.Series:
    return cells.str.replace("\u2212", "-", regex=False)


def _plain_numbers(cells: pd.Series) -> FloatArray | None:
    """The cells as floats if each is a usual gap or a bare number with no mark but a point, as in most files."""
    texts = pa.array(cells, pa.large_string())
    try:
        for some in (texts[:_TRIED_FIRST], texts):
            gaps = pc.is_in(some, pa.array(_USUAL_GAPS))
            numbers = pc.if_else(gaps, None, some).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.array(numbers) if pc.all(pc.is_finite(numbers), min_count=0).as_py() else None


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells say that there is no number."""
    return cells.str.lower().isin(MISSING)


def is_ambiguous(cells: pd.Series) -> pd.Series:
    """Which cells, like 1.200, are a different number under each decimal mark."""
    return _signed(cells).str.fullmatch(_EITHER)


def has_unit(cells: pd.Series) -> pd.Series:
    """Which cells, like 12 ms or $3, are a number with something attached."""
    return _signed(cells).str.replace("[\u00a0\u202f]", " ", regex=True).str.fullmatch(_WITH_UNIT)


@dataclass(frozen=True)
class Census:
    """What a column's cells show of how numbers are typed in it. Those of a column's parts add up to its own."""

    filled: int = 0
    numbers: int = 0  # under either mark
    has_comma: bool = False
    needed: frozenset[Mark] = frozenset()  # each mark without which some cell would not be a number

    @classmethod
    def of(cls, cells: pd.Series) -> "Census":
        if (values := _plain_numbers(cells)) is not None:
            there = ~np.isnan(values)
            # Only a point that may be for thousands, as in 1.200, leaves the mark in doubt.
            pointed = cells[there & cells.str.contains(".", regex=False).to_numpy()]
            doubt = all(some.str.fullmatch(_pattern(",")).all() for some in (pointed.head(_TRIED_FIRST), pointed))
            return cls(int(there.sum()), int(there.sum()), False, frozenset() if doubt else frozenset({"."}))
        counts = cells.value_counts(sort=False)  # most columns have few distinct cells, and matching is slow
        distinct = counts.index.to_series(index=range(len(counts)))
        there = ~is_missing(distinct).to_numpy()
        filled, count = _signed(distinct[there]), counts.to_numpy()[there]
        point, has_comma = filled.str.fullmatch(_pattern(".")), bool(filled.str.contains(",", regex=False).any())
        comma = filled.str.fullmatch(_pattern(","))
        alone: dict[Mark, pd.Series] = {".": point & ~comma, ",": comma & ~point}
        needed = frozenset(mark for mark, which in alone.items() if which.any())
        return cls(int(count.sum()), int(count[point | comma].sum()), has_comma, needed)

    def __add__(self, other: "Census") -> "Census":
        has_comma, needed = self.has_comma or other.has_comma, self.needed | other.needed
        return Census(self.filled + other.filled, self.numbers + other.numbers, has_comma, needed)

    @property
    def mostly_numbers(self) -> bool:
        """A column with nothing but `NA` counts."""
        return 2 * self.numbers > self.filled or not self.filled

    @property
    def marks(self) -> frozenset[Mark]:
        """The decimal marks that the column proves."""
        return self.needed if self.mostly_numbers else frozenset()


def to_numbers(cells: pd.Series, mark: Mark) -> FloatArray:
    """The cells as floats, with NaN wherever a cell is not a number."""
    if mark == "." and (plain := _plain_numbers(cells)) is not None:
        return plain
    values, typed = np.full(len(cells), np.nan), _signed(cells)
    valid = typed.str.fullmatch(_pattern(mark)).to_numpy()
    digits = typed[valid].str.replace(f"{_GROUPING}|[{',' if mark == '.' else '.'}]", "", regex=True)
    values[valid] = digits.str.replace(",", ".", regex=False).astype("float64[pyarrow]").to_numpy(float)
    return values
