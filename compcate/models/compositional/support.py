"""What training showed of each class in each arm, and the notes on components that go beyond it."""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.features import Features
from compcate.models.coverage import Coverage
from compcate.models.notes import BORROWED, NEVER_SEEN, Kind, Note, Notes
from compcate.units import Units

FEW = 5
_SELDOM_SEEN = Note(Kind.UNCERTAIN, f"class {{component}} was seen under {FEW} times under treatment {{arm}}")


@dataclass(frozen=True)
class ClassSupport:
    features: Features
    count: IntArray  # (classes + 1, arms)
    low: FloatArray  # (classes + 1, arms, encoded covariates + 1); the last is the number of inputs. NaN if unused
    high: FloatArray
    always_filled: BoolArray  # as in `Coverage`

    @classmethod
    def learn(cls, features: Features, units: Units, used: BoolArray) -> "ClassSupport":
        seen = Coverage.learn(
            features.encoding,
            features.classes,
            units,
            used,
            by_arm=True,
            counts_inputs=features.composition.feeds_inputs,
        )
        cell = (features.codes(units) * units.n_arms + units.arm)[used]
        count = np.bincount(cell, minlength=len(seen.low) * units.n_arms).reshape(-1, units.n_arms)
        return cls(features, count, seen.low, seen.high, seen.always_filled)

    @property
    def _coverage(self) -> Coverage:
        features = self.features
        return Coverage(
            features.encoding,
            features.classes,
            features.composition.feeds_inputs,
            self.low,
            self.high,
            self.always_filled,
        )

    def check_columns(self, units: Units) -> None:
        self._coverage.check_columns(units)

    def notes(self, units: Units, arm: IntArray, modelled: BoolArray) -> Notes:
        """For each row, its gravest doubt."""
        notes, count = self._coverage.notes(units, arm), self.count[self.features.codes(units), arm]
        labels = [*units.arm_labels, *map(str, range(units.n_arms, self.count.shape[1]))]
        for rows, note in ((count < FEW, _SELDOM_SEEN), (count == 0, BORROWED), (~modelled, NEVER_SEEN)):
            if rows.any():
                notes |= Notes.where(rows, note, component=(units.classes, units.component), arm=(labels, arm))
        return notes
