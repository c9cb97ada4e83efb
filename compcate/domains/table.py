"""A domain from a units table in which the true effects are known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from compcate.arrays import IntArray
from compcate.domains.base import Sample
from compcate.domains.own import Meaning, own_domain
from compcate.domains.recorded import RecordedDomain
from compcate.errors import InputError, quoted
from compcate.io.files import Source, source_name
from compcate.io.table_formats import name_key
from compcate.units import CompositionLike, Units, arm_named, read_units


def read_domain(
    source: Source | pd.DataFrame | Units,
    composition: CompositionLike | None = None,
    *,
    truth: Sequence[str] = (),
    assigned: str | None = None,
    better: Literal["more", "less"] | None = None,
    label: str | None = None,
    outcome: str = "outcome",
    unit: str = "",
    **reading: Any,
) -> RecordedDomain:
    """A domain for `compare` and `sweep`, from a units table. `reading` is passed to `read_units`.

    A table with every arm measured needs nothing more: each scenario shows one arm of each training unit. To keep a
    table's own assignment of treatment, name in `assigned` the column with the arm that each unit is to show. Or give
    each unit's one run, and name in `truth` the columns with each row's true outcome under each arm, control first.
    Estimators see none of these columns.
    """
    if isinstance(source, Units | pd.DataFrame):
        name, units = (
            label or "the table",
            source if isinstance(source, Units) else Units.from_pandas(source, **reading),
        )
    else:
        name, units = source_name(source), read_units(source, **reading)
    if composition is None and units.input_count.any():
        raise InputError(f"The units of {name} have parts, so a composition is needed: hierarchical or additive.")
    if better is None and units.n_arms > 2:
        raise InputError(f"There are {units.n_arms} arms in {name}, so say which outcome is better: more or less.")
    if truth and assigned:
        raise InputError("Give truth for a table with one arm of each unit, or assigned for one with all; not both.")
    truth = [truth] if isinstance(truth, str) else truth
    hidden = [_column(units, column, name) for column in ([assigned] if assigned else truth)]
    cells, units = units.covariates[hidden], replace(units, covariates=units.covariates.drop(columns=hidden))
    if truth:
        sample = _with_true_outcomes(units, cells)
    else:
        sample = Sample(units.observe(_assignment(units, cells.iloc[:, 0])) if assigned else units, units)
    domain = own_domain(sample.truth, Meaning(composition or "additive", outcome, unit, better or "less"), name)
    if domain.truth == "unknown":
        raise InputError(
            f"Most units of {name} were measured under one arm only, so their true effects are not known. Name the "
            "columns that hold the true outcomes (truth), or use `check`, which needs none."
        )
    return replace(
        domain,
        label=label or name,
        description=f"{len(units):,} units from {name}.",
        truth="expectation" if truth else "measurement",
        same_tree=bool(truth),
        own_assignment=bool(hidden),
        load=lambda: sample,
    )


def _column(units: Units, wanted: str, name: str) -> str:
    for column in units.covariates:
        if name_key(column) == name_key(wanted):
            return str(column)
    raise InputError(f"There is no column {quoted(wanted)} among the covariates of {name}.")


def _assignment(units: Units, cells: pd.Series) -> IntArray:
    """(units,) the arm that a column names. It may be filled in on any of a unit's rows."""
    rows = np.flatnonzero(cells.notna())
    code, labels = pd.factorize(cells.iloc[rows].map(lambda cell: cell if isinstance(cell, str) else f"{cell:g}"))
    arms, chosen = np.full(len(labels), -1), np.full(len(units), -1)
    for number, label in enumerate(labels):
        try:
            arms[number] = arm_named(units.arm_labels, label)
        except InputError as error:
            raise InputError(f"{units.place(rows[code == number][0])}: column {quoted(cells.name)}: {error}") from None
    chosen[units.unit[rows]] = arms[code]
    wrong = np.r_[rows[chosen[units.unit[rows]] != arms[code]], np.flatnonzero(chosen[units.unit] < 0)]
    if len(wrong):
        raise InputError(f"{units.place(wrong[0])}: {quoted(cells.name)} must name one arm for each unit.")
    return chosen


def _with_true_outcomes(units: Units, cells: pd.DataFrame) -> Sample:
    """Each unit's tree once for each arm: with what was measured under its own, and with the truth under all."""
    if len(set(cells.columns)) != units.n_arms or cells.shape[1] != units.n_arms:
        raise InputError(f"truth needs a column for each arm, in this order: {', '.join(units.arm_labels)}.")
    for column in cells.select_dtypes(exclude="number"):
        raise InputError(f"The column {quoted(column)} holds text, where true outcomes must be numbers.")
    if (odd := (units.tree_count[units.tree_unit] > 1) | (units.tree_arm < 0)).any():
        row = units.root[odd.argmax()]
        raise InputError(f"{units.place(row)}: with true outcomes in columns, a unit has one run, under one arm.")
    trees = np.arange(len(units)).repeat(units.n_arms)
    every = units.take_trees(trees).with_tree_arms(np.tile(np.arange(units.n_arms), len(units)))
    true = cells.to_numpy(float)[units.rows_of(trees), every.arm]
    return Sample(every.observe(units.tree_arm), replace(every.without_outcomes(), outcome=true))
