"""`Units` as a units table."""

import os

import numpy as np
import pandas as pd

from compcate.arrays import TextArray
from compcate.io.tables import write_table
from compcate.units.labels import MIXED, NUMBERED_ARMS
from compcate.units.table.columns import (
    TIMING,
)
from compcate.units.units import Units


def write_units(units: Units, path: str | os.PathLike[str] | None) -> None:
    """Write the units table as CSV, TSV or Parquet, by the path's ending."""
    write_table(units.to_pandas(), path)


def units_to_pandas(units: Units) -> pd.DataFrame:
    numbered = units.arm_labels == NUMBERED_ARMS
    labels = pd.array([0, 1, None], "Int64") if numbered else pd.array([*units.arm_labels, None], "str")
    columns = {
        "unit_id": units.ids[units.unit],
        "node_id": units.node_id,
        "parent_id": np.where(units.parent >= 0, units.node_id[units.parent], ""),
        "component": np.array(units.classes, object)[units.component],
        "treatment": labels[units.arm],
        "outcome": units.outcome,
    }
    for name, values in (("unit_outcome", units.unit_outcome), ("unit_outcome_at_least", units.at_least)):
        if not np.isnan(values).all():
            columns[name] = values[units.tree]
    if units.timing is not None and not np.isnan(units.timing).all():
        columns |= dict(zip(TIMING, units.timing.T, strict=True))
    if units.other_arm_unknown.any():
        columns["other_arm_unknown"] = units.other_arm_unknown[units.unit].astype(int)
    groups = np.array(units.groups, object)[units.component]
    for name, text in (
        ("run_id", _run_ids(units)[units.tree]),
        ("input_role", units.role),
        ("component_group", groups),
    ):
        if (text != "").any():
            columns[name] = text
    frame = pd.concat([pd.DataFrame(columns), units.covariates], axis=1)
    if not numbered:
        frame.attrs["arms"] = units.arm_labels
    return frame


def _run_ids(units: Units) -> TextArray:
    """(trees,) The runs' labels, or their numbers within each unit where labels and arms do not tell them apart."""
    named = units.tree_run != ""
    key = pd.DataFrame({"unit": units.tree_unit, "run": units.tree_run, "arm": np.where(named, 0, units.tree_arm)})
    if not (key.duplicated() | (key["arm"] == MIXED)).any():
        return units.tree_run
    return (np.arange(len(named)) - units.first_tree[units.tree_unit] + 1).astype(str).astype(object)
