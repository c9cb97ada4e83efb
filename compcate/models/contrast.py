"""One arm against another, for many cases: what an estimator gives, before it becomes a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.notes import Kind, Notes

NUMBERS = ("y0", "y1", "effect", "lower", "upper")
Z_90 = 1.6448536269514722  # half of a normal 90% interval, in standard deviations


@dataclass(frozen=True, eq=False)
class Contrast:
    """Each array is (cases,). `lower` and `upper` hold the effect's 90% interval, or NaN."""

    y0: FloatArray
    y1: FloatArray
    effect: FloatArray
    lower: FloatArray
    upper: FloatArray
    notes: Notes
    overlap: Notes | None = None  # shown after `notes`, since it is about the whole unit

    @classmethod
    def of(cls, y0: FloatArray, y1: FloatArray, margin: FloatArray | float, notes: Notes) -> "Contrast":
        """With an interval of `margin` to either side of y1 - y0."""
        effect = y1 - y0
        return cls(y0, y1, effect, effect - margin, effect + margin, notes)

    @classmethod
    def from_pandas(cls, table: pd.DataFrame) -> "Contrast":
        return cls(**{name: table[name].to_numpy(float) for name in NUMBERS}, notes=Notes.of_text(table["note"]))

    @classmethod
    def joined(cls, parts: Sequence["Contrast"]) -> "Contrast":
        """End to end."""
        numbers = {name: np.concatenate([getattr(part, name) for part in parts]) for name in NUMBERS}
        overlap = Notes.joined([part.overlap or Notes.none(len(part.notes)) for part in parts])
        return cls(**numbers, notes=Notes.joined([part.notes for part in parts]), overlap=overlap)

    def take(self, which: IntArray) -> "Contrast":
        numbers = {name: getattr(self, name)[which] for name in NUMBERS}
        return Contrast(**numbers, notes=self.notes.take(which), overlap=self.overlap and self.overlap.take(which))

    def reversed(self) -> "Contrast":
        return replace(self, y0=self.y1, y1=self.y0, effect=-self.effect, lower=-self.upper, upper=-self.lower)

    def blanked(self, y0: BoolArray, y1: BoolArray) -> "Contrast":
        """Without these outcomes, and so without their effects."""
        lost = {"y0": y0, "y1": y1}
        numbers = {name: np.where(lost.get(name, y0 | y1), np.nan, getattr(self, name)) for name in NUMBERS}
        return Contrast(**numbers, notes=self.notes, overlap=self.overlap)

    @property
    def kind(self) -> IntArray:
        """The `Kind` of each case's first note."""
        return np.where(self.notes.code > 0, self.notes.kind, self.overlap.kind if self.overlap else Kind.NONE)

    def to_pandas(self) -> pd.DataFrame:
        text = self.notes.text.copy()
        if self.overlap:
            more = np.flatnonzero((self.overlap.code > 0) & (self.notes.kind != Kind.NO_OVERLAP))
            text[more] += np.where(text[more] == "", "", " ").astype(object) + self.overlap.text[more]
        return pd.DataFrame({name: getattr(self, name) for name in NUMBERS} | {"note": pd.array(text, "str")})


@dataclass(frozen=True, eq=False)
class Effects:
    """What `predict` gives, with its notes still values."""

    keys: pd.DataFrame  # by unit id
    contrast: Contrast

    def to_pandas(self) -> pd.DataFrame:
        table = pd.concat([self.keys.reset_index(drop=True), self.contrast.to_pandas()], axis=1)
        return table.set_axis(self.keys.index)
