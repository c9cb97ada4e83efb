"""Which units a unitary model has no grounds to speak about."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, TextArray
from compcate.errors import InputError, quoted
from compcate.models.tree_arrays import TreeArrays
from compcate.units import Units
from compcate.units.covariates import Encoding

LEAST_OVERLAP = 0.05


@dataclass(frozen=True)
class FlatSupport:
    """What the training units covered."""

    propensity: TreeArrays
    classes: list[list[str]]  # measured under each arm
    always_filled: dict[str, list[str]]  # covariate: the classes that never lacked it
    deepest: int

    @classmethod
    def learn(cls, measured: Units, propensity: TreeArrays) -> "FlatSupport":
        """From the trees that have an outcome."""
        names = np.array(measured.classes, object)
        filled = measured.covariates.notna().groupby(measured.component).all()
        return cls(
            propensity,
            [names[np.unique(measured.component[measured.arm == arm])].tolist() for arm in (0, 1)],
            {name: names[filled.index[filled[name]]].tolist() for name in sorted(filled)},
            int(measured.depth.max()),
        )

    def check_columns(self, units: Units) -> None:
        """A table that lacks a covariate altogether is a mistake, not a unit with an empty cell."""
        given = {name.casefold() for name in units.covariates}
        present = {units.classes[code] for code in np.unique(units.component)}
        for name, users in self.always_filled.items():
            if name.casefold() not in given and present.intersection(users):
                raise InputError(
                    f"The units have no column {quoted(name)}, which the model was trained with. "
                    "Add it, or fit again without it."
                )

    def notes(self, units: Units, encoding: Encoding, treated: FloatArray) -> TextArray:
        """(units,) the gravest doubt about each, or "". `treated` is each unit's propensity."""
        notes = np.full(len(units), "", object)
        notes[units.height[units.root][units.tree_of].max(axis=1) >= self.deepest] = (
            f"Extrapolated: the unit is deeper than any in training, which reached depth {self.deepest}."
        )
        for arm, chance in enumerate((1 - treated, treated)):
            notes[chance < LEAST_OVERLAP] = f"No overlap: hardly any training unit like this one had treatment {arm}."
        classes = pd.Index(units.classes)
        for name, users in self.always_filled.items():
            if users:
                empty = classes.isin(users)[units.component] & encoding.column(units, name).isna().to_numpy()
                notes[units.unit[empty]] = f"Unsupported: {quoted(name)} is empty where it never was in training."
        for arm, seen in enumerate(self.classes):
            rows = units.rows_of(units.tree_of[:, arm])
            for code in np.flatnonzero(~classes.isin(seen)):
                notes[units.unit[rows[units.component[rows] == code]]] = (
                    f"Borrowed from other classes: {quoted(classes[code])} was never measured under treatment {arm}."
                )
        return notes
