"""Units straight from the arrays of a simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.units import NO_ARM, Units


def build_units(
    ids: Sequence[str],
    classes: Sequence[str],
    unit: IntArray,
    parent: IntArray,
    component: IntArray,
    covariates: pd.DataFrame,
) -> Units:
    """One tree per unit, without an arm or outcomes, from rows that stand in their units' order."""
    position = np.arange(len(unit)) - np.searchsorted(unit, unit)
    node_ids = np.array([f"n{number}" for number in range(1, position.max() + 2)], object)
    return Units(
        ids=pd.Index(ids, name="unit_id", dtype="str"),
        classes=tuple(sorted(classes)),
        other_arm_unknown=np.zeros(len(ids), bool),
        tree_unit=np.arange(len(ids)),
        tree_arm=np.full(len(ids), NO_ARM),
        unit_outcome=np.full(len(ids), np.nan),
        at_least=np.full(len(ids), np.nan),
        tree=unit,
        node_id=node_ids[position],
        parent=parent,
        component=np.argsort(np.argsort(classes))[component],
        outcome=np.full(len(unit), np.nan),
        covariates=covariates,
    )


def under_both_arms(units: Units, *outcomes: FloatArray) -> list[Units]:
    """For each (rows, 2) array of outcomes, the units with their one tree doubled into a measured tree per arm."""
    twice = np.repeat(np.arange(len(units)), 2)
    rows, size = units.rows_of(twice), units.tree_size[twice]
    tree = np.repeat(np.arange(len(twice)), size)
    parent = units.parent[rows]
    doubled = replace(
        units,
        tree_unit=twice,
        tree_arm=np.tile([0, 1], len(units)),
        unit_outcome=units.unit_outcome[twice],
        at_least=units.at_least[twice],
        tree=tree,
        node_id=units.node_id[rows],
        parent=np.where(parent < 0, -1, parent - rows + np.arange(len(rows))),
        component=units.component[rows],
        covariates=units.covariates.iloc[rows].reset_index(drop=True),
    )
    return [replace(doubled, outcome=outcome[rows, tree % 2]) for outcome in outcomes]


def class_positions(units: Units, known: Sequence[str]) -> IntArray:
    """(rows,) each component's position among a simulator's classes."""
    position = pd.Index(known).get_indexer(list(units.classes))[units.component]
    if (position < 0).any():
        row = int(position.argmin())
        raise InputError(
            f"{_node(units, row)} has class {quoted(units.classes[units.component[row]])}. "
            f"The simulator knows: {', '.join(known)}."
        )
    return position


def required_covariate(
    units: Units, name: str, needed: BoolArray | bool = True, *, within: tuple[float, float] = (-np.inf, np.inf)
) -> FloatArray:
    """(rows,) a covariate that the simulator cannot do without on the `needed` rows."""
    column = units.covariates.get(name, pd.Series(np.nan, index=units.covariates.index))
    values = pd.to_numeric(column, errors="coerce").to_numpy(float)
    bad = needed & ~(np.isfinite(values) & (values >= within[0]) & (values <= within[1]))
    if bad.any():
        limits = f" from {within[0]:g} to {within[1]:g}" if np.isfinite(within).all() else ""
        raise InputError(f"{_node(units, int(bad.argmax()))} needs a number{limits} for {name}.")
    return values


def arm_per_row(units: Units, treated: BoolArray) -> IntArray:
    if np.ndim(treated) and np.shape(treated) != units.tree.shape:
        raise InputError(f"treated has {np.size(treated):,} entries for {len(units.tree):,} components.")
    return np.broadcast_to(np.asarray(treated, bool), units.tree.shape).astype(np.int64)


def _node(units: Units, row: int) -> str:
    return f"Node {quoted(units.node_id[row])} of unit {quoted(units.ids[units.unit[row]])}"
