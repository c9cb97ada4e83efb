"""Strict conversion of typed numbers, with decimal points or decimal commas."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

Mark = Literal[".", ","]

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-")
_GROUPING = "[ \u00a0\u202f'\u2019]"
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"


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


def marks_proved(columns: Iterable[pd.Series]) -> set[Mark]:
    """The decimal marks that some cell needs in order to be a number, in columns that are mostly numbers."""
    proved: set[Mark] = set()
    for cells in columns:
        filled = _signed(cells[~is_missing(cells)])
        point, comma = filled.str.fullmatch(_pattern(".")), filled.str.fullmatch(_pattern(","))
        if 2 * (point | comma).sum() > len(filled):
            if (point & ~comma).any():
                proved.add(".")
            if (comma & ~point).any():
                proved.add(",")
    return proved


def to_numbers(cells: pd.Series, mark: Mark) -> pd.Series:
    """The cells as floats, with NaN wherever a cell is not a number."""
    cells = _signed(cells)
    valid = cells.str.fullmatch(_pattern(mark))
    plain = cells[valid].str.replace(f"{_GROUPING}|[{',' if mark == '.' else '.'}]", "", regex=True)
    values = np.full(len(cells), np.nan)
    values[valid.to_numpy()] = plain.str.replace(",", ".", regex=False).astype("float64[pyarrow]").to_numpy(float)
    return pd.Series(values, index=cells.index)
