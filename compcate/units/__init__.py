"""Units, their table, their graphs and their flattening."""

from compcate.units.flatten import Flattening
from compcate.units.table import read_units, write_units
from compcate.units.units import COMPOSITIONS, NO_ARM, Composition, Units

__all__ = ["COMPOSITIONS", "NO_ARM", "Composition", "Flattening", "Units", "read_units", "write_units"]
