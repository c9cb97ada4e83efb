"""What training showed of each class's covariates, and the notes on components that go beyond it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.io.table_formats import name_key
from compcate.models.notes import EMPTY_CELL, NEW_LEVEL, OUT_OF_RANGE, Kind, Note, Notes
from compcate.units import Units
from compcate.units.covariates import Encoding, columns_by_key

_MARGIN = 0.25  # of the class's range, on the plain and on the log scale: new data falls a little outside the old
_MOST_FACTOR = 5  # below the least positive value, however wide the range
_STRAY_BLANKS, _STRAY_SHARE = 4, 0.05  # up to both, blanks are slips: too few to learn what a blank means
_BEYOND_ALL = Note(Kind.EXTRAPOLATED, "{covariate} of class {component} is outside what training showed")


@dataclass(frozen=True)
class Coverage:
    """Variables are the encoded covariates, then the number of inputs. A class that is not known has the last code.

    Ranges are kept for each arm, or have one entry for all arms together.
    """

    encoding: Encoding
    classes: list[str]
    counts_inputs: bool
    low: FloatArray  # (classes + 1, arms or 1, variables) NaN where unused
    high: FloatArray
    always_filled: BoolArray  # (classes + 1, variables and then, if they were recorded, the categories)

    @classmethod
    def learn(
        cls, encoding: Encoding, classes: list[str], units: Units, used: BoolArray, *, by_arm: bool, counts_inputs: bool
    ) -> "Coverage":
        code, size, arms = _codes(classes, units)[used], len(classes) + 1, units.n_arms if by_arm else 1
        values = _variables(encoding, units, counts_inputs)[used]
        by_cell = pd.DataFrame(values).groupby(code * arms + units.arm[used] * by_arm)
        low, high = (
            ends.reindex(range(size * arms)).to_numpy(float).reshape(size, arms, -1)
            for ends in (by_cell.min(), by_cell.max())
        )
        empty = np.column_stack([np.isnan(values), _categories(encoding, units)[0][used]])
        blanks = pd.DataFrame(empty).groupby(code).sum().reindex(range(size)).to_numpy(float)
        tolerated = np.minimum(_STRAY_BLANKS, _STRAY_SHARE * np.bincount(code, minlength=size))
        return cls(encoding, classes, counts_inputs, low, high, blanks <= tolerated[:, None])

    @classmethod
    def of_measured(cls, units: Units) -> "Coverage":
        classes = [units.classes[code] for code in np.unique(units.component)]
        return cls.learn(
            Encoding.learn(units), classes, units, np.ones(len(units.tree), bool), by_arm=False, counts_inputs=False
        )

    def check_columns(self, units: Units) -> None:
        """A table that lacks a covariate altogether is a mistake, not a unit with an empty cell."""
        present, numeric = np.unique(_codes(self.classes, units)), len(self.encoding.numeric)
        size = np.fmax(np.abs(self.low), np.abs(self.high))[present, :, :-1]
        used = np.where(np.arange(size.shape[-1]) < numeric, ~np.isnan(size), size > 0).any(axis=(0, 1))
        given = columns_by_key(units)
        known = {name_key(name) for name in (*self.encoding.numeric, *self.encoding.levels)}
        for name, needed in zip(self.encoding.covariates, np.asarray(used), strict=True):
            if needed and name_key(name) not in given:
                others = [other for other in units.covariates if name_key(other) not in known]
                renamed = f" If it is now called {quoted(others[0])}, rename it." if len(others) == 1 else ""
                raise InputError(
                    f"The units have no column {quoted(name)}, which the model was trained with. "
                    f"Add it, with empty cells where it is not known, or fit again without it.{renamed}"
                )

    def notes(self, units: Units, arm: IntArray | None = None) -> Notes:
        """For each row, the gravest doubt about its covariates. `arm` (rows,) is needed for ranges by arm."""
        code, values = _codes(self.classes, units), _variables(self.encoding, units, self.counts_inputs)
        blank, unknown = _categories(self.encoding, units)
        names, categories = [*self.encoding.covariates, "number of inputs"], list(self.encoding.levels)
        empty = np.column_stack([np.isnan(values), blank])[:, : self.always_filled.shape[1]] & self.always_filled[code]
        low, high = self._bounds()
        cell = (code, 0 if arm is None else arm)
        beyond = (values < low[cell]) | (values > high[cell])
        labels = [*units.arm_labels, *map(str, range(units.n_arms, self.low.shape[1]))]
        notes = Notes.none(len(code))
        for found, covariates, note in (
            (beyond, names, _BEYOND_ALL if arm is None else OUT_OF_RANGE),
            (unknown, categories, NEW_LEVEL),
            (empty, [*names, *categories], EMPTY_CELL),
        ):
            if found.any():
                about = {"component": (units.classes, units.component), "covariate": (covariates, found.argmax(axis=1))}
                if note is OUT_OF_RANGE and arm is not None:
                    about["arm"] = (labels, arm)
                notes |= Notes.where(np.asarray(found.any(axis=1)), note, **about)
        return notes

    def _bounds(self) -> tuple[FloatArray, FloatArray]:
        """The ranges, with the margins within which a value gets no note."""
        numeric, scores = len(self.encoding.numeric), self.encoding.first_score
        least, most = (
            ends.reduce(of, axis=1, keepdims=True) for ends, of in ((np.fmin, self.low), (np.fmax, self.high))
        )
        margin = _MARGIN * (most - least) * (np.arange(least.shape[-1]) < numeric) + 1e-9 * np.fmax(-least, most)
        low, high = self.low - margin, self.high + margin
        positive = np.where(least > 0, least, np.nan)
        by_ratio = self.low / np.minimum((most / positive) ** _MARGIN, _MOST_FACTOR) * (1 - 1e-9)
        for at, name in enumerate(self.encoding.numeric):
            if dates := self.encoding.dates.get(name):  # what comes after the last date, no trend can tell
                high[..., at] = np.minimum(high[..., at], dates.last - dates.first + 1e-9)
            else:
                low[..., at] = np.fmax(low[..., at], by_ratio[..., at])
        low[..., numeric:-1], high[..., scores:-1] = -np.inf, np.inf
        return low, high


def _codes(classes: list[str], units: Units) -> IntArray:
    known = pd.Index(classes).get_indexer(list(units.classes))
    return np.where(known < 0, len(classes), known)[units.component]


def _variables(encoding: Encoding, units: Units, counts_inputs: bool) -> FloatArray:
    return np.column_stack([encoding.apply(units), units.input_count * counts_inputs])


def _categories(encoding: Encoding, units: Units) -> tuple[BoolArray, BoolArray]:
    """(rows, categories) which cells are empty, and which hold a level that is not known."""
    blank, unknown = np.zeros((2, len(units.tree), len(encoding.levels)), bool)
    for at, name in enumerate(encoding.levels):
        cells = encoding.column(units, name)
        blank[:, at], unknown[:, at] = cells.isna(), cells.notna() & ~cells.isin(encoding.known_levels(name))
    return blank, unknown
