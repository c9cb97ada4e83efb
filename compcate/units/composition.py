"""How the outcomes of a unit's components combine into the unit's."""

from enum import StrEnum
from typing import Literal, Protocol

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.errors import InputError, quoted


class Forest(Protocol):
    """Trees whose rows stand together, as in `Units`."""

    @property
    def root(self) -> IntArray: ...

    @property
    def tree_start(self) -> IntArray: ...


class Composition(StrEnum):
    """Each member is also its name as text, so it is stored and shown as users type it."""

    hierarchical = "hierarchical"
    additive = "additive"

    @property
    def feeds_inputs(self) -> bool:
        """Whether a component's outcome depends on its inputs' outcomes."""
        return self is HIERARCHICAL

    @property
    def absent(self) -> float:
        """The outcome of a part that a tree does not have."""
        return np.nan if self.feeds_inputs else 0.0

    @property
    def other(self) -> "Composition":
        return ADDITIVE if self.feeds_inputs else HIERARCHICAL

    def total(self, units: Forest, values: FloatArray) -> FloatArray:
        """(rows, ...) -> (trees, ...): the root's value, or the sum over the tree."""
        if self.feeds_inputs:
            return values[units.root]
        return np.add.reduceat(values, units.tree_start) if len(values) else values


HIERARCHICAL, ADDITIVE = COMPOSITIONS = (Composition.hierarchical, Composition.additive)

CompositionLike = Composition | Literal["hierarchical", "additive"]


def composition_named(name: str) -> Composition:
    if name not in COMPOSITIONS:
        raise InputError(f"composition is {quoted(name)}; it must be hierarchical or additive.")
    return Composition(name)
