"""Units straight from the arrays of a simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.units import Units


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
    component = np.argsort(np.argsort(classes))[component]
    return Units.unmeasured(ids, sorted(classes), unit, node_ids[position], parent, component, covariates)


def under_both_arms(units: Units, *outcomes: FloatArray) -> list[Units]:
    """For each (rows, 2) array of outcomes, the units with their one tree doubled into a measured tree per arm."""
    twice = np.repeat(np.arange(len(units)), 2)
    doubled = units.take_trees(twice).with_tree_arms(np.tile([0, 1], len(units)))
    return [replace(doubled, outcome=outcome[units.rows_of(twice), doubled.arm]) for outcome in outcomes]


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


def arm_per_row(units: Units, treated: BoolArray | IntArray, arms: int = 2) -> IntArray:
    if np.ndim(treated) and np.shape(treated) != units.tree.shape:
        raise InputError(f"treated has {np.size(treated):,} entries for {len(units.tree):,} components.")
    arm = np.broadcast_to(treated, units.tree.shape).astype(np.int64)
    if (bad := (arm < 0) | (arm >= arms)).any():
        raise InputError(f"{_node(units, int(bad.argmax()))} needs an arm from 0 to {arms - 1}.")
    return arm


def _node(units: Units, row: int) -> str:
    return f"Node {quoted(units.node_id[row])} of unit {quoted(units.ids[units.unit[row]])}"
