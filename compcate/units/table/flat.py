"""Tables with a row for each unit, which need no columns of structure."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from compcate.errors import InputError, quoted
from compcate.io.tables import Table

WHOLE_UNIT = "unit"  # the node and the class of a unit that has no parts
_ROWS, _COLUMNS = 2_000, 40  # that are searched for a tree under other names


def is_flat(table: Table) -> bool:
    return "node_id" not in table.data and "parent_id" not in table.data


def with_structure(table: Table) -> Table:
    """Each row as a unit of one component. Without a `unit_id`, a unit is named by its line."""
    if "unit_id" not in table.data and (edge := _edge_columns(table)):  # with one, a tree shows as repeated rows
        raise InputError(
            f"{table.name}: has no column node_id and no column parent_id, but {quoted(edge[1])} seems to name rows "
            f"by their {quoted(edge[0])}. Map them (--column node_id=NAME --column parent_id=NAME), or, if each row "
            "is a whole unit, name the column that tells units apart (--column unit_id=NAME)."
        )
    usual = {"unit_id": table.data.index.astype("str"), "node_id": WHOLE_UNIT, "parent_id": "", "component": WHOLE_UNIT}
    absent = pd.DataFrame({name: cells for name, cells in usual.items() if name not in table.data}, table.data.index)
    return replace(table, data=pd.concat([absent, table.data], axis=1))


def _edge_columns(table: Table) -> tuple[str, str] | None:
    """A column that is always filled, and one that is empty in places and otherwise names other rows by the first."""
    opening = replace(table, data=table.data.iloc[:_ROWS, :_COLUMNS])
    empty = opening.cells == ""
    for parent in empty.columns[empty.any() & ((~empty).mean() >= 1 / 3)]:
        named = opening.cells[~empty[parent]]
        for node in empty.columns[~empty.any()]:
            parents = named[parent].str.removesuffix(".0")
            if (parents != named[node]).all() and parents.isin(opening.cells[node].unique()).mean() > 0.95:
                return node, parent
    return None


def arrays_to_pandas(covariates: Any, treatment: Any, outcome: Any, reserved: tuple[str, ...]) -> pd.DataFrame:
    """The flat table of `Units.from_arrays`."""
    if np.ndim(covariates) not in (1, 2):
        raise InputError(f"X has {np.ndim(covariates)} dimensions; it needs a row for each unit.")
    frame = pd.DataFrame(covariates).infer_objects()
    frame.columns = [name if isinstance(name, str) else f"x{name}" for name in frame.columns]
    if taken := [name for name in frame.columns if name in reserved]:
        raise InputError(f"X has a column {quoted(taken[0])}, a name that the units table keeps for itself. Rename it.")
    columns = {"unit_id": frame.index if frame.index.is_unique else np.arange(len(frame))}
    for column, letter, values in (("treatment", "T", treatment), ("outcome", "Y", outcome)):
        if values is not None:
            if np.shape(values) not in ((len(frame),), (len(frame), 1)):
                raise InputError(
                    f"{letter} has the shape {np.shape(values)}; it needs {len(frame):,} values, as X has."
                )
            columns[column] = np.ravel(values)
    return frame.assign(**columns, node_id=WHOLE_UNIT, parent_id="", component=WHOLE_UNIT)
