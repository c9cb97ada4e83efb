"""From a units table to validated `Units`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from compcate.errors import InputError, LimitError, quoted
from compcate.io.files import Source
from compcate.io.table_formats import name_key
from compcate.io.tables import Table, read_table
from compcate.units import trees
from compcate.units.arms import says_yes
from compcate.units.labels import label_key
from compcate.units.table.columns import MAX_CLASSES, MAX_COVARIATES, REQUIRED, RESERVED, TIMING
from compcate.units.table.flat import is_flat, with_structure
from compcate.units.table.rows import Rows
from compcate.units.units import Units


def read_units(
    source: Source,
    *,
    control: str | None = None,
    arms: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    ignore: Collection[str] = (),
    sheet: str | None = None,
) -> Units:
    """Read a units table from CSV, TSV, Parquet or xlsx.

    `control` names the control arm where the arms are not 0 and 1. For units to predict, give the model's
    `arm_labels` as `arms` instead: the table may then hold any of them. `columns` maps our column names to the
    file's, as in `{"unit_id": "query"}`. `ignore` lists columns to leave out, such as any measured after treatment.
    `sheet` names the sheet of a workbook. A table without `node_id` and `parent_id` has a row for each unit.
    """
    columns = columns or {}
    table = read_table(source, [*RESERVED, *columns.values(), *ignore], sheet=sheet)
    return units_from_table(map_columns(table, columns, ignore), control, arms)


def map_columns(table: Table, columns: Mapping[str, str], ignore: Collection[str] = ()) -> Table:
    """The table with its columns under our names, and without the ignored ones."""
    for ours, theirs in columns.items():
        if ours not in RESERVED and not name_key(theirs).startswith("unit_"):
            raise InputError(f"{quoted(ours)} is not a column of the units table. Those are: {', '.join(RESERVED)}.")
    for theirs in [*columns.values(), *ignore]:
        if theirs not in table.data:
            raise InputError(f"{table.name}: has no column {quoted(theirs)}.")
    used = {*columns, *columns.values(), *ignore}
    kept = {name: name for name in table.data if name not in used} | dict(columns)
    return replace(table, data=pd.DataFrame({ours: table.data[theirs] for ours, theirs in kept.items()}, copy=False))


def units_from_pandas(frame: pd.DataFrame, control: str | None, arms: Sequence[str] | None) -> Units:
    table = Table.from_pandas(frame, "units table", RESERVED)
    if control is None and arms is None and "treatment" in table.data and (written := frame.attrs.get("arms")):
        # A frame from `to_pandas` knows its arms, unless its treatments have been changed since.
        known = {"", *map(label_key, written)}
        arms = written if known.issuperset(map(label_key, table.text("treatment").unique())) else None
    return replace(units_from_table(table, control, arms), source="")


def units_from_table(table: Table, control: str | None = None, arms: Sequence[str] | None = None) -> Units:
    """Validate the table, once, into `Units`."""
    table = checked_columns(table)
    rows = Rows(table, control, arms)
    parent = rows.parents()
    order = trees.stable_order(rows.tree)
    moved = np.full(len(order) + 1, -1)  # the extra entry sends a root's -1 to -1
    moved[order] = np.arange(len(order))
    component, classes = pd.factorize(table.text("component"), sort=True)
    if len(classes) > MAX_CLASSES:
        raise LimitError(f"{table.name}: has {len(classes):,} classes of component; the limit is {MAX_CLASSES}.")
    unknown = np.zeros(len(order), bool)
    if "other_arm_unknown" in table.data:
        unknown = says_yes(table.text("other_arm_unknown")).to_numpy()
    whole = rows.first[rows.tree_arm >= 0]
    has_tree = np.zeros((len(rows.ids), len(rows.arm_labels)), bool)
    has_tree[rows.unit[whole], rows.arm[whole]] = True
    return Units(
        ids=pd.Index(rows.ids, name="unit_id"),
        classes=tuple(classes),
        groups=rows.groups(component),
        other_arm_unknown=(np.bincount(rows.unit, unknown) > 0) & ~has_tree.all(axis=1),
        tree_unit=rows.unit[rows.first],
        tree_run=rows.tree_run,
        unit_outcome=rows.tree_numbers("unit_outcome"),
        at_least=rows.tree_numbers("unit_outcome_at_least"),
        tree=rows.tree[order],
        node_id=rows.text("node_id", order),
        parent=moved[parent[order]],
        role=rows.text("input_role", order),
        component=component[order],
        arm=rows.arm[order],
        outcome=rows.numbers("outcome")[order],
        covariates=rows.covariates().iloc[order].reset_index(drop=True),
        line=table.data.index.to_numpy(np.int64)[order],
        source=table.before_line,
        arm_labels=rows.arm_labels,
        timing=np.column_stack([rows.numbers(name)[order] for name in TIMING]) if TIMING[1] in table.data else None,
    )


def checked_columns(table: Table) -> Table:
    """The table with all of the required columns."""
    if is_flat(table):
        table = with_structure(table)
    absent = [name for name in REQUIRED if name not in table.data]
    if absent:
        found = ", ".join(quoted(name) for name in table.data.columns[:12])
        raise InputError(
            f"{table.name}: has no column {' and no column '.join(absent)}. Its columns are: {found}. "
            f"If it has another name, map it (--column {absent[0]}=NAME)."
        )
    if not len(table.data):
        raise InputError(f"{table.name}: has no rows.")
    if len(table.data.columns.difference(RESERVED)) > MAX_COVARIATES:
        raise LimitError(f"{table.name}: has more than the limit of {MAX_COVARIATES} covariates.")
    return table
