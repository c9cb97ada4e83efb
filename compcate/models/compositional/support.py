"""What training showed of each class in each arm, and the notes on components that go beyond it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.errors import InputError, quoted
from compcate.models.compositional.rows import Features
from compcate.units import Units

FEW = 5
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
        cell = (features.codes(units) * 2 + units.arm)[used]
        by_cell = pd.DataFrame(values).groupby(cell)
        low, high, filled = (
            frame.reindex(range(2 * n_classes)).to_numpy(float).reshape(n_classes, 2, -1)
            for frame in (by_cell.min(), by_cell.max(), by_cell.count())
        )
        count = np.bincount(cell, minlength=2 * n_classes).reshape(n_classes, 2)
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

    def notes(self, units: Units, arm: IntArray, modelled: BoolArray) -> tuple[TextArray, IntArray]:
        """For each row, its gravest doubt in words ("" for none) and that doubt's rank, higher being graver."""
        code, values = self.features.codes(units), _variables(self.features, units)
        count, names = self.count[code, arm], [*self.features.encoding.names, "number of inputs"]
        numeric = len(self.features.encoding.numeric)
        margin = _MARGIN * (np.fmax(self.high[:, 0], self.high[:, 1]) - np.fmin(self.low[:, 0], self.low[:, 1]))
        margin[:, numeric:] = 0
        slack = margin[code] + 1e-9 * np.abs(values)
        beyond = (values < self.low[code, arm] - slack) | (values > self.high[code, arm] + slack)
        beyond[:, numeric:-1] &= values[:, numeric:-1] > 0
        empty = np.isnan(values) & self.always_filled[code]
        strange = self._unknown_levels(units)
        doubts = [
            (
                beyond,
                names,
                "Extrapolated: {covariate} of {name} is outside what training showed under treatment {arm}.",
            ),
            (strange, list(self.features.encoding.levels), "Extrapolated: {covariate} of {name} has a value not seen."),
            (empty, names, "Guessed: {covariate} of {name} is empty, so its usual value stands in."),
            ((count < FEW)[:, None], [""], f"Uncertain: {{name}} was seen under {FEW} times under treatment {{arm}}."),
            ((count == 0)[:, None], [""], "Borrowed from other classes: {name} was never seen under treatment {arm}."),
            (~modelled[:, None], [""], "Missing: {name} was never seen under treatment {arm}."),
        ]
        note, rank = np.full(len(code), "", object), np.zeros(len(code), np.int64)
        for gravity, (found, covariates, words) in enumerate(doubts, 1):
            rows = np.flatnonzero(found.any(axis=1))
            if len(rows):
                cases = np.column_stack([units.component[rows], arm[rows], found[rows].argmax(axis=1)])
                distinct, case = np.unique(cases, axis=0, return_inverse=True)
                texts = [
                    words.format(name=f"class {quoted(units.classes[c])}", arm=a, covariate=covariates[column])
                    for c, a, column in distinct
                ]
                note[rows], rank[rows] = np.array(texts, object)[case], gravity
        return note, rank

    def _unknown_levels(self, units: Units) -> BoolArray:
        encoding = self.features.encoding
        unknown = np.zeros((len(units.tree), len(encoding.levels)), bool)
        for column, (name, levels) in enumerate(encoding.levels.items()):
            values = encoding.column(units, name)
            unknown[:, column] = values.notna() & ~values.isin(levels)
        return unknown


def _variables(features: Features, units: Units) -> FloatArray:
    return np.column_stack([features.encoding.apply(units), units.input_count * features.hierarchical])
