"""Numbers and names as sentences show them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from compcate.units import NUMBERED_ARMS


def number(value: float, *, signed: bool = False, beside: float = 0.0) -> str:
    """Three significant figures (two below 0.1), or all of the whole part; a dash for NaN.

    A value under a thousandth of the largest that it stands `beside` reads as about 0.
    """
    if not math.isfinite(value):
        return "–"
    if 0 < abs(value) < beside / 1000:
        return "≈ 0"
    sign = "+" if signed and value else ""
    size = abs(value)
    style = ",.0f" if 999.5 <= size < 1e9 else ".3g" if size >= 99.95 or size % 1 == 0 else "#.3g"
    if 0 < size < 0.1:
        style = "#.2g"
    return format(value + 0.0, sign + style).replace("-", "−")


def covariate_name(column: str) -> str:
    """A column's name as a page shows it. The prefix that marks a covariate of the whole unit is put in words."""
    return f"{column.removeprefix('unit_')} (whole unit)" if column.startswith("unit_") else column


def note_text(note: str, labels: Sequence[str] = ()) -> str:
    """A model's note as a page shows it: covariates by `covariate_name`, and arms in words if `labels` are 0 and 1."""
    if tuple(labels) == NUMBERED_ARMS:
        note = re.sub(r"\btreatment ([01])\b", lambda found: ("the control", "the treatment")[int(found[1])], note)
    return re.sub(r"\bunit_(?!id\b|outcome)\w+", lambda found: covariate_name(found[0]), note)


def percent(share: float) -> str:
    """Whole percent, without rounding a part to nothing or to everything."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


@dataclass(frozen=True)
class Terms:
    """The user's own words for the outcome, its unit and the arms, control first."""

    outcome: str = "the outcome"
    unit: str = ""
    arms: tuple[str, ...] = ("control", "treated")

    def amount(self, value: float, *, signed: bool = False) -> str:
        return f"{number(value, signed=signed)} {self.unit}".strip()

    def arm(self, arm: int) -> str:
        return f"“{self.arms[arm]}”"

    def labelled(self, name: str) -> str:
        """The title of an axis or a column, with the unit."""
        return f"{name} ({self.unit})" if self.unit else name
