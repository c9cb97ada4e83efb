"""Dates and timestamps as people save them. Whether the day or the month comes first is never guessed."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.io.numerals import MISSING

Order = Literal["day", "month", ""]
"""What comes first in a date such as 13/04/2026; "" where nothing has shown it."""

_TIME = r"(?:[,T ] ?(?:at )?\d{1,2}:\d\d.{0,30})?"
_YEAR = r"(?:1[89]|2[01])\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR_FIRST = rf"{_YEAR}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}|{_YEAR}[-/](?:0[1-9]|1[0-2])|{_YEAR}\d{{4}}T\d{{4,6}}Z?"
# With points, a short year needs two digits throughout: 1.2.10 is a version.
_YEAR_LAST = rf"(?:\d{{1,2}}[-/.]\d{{1,2}}[-/.]{_YEAR}|\d{{1,2}}/\d{{1,2}}/\d\d|\d\d[-.]\d\d[-.]\d\d){_TIME}"
_IN_WORDS = (
    rf"(?:[a-z]{{3,9}},? )?(?:(?:{_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY}),?[- /]?(?:{_YEAR}|\d\d){_TIME}"
    rf"|{_MONTH}[- /]{_YEAR}|{_MONTH} +{_DAY} \d\d:\d\d:\d\d (?:[a-z]+ )?{_YEAR})"
)
_FIRST_TWO = r"^(\d{1,2})[-/.](\d{1,2})[-/.]"
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
_LOOKED_AT = 1_000  # distinct cells, to tell dates from other text


def _plain(cells: pd.Series) -> pd.Series:
    """With ordinary spaces, and NaN where a cell says that there is no date."""
    cells = cells.astype("str")
    return cells.mask(cells.str.lower().isin((*MISSING, "nat"))).str.replace("[\u00a0\u202f]", " ", regex=True)


def _shaped(cells: pd.Series, pattern: str = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_IN_WORDS}") -> pd.Series:
    return cells.str.fullmatch(f"(?:{pattern})", case=False)


def _parsed(cells: pd.Series, order: Order) -> FloatArray:
    """Days since 1970, in UTC where a zone is given; NaN for what is no date in this order."""
    year_last = _shaped(cells, _YEAR_LAST)
    month_first = cells.str.replace(_FIRST_TWO, r"\2/\1/" if order == "day" else r"\1/\2/", regex=True)
    # The parser would take a 13th month for a day.
    cells = cells.mask(year_last, month_first.where(month_first.str.match(r"(?:0?[1-9]|1[0-2])/")))
    cells = cells.where(year_last | _shaped(cells))
    days = np.full(len(cells), np.nan)
    for form in ("ISO8601", "%m/%d/%Y", "mixed"):  # the last reads them all, a hundred times more slowly
        left = np.isnan(days) & cells.notna().to_numpy()
        moments = pd.to_datetime(cells[left], format=form, errors="coerce", utc=True)
        days[left] = (moments - _EPOCH) / pd.Timedelta(days=1)
    return days


def holds_dates(cells: pd.Series) -> bool:
    """Whether most of the distinct values of a column of text are dates."""
    some = _plain(pd.Series(cells.dropna().unique()[:_LOOKED_AT])).dropna()
    if 2 * _shaped(some).sum() <= len(some):
        return False
    return bool(2 * np.isfinite(np.fmax(_parsed(some, "day"), _parsed(some, "month"))).sum() > len(some))


def to_days(cells: pd.Series, order: Order, name: str, place: Callable[[int], str]) -> tuple[FloatArray, Order]:
    """The cells as days since 1970, and the order: as it was given, or else as the cells prove it."""
    code, distinct = pd.factorize(cells)
    typed = _plain(pd.Series(distinct))

    def refuse(bad: pd.Series, cause: str) -> None:
        if bad.any():
            first = int(bad.to_numpy().argmax())
            raise InputError(f"{place(int((code == first).argmax()))}: {name} is {quoted(distinct[first])}, {cause}")

    if not order and (year_last := _shaped(typed, _YEAR_LAST)).any():
        first, second = (column for _, column in typed.where(year_last).str.extract(_FIRST_TWO).astype(float).items())
        order = "day" if (first > 12).sum() > (second > 12).sum() else "month" if (second > 12).any() else ""
        if not order:
            refuse(
                year_last & (first != second),
                "and nothing in that column shows whether the day or the month comes first. "
                "Save dates with the year first, as in 2026-04-13.",
            )
    days = _parsed(typed, order)
    like = f"with the {order} first, as that column's others are" if order else "that can be read, such as 2026-04-13"
    refuse(typed.notna() & np.isnan(days), f"which is not a date {like}.")
    return np.append(days, np.nan)[code], order
