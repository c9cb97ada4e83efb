"""An answer with its uncertainty, and the intervals, differences and ratios that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from compcate.arrays import FloatArray, TextArray
from compcate.diagrams import Query
from compcate.diagrams.query import States, state_number
from compcate.errors import InputError, quoted

LEVEL = 0.9

Control = str | int | Mapping[str, object] | None  # a state of the one do variable, or of each by name


def margin(resampled: FloatArray, estimate: FloatArray, level: float = LEVEL) -> FloatArray:
    """Half an interval. The scatter is taken about the estimate, so it includes any shift of the resamples."""
    check_level(level)
    return stdtrit(len(resampled), (1 + level) / 2) * np.sqrt(((resampled - estimate) ** 2).mean(axis=0))


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level of an interval lies between 0 and 1, as 0.95 does; {level:g} does not.")


@dataclass(frozen=True, eq=False)
class Answer:
    """Probabilities, with an axis for each of the query's variables; or means, which lack the outcome's axis.

    `members` and `resampled` have one more axis in front. `unknown` and `notes` have those of the conditions.
    """

    query: Query
    states: States
    members: FloatArray  # the estimate is their mean
    resampled: FloatArray | None
    unknown: FloatArray  # the share that rests on no samples, which resampling cannot move
    notes: TextArray
    outcome_range: tuple[float, float] | None = None  # of a continuous outcome
    binning: FloatArray | None = None  # how far the estimate moves with half as many bins

    @property
    def estimate(self) -> FloatArray:
        return self.members.mean(axis=0)

    @property
    def measure(self) -> str:
        return "probability" if self.outcome_range is None else "mean"

    def mean_of(self, values: FloatArray) -> "Answer":
        """The outcome's mean, where its states have these values."""
        resampled = None if self.resampled is None else self.resampled @ values
        ends = float(values.min()), float(values.max())
        return replace(self, members=self.members @ values, resampled=resampled, outcome_range=ends)

    def noting(self, note: str) -> "Answer":
        """With a note on every cell."""
        return replace(
            self, notes=np.where(self.notes == "", note, self.notes + "; " * bool(note) + note).astype(object)
        )

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(values.shape + (1,) * (self.members.ndim - 1 - values.ndim))

    def _room(self) -> tuple[FloatArray, FloatArray]:
        """How far down and up the estimate could move, if its unknown share had any outcome."""
        least, most = self.outcome_range or (0, 1)
        unknown = self._by_cell(self.unknown)
        return unknown * (self.estimate - least), unknown * (most - self.estimate)

    def interval(self, level: float = LEVEL) -> tuple[FloatArray, FloatArray]:
        """A probability's is symmetric in arcsin √p, where the scatter does not depend on p."""
        estimate, (down, up) = self.estimate, self._room()
        if self.resampled is None:
            return np.nan * estimate, np.nan * estimate
        cost = 0 if self.binning is None else np.abs(self.binning)
        if self.outcome_range:
            half = margin(self.resampled, estimate, level) + cost
            return estimate - half - down, estimate + half + up
        angle, resampled = (np.arcsin(np.sqrt(values.clip(0, 1))) for values in (estimate, self.resampled))
        half = margin(resampled, angle, level)
        lower, upper = (np.sin(np.clip(angle + side * half, 0, np.pi / 2)) ** 2 for side in (-1, 1))
        return np.maximum(lower - down - cost, 0), np.minimum(upper + up + cost, 1)

    def control(self, control: Control = None) -> tuple[int, ...]:
        """The state of each do variable that the others are compared with: the first, unless one is named."""
        do = self.query.do
        if not do:
            raise InputError("A difference or a ratio needs a do variable.")
        named = control if isinstance(control, Mapping) else {} if control is None else {do[0]: control}
        if other := [name for name in named if name not in do]:
            raise InputError(f"The control names {quoted(other[0])}, which is not a do variable.")
        return tuple(state_number(name, named[name], self.states) if name in named else 0 for name in do)

    def contrasts(self, level: float = LEVEL, control: Control = None) -> dict[str, FloatArray]:
        """Each cell against the control's: `difference` and `ratio`, each with `_lower` and `_upper`."""
        base, estimate, (down, up) = self.control(control), self.estimate, self._room()
        resampled = np.nan * estimate[None] if self.resampled is None else self.resampled
        cost = np.zeros_like(estimate) if self.binning is None else self.binning

        def against(values: FloatArray) -> FloatArray:
            each: Any = values.reshape(-1, *estimate.shape)
            return (each - np.expand_dims(each[:, *base], tuple(range(1, len(base) + 1)))).reshape(values.shape)

        def compared(values: FloatArray, *others: FloatArray) -> FloatArray:
            scattered, lowest, highest, coarse = others
            change = against(values)
            half = margin(against(scattered), change, level) + np.abs(against(coarse) - change)
            ends: Any = np.stack([change, lowest - highest[base] - half, highest - lowest[base] + half])
            ends[:, *base] = 0
            return ends

        plain = (estimate, resampled, estimate - down, estimate + up, estimate + cost)
        difference = compared(*plain) if self.outcome_range else compared(*plain).clip(-1, 1)
        with np.errstate(over="ignore"):
            ratio = np.exp(compared(*(np.log(np.maximum(values, 1e-12)) for values in plain)))
        if self.outcome_range and self.outcome_range[0] < 0:  # a ratio means nothing on a scale that passes zero
            ratio *= np.nan
        names = [kind + end for kind in ("difference", "ratio") for end in ("", "_lower", "_upper")]
        return dict(zip(names, [*difference, *ratio], strict=True))

    def table(self, level: float = LEVEL, contrast: bool = False, control: Control = None) -> pd.DataFrame:
        """A row for each cell."""
        check_level(level)
        lower, upper = self.interval(level)
        columns = {
            self.measure: self.estimate,
            "lower": lower,
            "upper": upper,
            "spread": np.ptp(self.members, axis=0).round(9),
        }
        if self.binning is not None:
            columns["binning"] = np.abs(self.binning)
        if contrast or control is not None:
            columns |= self.contrasts(level, control)
        shown = replace(self.query, outcome=()) if self.outcome_range else self.query
        return shown.table(self.states, **columns, note=self._by_cell(self.notes))
