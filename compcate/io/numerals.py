"""Strict conversion of typed numbers, with decimal points or decimal commas."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray

Mark = Literal[".", ","]

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-")
_GROUPING = "[ \u00a0\u202f'\u2019]"
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_PLAIN = r"-?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?"
_WITH_UNIT = r"[+-]?[$€£¥] ?[+-]?[0-9][0-9., ]*|[+-]?[0-9][0-9., ]*(?:[%$€£¥]|[A-Za-zµ°/]{1,5})|\([0-9][0-9.,]*\)"


def _pattern(mark: Mark) -> str:
    other = "," if mark == "." else r"\."
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{other}|{_GROUPING})[0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def _signed(cells: pd.Series) -> pd.Series:
    return cells.str.replace("\u2212", "-", regex=False)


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
        counts = cells.value_counts(sort=False)  # most columns have few distinct cells, and matching is slow
        distinct = counts.index.to_series(index=range(len(counts)))
        there = ~is_missing(distinct).to_numpy()
        filled, count = _signed(distinct[there]), counts.to_numpy()[there]
        point, has_comma = filled.str.fullmatch(_pattern(".")), bool(filled.str.contains(",", regex=False).any())
        if point.all() and not has_comma and not filled.head(100).str.fullmatch(_pattern(",")).all():
            return cls(int(count.sum()), int(count.sum()), False, frozenset({"."}))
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
    values = np.full(len(cells), np.nan)
    plain = cells.str.fullmatch(_PLAIN).to_numpy() & (mark == ".")
    values[plain] = cells[plain].astype("float64[pyarrow]").to_numpy(float)
    others = np.flatnonzero(~plain & (cells != "").to_numpy())
    typed = _signed(cells.iloc[others])
    valid = typed.str.fullmatch(_pattern(mark)).to_numpy()
    digits = typed[valid].str.replace(f"{_GROUPING}|[{',' if mark == '.' else '.'}]", "", regex=True)
    values[others[valid]] = digits.str.replace(",", ".", regex=False).astype("float64[pyarrow]").to_numpy(float)
    return values
