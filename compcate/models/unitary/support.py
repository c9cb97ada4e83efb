"""Which units a unitary model has no grounds to speak about."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.errors import InputError, quoted
from compcate.io.table_formats import name_key
from compcate.models.notes import Kind, Note, Notes
from compcate.units import Units
from compcate.units.covariates import Encoding, columns_by_key

_NEVER_EMPTY = Note(Kind.UNSUPPORTED, '"{covariate}" is empty where it never was in training')
_NEVER_MEASURED = Note(Kind.BORROWED, "{component} was never measured under treatment {arm}")


@dataclass(frozen=True)
class FlatSupport:
    """What the training units covered."""

    classes: list[list[str]]  # measured under each arm
    always_filled: dict[str, list[str]]  # covariate: the classes that never lacked it
    deepest: int

    @classmethod
    def learn(cls, measured: Units) -> "FlatSupport":
        """From the trees that have an outcome."""
        names, filled = (
            np.array(measured.classes, object),
            measured.covariates.notna().groupby(measured.component).all(),
        )
        always = {name: names[filled.index[filled[name]]].tolist() for name in sorted(filled)}
        by_arm = [names[np.unique(measured.component[measured.arm == arm])].tolist() for arm in range(measured.n_arms)]
        return cls(by_arm, always, int(measured.depth.max()))

    def check_columns(self, units: Units) -> None:
        """A table that lacks a covariate altogether is a mistake, not a unit with an empty cell."""
        given = columns_by_key(units)
        present = {units.classes[code] for code in np.unique(units.component)}
        for name, users in self.always_filled.items():
            if name_key(name) not in given and present.intersection(users):
                raise InputError(
                    f"The units have no column {quoted(name)}, which the model was trained with. "
                    "Add it, or fit again without it."
                )

    def notes(self, trees: Units, arm: int, encoding: Encoding) -> Notes:
        """The gravest doubt about each of `trees`, all of which are under `arm`."""
        classes = pd.Index(trees.classes)
        deeper = Note(Kind.EXTRAPOLATED, f"the unit is deeper than any in training, which reached depth {self.deepest}")
        notes = Notes.where(trees.depth > self.deepest, deeper)
        for name, users in self.always_filled.items():
            needed = classes.isin(users)[trees.component]
            if needed.any() and (empty := needed & encoding.column(trees, name).isna().to_numpy()).any():
                notes |= Notes.where(empty, _NEVER_EMPTY, covariate=name)
        unseen, named = ~classes.isin(self.classes[arm])[trees.component], (trees.classes, trees.component)
        notes |= Notes.where(unseen, _NEVER_MEASURED, component=named, arm=trees.arm_labels[arm])
        return notes.gravest(trees.tree, len(trees.tree_unit))
