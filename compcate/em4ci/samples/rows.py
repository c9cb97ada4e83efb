"""What a table's rows are: samples, counts of samples, or totals and units, which are neither."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.em4ci.samples.columns import FEW_VALUES, NOT_MEASURED
from compcate.errors import InputError, LimitError, quoted
from compcate.io.tables import Table

MAX_SAMPLES = 10**12  # counted ones; sums stay exact in floating point
_COUNT_NAMES = ("count", "counts", "n", "freq", "frequency")
_TOTAL = r"(?i)(?:.* )?(?:sub)?totals?\b.*|sum|all|overall|mean|average|count"
_NUMBER = r"[-+]?[0-9., ]*[0-9](?:[eE][-+]?[0-9]+)?%?"
_FOOT = 3  # rows: a total, a mean and a count


def _row(table: Table, row: int) -> dict[str, str]:
    """As text, without making text of the whole table."""
    cells = zip(table.data, table.data.iloc[row], strict=True)
    return {name: "" if pd.isna(cell) else str(cell).removesuffix(".0") for name, cell in cells}


def units_row(table: Table, variables: Sequence[str]) -> bool:
    """Whether the first row describes the columns: only words that never recur, in brackets or over numbers."""
    if len(table.data) < 3:
        return False
    first, evidence = _row(table, 0), False
    for name in variables:
        if (word := first[name].casefold()) in NOT_MEASURED - {"-"}:
            continue
        if word == "none" or re.fullmatch(_NUMBER, word):
            return False
        below = table.text(name).iloc[1:].str.casefold()
        if (below == word).any():
            return False
        over_numbers = below[~below.isin(NOT_MEASURED)].str.fullmatch(_NUMBER).all()
        evidence |= bool(over_numbers or re.fullmatch(r"[(\[].*[)\]]|.+/.+|-", word))
    return evidence


def foot_rows(table: Table, variables: Sequence[str]) -> BoolArray:
    """The last rows, while they sum up the others: by a word such as Total, or by holding the columns' sums."""
    found = np.zeros(len(table.data), bool)
    for row in range(len(found) - 1, max(len(found) - 1 - _FOOT, 1), -1):
        last, above = _row(table, row), replace(table, data=table.data.iloc[:row])
        if not (_labelled(last, above, variables) or _holds_sums(last, above, variables)):
            break
        found[row] = True
    return found


def _labelled(last: dict[str, str], above: Table, variables: Sequence[str]) -> bool:
    """A total gastrectomy is a sample, so the word needs a second sign: its place, or cells that no sample has."""

    def is_new(name: str) -> bool:
        return not (above.text(name) == last[name]).any()

    labels = [name for name, cell in last.items() if re.fullmatch(_TOTAL, cell) and is_new(name)]
    if not labels:
        return False
    if (labels[0] == next(iter(last)) and labels[0] not in variables) or above.holds_numbers(labels[0]):
        return True
    others = [name for name in variables if name not in labels]
    return not others or any(not last[name] or is_new(name) for name in others)


def _holds_sums(last: dict[str, str], above: Table, variables: Sequence[str]) -> bool:
    beyond = False
    for name in (name for name in variables if last[name]):
        if not re.fullmatch(_NUMBER, last[name]):
            return False
        numbers, total = _floats(above.data[name]), _floats(pd.Series([last[name]]))[0]
        if not np.isclose(np.nansum(numbers), total, rtol=1e-3):
            return False
        beyond |= bool(total > 2 * np.nanmax(numbers, initial=0))
    return beyond


def _floats(cells: pd.Series) -> FloatArray:
    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.str.replace(",", ".", regex=False)
    return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)


def count_column(table: Table, variables: Sequence[str]) -> str | None:
    """A column with a count's name that is no variable, where each combination of states stands once.

    The table may also be broken down by other columns, as long as those too hold a few states each.
    """
    named = [name for name in table.data if name.casefold() in _COUNT_NAMES and name not in variables]
    if not named:
        return None
    cells = table.cells
    others = [name for name in cells if name not in (*named, *variables)]
    states = [name for name in others if cells[name].nunique() <= min(FEW_VALUES, len(cells) / 2)]
    if cells.duplicated([*variables, *states]).any():
        return None
    if any(cells[name].nunique() > max(FEW_VALUES, len(cells) / 2) for name in variables):
        return None  # a measurement makes every row differ
    if len(named) > 1:
        raise InputError(
            f"{table.name}: both {quoted(named[0])} and {quoted(named[1])} could count the samples. "
            "Name the one that does with --count."
        )
    return named[0]


def read_counts(table: Table, name: str) -> IntArray:
    counts = table.numbers(name)
    if (bad := ~(counts >= 0) | (counts != np.round(counts))).any():
        row = int(bad.argmax())
        raise InputError(
            f"{table.place(row)}: {name} is {quoted(table.text(name).iloc[row])}, but a count of samples is a whole "
            "number, 0 or more."
        )
    if counts.sum() > MAX_SAMPLES:
        raise LimitError(f"{table.name}: {name} adds up to more than the limit of {MAX_SAMPLES:,} samples.")
    return counts.astype(np.int64)


def margin_rows(table: Table, variables: Sequence[str], counts: IntArray) -> BoolArray:
    """In a table of counts, the totals and subtotals: rows that say so, and hold the sum that they claim."""
    cells = table.cells[list(variables)]
    labelled = np.column_stack([cells[name].str.fullmatch(_TOTAL).to_numpy(bool) for name in variables])
    blank = (cells == "").to_numpy()
    candidates = labelled.any(axis=1)
    found = np.zeros(len(cells), bool)
    texts, plain = cells.to_numpy(), ~candidates
    for row in np.flatnonzero(candidates)[:10_000]:
        kept = ~(labelled[row] | blank[row])
        parts = plain & (texts[:, kept] == texts[row, kept]).all(axis=1)
        for column in np.flatnonzero(labelled[row]):  # "north Total" sums the rows of north
            if (own := texts[:, column] == texts[row, column].rpartition(" ")[0]).any() and " " in texts[row, column]:
                parts &= own
        found[row] = parts.sum() > 1 and counts[parts].sum() == counts[row]
    return found
