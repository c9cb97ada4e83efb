"""The treatment column: which arm each row is under. The control is never guessed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from compcate.arrays import IntArray
from compcate.errors import InputError, LimitError, listed, quoted
from compcate.io import numerals
from compcate.io.tables import Table
from compcate.units.labels import MAX_ARMS, NO_ARM, NUMBERED_ARMS, label_key, label_order


def says_yes(cells: pd.Series) -> pd.Series:
    return cells.isin([cell for cell in cells.unique() if label_key(cell) in ("1", "yes")])


def other_labels(table: Table, most: int = MAX_ARMS) -> list[str]:
    """The labels of which the user must name the control; none where the arms are 0 and 1, or are not given."""
    if "treatment" not in table.data:
        return []
    labels = [label for label in table.text("treatment").unique()[: 10 * most] if label]
    if all(label_key(label) in (*NUMBERED_ARMS, *numerals.MISSING) for label in labels):
        return []
    return list({label_key(label): label for label in reversed(labels)}.values())[::-1][:most]


def read_arms(table: Table, control: str | None, arms: Sequence[str] | None = None) -> tuple[IntArray, tuple[str, ...]]:
    """Each row's arm, and the arms' labels: `arms` where they are known, or else the control and then the rest."""
    if "treatment" not in table.data:
        return np.full(len(table.data), NO_ARM), tuple(arms or NUMBERED_ARMS)
    codes, cells = pd.factorize(table.text("treatment"))

    def place(code: int) -> str:
        return f"{table.place(int((codes == code).argmax()))}: treatment is {quoted(cells[code])}"

    if control is not None and not arms:
        others: dict[str, str] = {}
        for code, cell in enumerate(cells):
            if cell and label_key(cell) != label_key(control):
                others.setdefault(label_key(cell), cell)
            if len(others) == MAX_ARMS:
                raise LimitError(f"{place(code)}, which makes more than the limit of {MAX_ARMS} arms.")
        if len(others) > 1 and label_key(control) not in map(label_key, cells):
            raise InputError(
                f"{table.name}: no row has the control, {quoted(control)}, as its treatment. "
                f"The arms are {listed(others.values(), MAX_ARMS)}."
            )
        labels = (control.strip(), *sorted(others.values() or ["treated"], key=label_order))
    else:
        labels = tuple(arms or NUMBERED_ARMS)
    number = dict.fromkeys(numerals.MISSING, NO_ARM) | {label_key(label): arm for arm, label in enumerate(labels)}
    number[""] = NO_ARM
    for code, cell in enumerate(cells):
        if label_key(cell) not in number:
            raise InputError(
                f"{place(code)}, not 0 or 1. If the arms have other labels, say which is control (--control LABEL)."
                if labels == NUMBERED_ARMS
                else f"{place(code)}, which is not one of the arms: {listed(labels, MAX_ARMS)}."
            )
    return np.array([number[label_key(cell)] for cell in cells], np.int64)[codes], labels
