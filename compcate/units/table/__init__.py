"""The units table: from its rows to validated `Units`, and back."""

from compcate.units.table.columns import MAX_CLASSES, MAX_DEPTH, MAX_MAGNITUDE, REQUIRED, RESERVED, TIMING
from compcate.units.table.flat import arrays_to_pandas, is_flat
from compcate.units.table.reading import checked_columns, map_columns, read_units, units_from_pandas, units_from_table
from compcate.units.table.writing import units_to_pandas, write_units

__all__ = [
    "MAX_CLASSES",
    "MAX_DEPTH",
    "MAX_MAGNITUDE",
    "REQUIRED",
    "RESERVED",
    "TIMING",
    "arrays_to_pandas",
    "checked_columns",
    "is_flat",
    "map_columns",
    "read_units",
    "units_from_pandas",
    "units_from_table",
    "units_to_pandas",
    "write_units",
]
