"""Arms by their labels. An arm's number is its place among the labels, of which the control's is the first."""

from collections.abc import Sequence

from compcate.errors import InputError, listed, quoted

NO_ARM = -1  # of a row or a tree whose treatment is not given
MIXED = -2  # of a run whose rows are under several arms
MAX_ARMS = 16  # each needs runs of its own; a column with more values is a dose, or is no treatment
NUMBERED_ARMS = ("0", "1")

_TRUTH = {"false": "0", "true": "1"}


def label_key(label: str) -> str:
    """What labels of one arm share: case and outer spaces do not count, and 1, 1.0 and true are the same."""
    folded = label.strip().casefold()
    whole, mark, decimals = folded.replace(",", ".").partition(".")
    return whole if mark and whole.isdecimal() and decimals in ("0", "00") else _TRUTH.get(folded, folded)


def label_order(label: str) -> tuple[bool, int, str]:
    """Whole numbers by their size, then words."""
    key = label_key(label)
    return not key.isdecimal(), len(key) * key.isdecimal(), key


def arm_named(labels: Sequence[str], label: str | int) -> int:
    """The number of the arm with this label. An integer that is no label is taken as that number."""
    keys = [label_key(each) for each in labels]
    if (key := label_key(str(label))) in keys:
        return keys.index(key)
    if not isinstance(label, str) and label in range(len(labels)):
        return int(label)
    raise InputError(f"There is no arm {quoted(label)}. The arms are {listed(labels, MAX_ARMS)}.")


def arm_pair(labels: Sequence[str], control: str | None, treated: str | None) -> tuple[int, int]:
    """The numbers of two arms to compare. One that is not named is the first that the other leaves."""
    first, second = (None if label is None else arm_named(labels, label) for label in (control, treated))
    if first is None:
        first = int(second == 0)
    if first == second:
        raise InputError(f"{quoted(labels[first])} is both the treated arm and the control. Name two arms.")
    return first, int(first == 0) if second is None else second
