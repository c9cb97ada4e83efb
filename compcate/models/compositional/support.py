"""What training showed of each class in each arm, and the notes on components that go beyond it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.models.compositional.data.rows import Features
from compcate.models.notes import BORROWED, EMPTY_CELL, NEVER_SEEN, NEW_LEVEL, OUT_OF_RANGE, Kind, Note, Notes
from compcate.units import Units

FEW = 5
_SELDOM_SEEN = Note(Kind.UNCERTAIN, f"class {{component}} was seen under {FEW} times under treatment {{arm}}")
_MARGIN = 0.25  # of the class's range: new data always falls a little outside the old


@dataclass(frozen=True)
class ClassSupport:
    features: Features
    count: IntArray  # (classes + 1, arms)
    low: FloatArray  # (classes + 1, arms, encoded covariates + 1); the last is the number of inputs. NaN if unused
    high: FloatArray
    always_filled: BoolArray  # (classes + 1, encoded covariates + 1)

    @classmethod
    def learn(cls, features: Features, units: Units, used: BoolArray) -> "ClassSupport":
        n_classes, values = len(features.classes) + 1, _variables(features, units)[used]
        cell = (features.codes(units) * units.n_arms + units.arm)[used]
        by_cell = pd.DataFrame(values).groupby(cell)
        low, high, filled = (
            frame.reindex(range(units.n_arms * n_classes)).to_numpy(float).reshape(n_classes, units.n_arms, -1)
            for frame in (by_cell.min(), by_cell.max(), by_cell.count())
        )
        count = np.bincount(cell, minlength=units.n_arms * n_classes).reshape(n_classes, units.n_arms)
        rows = count.sum(axis=1, keepdims=True)
        return cls(features, count, low, high, (np.nansum(filled, axis=1) == rows) & (rows > 0))

    def check_columns(self, units: Units) -> None:
        """A table that lacks a covariate altogether is a mistake, not a unit with an empty cell."""
        encoding, present = self.features.encoding, np.unique(self.features.codes(units))
        given = {name.casefold() for name in units.covariates}
        needed = np.asarray(self.always_filled[present].any(axis=0))
        seen = np.asarray((np.nan_to_num(self.high[present]) > 0).any(axis=(0, 1)))
        start = len(encoding.numeric)
        names = [name for name, need in zip(encoding.numeric, needed, strict=False) if need]
        for name, levels in encoding.levels.items():
            names += [name] * bool(seen[start : start + len(levels)].any())
            start += len(levels)
        absent = [name for name in names if name.casefold() not in given]
        if absent:
            raise InputError(
                f"The units have no column {quoted(absent[0])}, which the model was trained with. "
                "Add it, or fit again without it."
            )

    def notes(self, units: Units, arm: IntArray, modelled: BoolArray) -> Notes:
        """For each row, its gravest doubt."""
        code, values = self.features.codes(units), _variables(self.features, units)
        count, names = self.count[code, arm], [*self.features.encoding.names, "number of inputs"]
        numeric = len(self.features.encoding.numeric)
        margin = _MARGIN * (np.fmax.reduce(self.high, axis=1) - np.fmin.reduce(self.low, axis=1))
        margin[:, numeric:] = 0
        slack = margin[code] + 1e-9 * np.abs(values)
        beyond = (values < self.low[code, arm] - slack) | (values > self.high[code, arm] + slack)
        beyond[:, numeric:-1] &= values[:, numeric:-1] > 0
        empty = np.isnan(values) & self.always_filled[code]
        labels = [*units.arm_labels, *map(str, range(units.n_arms, self.count.shape[1]))]
        component, label = (units.classes, units.component), (labels, arm)
        notes = Notes.none(len(code))
        for found, covariates, note, about in (
            (beyond, names, OUT_OF_RANGE, {"arm": label}),
            (self._unknown_levels(units), list(self.features.encoding.levels), NEW_LEVEL, {}),
            (empty, names, EMPTY_CELL, {}),
        ):
            if found.any():
                covariate = (covariates, found.argmax(axis=1))
                notes |= Notes.where(found.any(axis=1), note, component=component, covariate=covariate, **about)
        for rows, note in ((count < FEW, _SELDOM_SEEN), (count == 0, BORROWED), (~modelled, NEVER_SEEN)):
            if rows.any():
                notes |= Notes.where(rows, note, component=component, arm=label)
        return notes

    def _unknown_levels(self, units: Units) -> BoolArray:
        encoding = self.features.encoding
        unknown = np.zeros((len(units.tree), len(encoding.levels)), bool)
        for column, (name, levels) in enumerate(encoding.levels.items()):
            values = encoding.column(units, name)
            unknown[:, column] = values.notna() & ~values.isin(levels)
        return unknown


def _variables(features: Features, units: Units) -> FloatArray:
    return np.column_stack([features.encoding.apply(units), units.input_count * features.hierarchical])
