"""A table whose order is part of the view. A heading sorts it, and a row can be picked, by pointer or by keyboard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from compcate.analysis.wording import note_text, number, percent
from compcate.dashboard.runtime import visit
from compcate.dashboard.widgets.components import component, gesture
from compcate.plots.text import shortened

_LETTERS = 400  # of a cell


@dataclass(frozen=True)
class Column:
    label: str
    help: str = ""
    style: Callable[[Any], str] | None = None  # of a number; None for text
    words: Callable[[Any], str] = str  # of text
    long: bool = False  # kept to one line, with the rest in a tooltip


def notes(labels: Sequence[str]) -> Column:
    """`labels` are the arms'."""
    return Column("Note", "Why an estimate goes beyond the data.", words=partial(note_text, labels=labels), long=True)


def count(label: str, help: str = "") -> Column:
    return Column(label, help, "{:,.0f}".format)


def amounts(label: str, help: str = "", *, signed: bool = False) -> Column:
    return Column(label, help, partial(number, signed=signed))


def shares(label: str, help: str = "") -> Column:
    return Column(label, help, percent)


def listing(
    table: pd.DataFrame,
    key: str,
    columns: Mapping[str, Column],
    *,
    settings: tuple[str, str] | None = None,
    rows: int = 10,
    picked: str | None = None,
    on_pick: Callable[[str], None] | None = None,
) -> None:
    """Those of the `columns` that the table has, in the table's order until a heading is clicked.

    `settings` names the order and the first row in the view; by default they are private. `on_pick` gets a row's label.
    """
    sort_name, first_name = settings or (f"{key}-sort", f"{key}-first")
    columns = {name: column for name, column in columns.items() if name in table}
    sort = visit.choice(sort_name, [sign + name for name in columns for sign in ("", "-")], "")
    if sort:
        table = table.sort_values(sort.removeprefix("-"), ascending=not sort.startswith("-"), kind="stable")
    first = min(visit.number(first_name, int, 0, 1e9, 0), max(len(table) - 1, 0)) // rows * rows
    shown = table.iloc[first : first + rows]
    data = {
        "columns": [
            {
                "name": name,
                "label": column.label,
                "help": column.help,
                "number": bool(column.style),
                "long": column.long,
            }
            for name, column in columns.items()
        ],
        "rows": list(zip(*([_cell(v, column) for v in shown[name]] for name, column in columns.items()), strict=True)),
        "ids": shown.index.tolist() if on_pick else None,
        "picked": picked,
    }
    component("listing")(
        key=key,
        data=data | {"sort": sort, "first": first, "step": rows, "count": len(table)},
        on_sorted_change=gesture(key, "sorted", lambda by: visit.change({sort_name: by, first_name: None})),
        on_turned_change=gesture(key, "turned", lambda row: visit.change({first_name: row or None})),
        on_picked_change=gesture(key, "picked", on_pick),
    )


def _cell(value: Any, column: Column) -> str:
    if pd.isna(value):
        return "–"
    if column.style:
        return column.style(value)
    return ("no", "yes")[bool(value)] if pd.api.types.is_bool(value) else shortened(column.words(value), _LETTERS)
