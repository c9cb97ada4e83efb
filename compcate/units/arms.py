"""The treatment column: which rows are control and which are treated. It is never guessed."""

import numpy as np
import pandas as pd

from compcate.arrays import IntArray
from compcate.errors import InputError, quoted
from compcate.io import numerals
from compcate.io.tables import Table
from compcate.units.units import NO_ARM, NUMBERED_ARMS

_NUMBERED = {"0": "0", "0.0": "0", "0,0": "0", "0.00": "0", "0,00": "0", "false": "0"}
_NUMBERED |= {"1": "1", "1.0": "1", "1,0": "1", "1.00": "1", "1,00": "1", "true": "1"}


def _key(label: str) -> str:
    folded = label.strip().casefold()
    return _NUMBERED.get(folded, folded)


def says_yes(cells: pd.Series) -> pd.Series:
    return cells.str.lower().map(_NUMBERED).eq("1") | cells.str.lower().eq("yes")


def other_labels(table: Table, most: int = 10) -> list[str]:
    """The labels of which the user must name the control; none where the arms are 0 and 1, or are not given."""
    if "treatment" not in table.data:
        return []
    labels = [label for label in table.text("treatment").unique()[: 10 * most] if label]
    if all(_key(label) in (*NUMBERED_ARMS, *numerals.MISSING) for label in labels):
        return []
    return list({_key(label): label for label in reversed(labels)}.values())[::-1][:most]


def read_arms(table: Table, control: str | None) -> tuple[IntArray, tuple[str, str]]:
    """Each row's arm, and the labels of control and treated."""
    if "treatment" not in table.data:
        return np.full(len(table.data), NO_ARM), NUMBERED_ARMS
    codes, labels = pd.factorize(table.text("treatment"))
    names = dict(enumerate(NUMBERED_ARMS)) if control is None else {0: control.strip()}
    arms = []
    for code, label in enumerate(labels):
        known = [arm for arm, name in names.items() if _key(name) == _key(label)]
        if known and label:
            arms.append(known[0])
        elif not label or (control is None and _key(label) in numerals.MISSING):
            arms.append(NO_ARM)
        elif len(names) == 1:
            names[1] = label
            arms.append(1)
        else:
            cause = (
                f"{quoted(label)}, not 0 or 1. If the arms have other labels, say which is control (--control LABEL)."
                if control is None
                else f"{quoted(label)} here and {quoted(names[1])} before, and neither is the control, "
                f"{quoted(control)}. There must be two arms, one of them the control."
            )
            raise InputError(f"{table.place(int((codes == code).argmax()))}: treatment is {cause}")
    return np.array(arms, np.int64)[codes], (names[0], names.get(1, "treated"))
