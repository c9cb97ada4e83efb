"""Units, their table, their graphs and their flattening."""

from compcate.units.composition import (
    ADDITIVE,
    COMPOSITIONS,
    HIERARCHICAL,
    Composition,
    CompositionLike,
    composition_named,
)
from compcate.units.flatten import Flattening
from compcate.units.labels import MAX_ARMS, MIXED, NO_ARM, NUMBERED_ARMS, arm_named, arm_pair
from compcate.units.table import read_units, write_units
from compcate.units.units import Units

__all__ = [
    "ADDITIVE",
    "COMPOSITIONS",
    "HIERARCHICAL",
    "MAX_ARMS",
    "MIXED",
    "NO_ARM",
    "NUMBERED_ARMS",
    "Composition",
    "CompositionLike",
    "Flattening",
    "Units",
    "arm_named",
    "arm_pair",
    "composition_named",
    "read_units",
    "write_units",
]
