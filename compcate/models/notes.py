"""Doubts about estimates. A note is a value until it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.errors import quoted
from compcate.models.propensity import lacks_overlap


class Kind(IntEnum):
    """From the least grave to the gravest."""

    NONE = 0
    OTHER = 1  # in an estimator's own words
    EXTRAPOLATED = 2
    NO_OVERLAP = 3
    GUESSED = 4
    UNSUPPORTED = 5
    UNCERTAIN = 6
    BORROWED = 7
    MISSING = 8

    @property
    def words(self) -> str:
        return self.name.replace("_", " ").lower()


@dataclass(frozen=True, order=True)
class Note:
    """`reason` may name `{component}`, `{covariate}` and `{arm}`. A graver note is the greater."""

    kind: Kind
    reason: str
    component: str = ""
    covariate: str = ""
    arm: str = ""  # its label

    def __bool__(self) -> bool:
        return self.kind is not Kind.NONE

    def __str__(self) -> str:
        if self.kind <= Kind.OTHER:
            return self.reason
        heading = "Borrowed from other classes" if self.kind is Kind.BORROWED else self.kind.words.capitalize()
        reason = self.reason.format(component=quoted(self.component), covariate=self.covariate, arm=self.arm)
        return f"{heading}: {reason}."


NO_NOTE = Note(Kind.NONE, "")
UNKNOWN_TREE = Note(Kind.MISSING, "the unit's tree under treatment {arm} is not known")
NEVER_SEEN = Note(Kind.MISSING, "class {component} was never seen under treatment {arm}")
BORROWED = replace(NEVER_SEEN, kind=Kind.BORROWED)
NO_OVERLAP = Note(Kind.NO_OVERLAP, "hardly any training unit like this one had treatment {arm}")
EMPTY_CELL = Note(Kind.GUESSED, "{covariate} of class {component} is empty, so its usual value stands in")
NEW_LEVEL = Note(Kind.EXTRAPOLATED, "{covariate} of class {component} has a value not seen")
OUT_OF_RANGE = Note(
    Kind.EXTRAPOLATED, "{covariate} of class {component} is outside what training showed under treatment {arm}"
)

Named = tuple[Sequence[str], IntArray]
"""Names, and each case's position among them."""


@dataclass(frozen=True, eq=False)
class Notes:
    """At most one note for each of many cases. `distinct` rises from `NO_NOTE`, so a higher code is a graver note."""

    code: IntArray
    distinct: tuple[Note, ...] = (NO_NOTE,)

    @classmethod
    def none(cls, size: int) -> "Notes":
        return cls(np.zeros(size, np.int64))

    @classmethod
    def where(cls, found: BoolArray, note: Note, **about: str | Named) -> "Notes":
        """`note` where `found`. Its `component`, `covariate` and `arm` are each one name, or `Named` by case."""
        cases, code = np.flatnonzero(found), np.zeros(len(found), np.int64)
        named = {part: ([v], code) if isinstance(v, str) else v for part, v in about.items()}
        key = np.zeros(len(cases), np.int64)
        for names, position in named.values():
            key = key * len(names) + position[cases] % len(names)
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        notes = [
            Note(note.kind, note.reason, **{part: names[at[case]] for part, (names, at) in named.items()})
            for case in cases[first]
        ]
        code[cases] = inverse + 1
        return cls._coded(code, [NO_NOTE, *(notes if about else [note] * len(notes))])

    @classmethod
    def of_text(cls, texts: pd.Series) -> "Notes":
        """Notes that an estimator worded itself."""
        code, distinct = pd.factorize(texts.fillna(""))
        return cls._coded(code, [Note(Kind.OTHER, text) if text else NO_NOTE for text in distinct])

    @classmethod
    def joined(cls, parts: Sequence["Notes"]) -> "Notes":
        """End to end."""
        starts = np.cumsum([0, *(len(part.distinct) for part in parts)])
        code = np.concatenate([part.code + start for part, start in zip(parts, starts, strict=False)])
        return cls._coded(code, [note for part in parts for note in part.distinct])

    @classmethod
    def _coded(cls, code: IntArray, notes: Sequence[Note]) -> "Notes":
        place = {note: at for at, note in enumerate(sorted({NO_NOTE, *notes}))}
        return cls(np.array([place[note] for note in notes], np.int64)[code], tuple(place))

    def __len__(self) -> int:
        return len(self.code)

    def __getitem__(self, case: int) -> Note:
        return self.distinct[self.code[case]]

    def __or__(self, other: "Notes") -> "Notes":
        """Case by case, the graver."""
        both = Notes.joined([self, other])
        return replace(both, code=both.code.reshape(2, -1).max(axis=0))

    def take(self, which: IntArray | BoolArray | slice) -> "Notes":
        return replace(self, code=self.code[which])

    def only(self, kept: BoolArray) -> "Notes":
        return replace(self, code=self.code * kept)

    def gravest(self, group: IntArray, size: int) -> "Notes":
        """For each of `size` groups, such as trees, the gravest of its cases' notes."""
        code = np.zeros(size, np.int64)
        np.maximum.at(code, group, self.code)
        return replace(self, code=code)

    @cached_property
    def kind(self) -> IntArray:
        return np.array([note.kind for note in self.distinct], np.int64)[self.code]

    @cached_property
    def text(self) -> TextArray:
        return np.array([str(note) for note in self.distinct], object)[self.code]


def overlap_notes(chance: FloatArray, arms: Sequence[int], labels: Sequence[str]) -> Notes:
    """From each case's `chance` of every arm (cases, arms): a note where it hardly has any of one of `arms`."""
    rarest = np.asarray(arms)[chance[:, arms].argmin(axis=1)]
    lacking = np.asarray(lacks_overlap(chance)[:, arms].any(axis=1))
    return Notes.where(lacking, NO_OVERLAP, arm=(labels, rarest))
