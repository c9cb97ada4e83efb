"""A table's rows as units and trees, with the checks that can name a line."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.errors import InputError, LimitError, quoted
from compcate.io import numerals
from compcate.io.table_formats import name_key
from compcate.io.tables import Table
from compcate.units import trees
from compcate.units.arms import read_arms
from compcate.units.covariates import FEW_LEVELS
from compcate.units.labels import MIXED, NO_ARM, label_order
from compcate.units.table.columns import MAX_DEPTH, MAX_MAGNITUDE, RESERVED


class Rows:
    """A table's rows, grouped into units and trees, with the checks that can name a line."""

    def __init__(self, table: Table, control: str | None, arms: Sequence[str] | None) -> None:
        self.table = table
        for name in ("unit_id", "node_id", "component"):
            self.refuse((table.text(name) == "").to_numpy(), lambda _, name=name: f"{name} is empty.")  # type: ignore[misc]
        self.node_id = table.text("node_id")
        self.unit, self.ids = pd.factorize(table.text("unit_id"))
        self.arm, self.arm_labels = read_arms(table, control, arms)
        given = self.arm != NO_ARM
        self.refuse(
            ~given & (np.bincount(self.unit, given) > 0)[self.unit],
            lambda row: f"{self.node(row)} has no treatment, though other rows of that unit have one.",
        )
        self._group_into_trees()

    def _group_into_trees(self) -> None:
        """A tree is a unit's rows with one run_id or, without one, under one arm. They stand by arm, then by run."""
        run, names = self._coded("run_id")
        rank = np.argsort(sorted(range(len(names)), key=lambda code: (label_order(str(names[code])), names[code])))
        by_arm = np.where((names == "")[run], self.arm, NO_ARM) - NO_ARM
        key = (self.unit * len(names) + rank[run]) * (len(self.arm_labels) + 1) + by_arm
        tree, keys = pd.factorize(key, sort=True)
        first = np.full(len(keys), len(tree))
        np.minimum.at(first, tree, np.arange(len(tree)))
        arm = np.where(np.bincount(tree, self.arm != self.arm[first][tree]) > 0, MIXED, self.arm[first])
        order = np.lexsort((arm, arm == MIXED, self.unit[first]))
        self.first, self.tree_arm, self.tree = first[order], arm[order], order.argsort()[tree]
        self.tree_run = names[run[self.first]]

    def _coded(self, column: str) -> tuple[IntArray, TextArray]:
        """Each row's position among the column's distinct cells, and those. An absent column is empty."""
        if column not in self.table.data:
            return np.zeros(len(self.unit), np.int64), np.array([""], object)
        code, names = pd.factorize(self.table.text(column))
        return code, names.to_numpy(object)

    def text(self, column: str, rows: IntArray) -> TextArray:
        """Equal cells share one string."""
        code, names = self._coded(column)
        return names[code[rows]]

    def groups(self, component: IntArray) -> tuple[str, ...]:
        """Each class's group, which may be written on just some of its rows."""
        if "component_group" not in self.table.data:
            return ("",) * (component.max() + 1)
        given = self.table.text("component_group").replace("", np.nan)
        groups = given.groupby(component).first().fillna("").to_numpy(object)
        self.refuse(
            (given.notna() & (given != groups[component])).to_numpy(),
            lambda row: (
                f"component_group is {quoted(given.iloc[row])}, and {quoted(groups[component[row]])} on an earlier "
                f"row of class {quoted(self.table.text('component').iloc[row])}. A class belongs to one group."
            ),
        )
        return tuple(groups)

    def _which_tree(self, row: int) -> str:
        if run := self.tree_run[self.tree[row]]:
            return f" in run {quoted(run)}"
        several = (self.unit[self.first] == self.unit[row]).sum() > 1
        return f" under treatment {self.arm_labels[self.arm[row]]}" if several else ""

    def refuse(self, bad: BoolArray, cause: Callable[[int], str], error: type[InputError] = InputError) -> None:
        if bad.any():
            row, others = int(bad.argmax()), int(bad.sum()) - 1
            more = f" {others:,} more {'row has' if others == 1 else 'rows have'} this fault." if others else ""
            raise error(f"{self.table.place(row)}: {cause(row)}{more}")

    def node(self, row: int) -> str:
        return f"node {quoted(self.node_id.iloc[row])} of unit {quoted(self.ids[self.unit[row]])}"

    def parents(self) -> IntArray:
        """Each row's parent row, once every tree is known to be one."""
        parent_id = self.table.text("parent_id")
        node, names = pd.factorize(self.node_id)
        key = pd.Index(self.tree * len(names) + node)
        self.refuse(
            key.duplicated(),
            lambda row: (
                f"{self.node(row)} is repeated; it first stands on {self.table.line(int((key == key[row]).argmax()))}."
                " If these are two runs of the unit, give each a run_id of its own; if two parts, a node_id."
            ),
        )
        code, parents = pd.factorize(parent_id)
        named = names.get_indexer(parents)
        # pandas writes a column of whole numbers with gaps as 1.0, 2.0.
        named[named < 0] = names.get_indexer(parents[named < 0].str.replace(r"[.,]0$", "", regex=True))
        named = named[code]
        parent = np.where(named < 0, -1, key.get_indexer(self.tree * len(names) + named))
        is_root = (parent < 0) & numerals.is_missing(pd.Series(parents)).to_numpy()[code]
        self.refuse(
            (parent < 0) & ~is_root,
            lambda row: (
                f"{self.node(row)} has parent_id {quoted(parent_id.iloc[row])}, which is not a node of that "
                f"unit{self._which_tree(row)}."
            ),
        )
        second_root = is_root.copy()
        second_root[is_root] = pd.Index(self.tree[is_root]).duplicated()
        self.refuse(
            second_root,
            lambda row: (
                f"{self.node(row)} has no parent_id, so the unit has two roots; the other is on "
                f"{self.table.line(int((is_root & (self.tree == self.tree[row])).argmax()))}."
            ),
        )
        depth = trees.depths(parent)
        if (depth == 0).any():
            self._refuse_cycle(parent, int(depth.argmin()))
        self.refuse(
            depth == MAX_DEPTH + 1,
            lambda row: f"{self.node(row)} is deeper than the limit of {MAX_DEPTH:,}.",
            LimitError,
        )
        return parent

    def _refuse_cycle(self, parent: IntArray, row: int) -> None:
        seen: dict[int, int] = {}
        while row not in seen:
            seen[row] = len(seen)
            row = int(parent[row])
        cycle = list(seen)[seen[row] :]
        path = " -> ".join(quoted(self.node_id.iloc[step]) for step in cycle[:10]) + " -> ..." * (len(cycle) > 10)
        raise InputError(
            f"{self.table.place(row)}: {self.node(row)} is in a cycle: {path} -> {quoted(self.node_id.iloc[row])}."
        )

    def numbers(self, column: str, remedy: str = "") -> FloatArray:
        if column not in self.table.data:
            return np.full(len(self.tree), np.nan)
        values = self.table.numbers(column, remedy)
        self.refuse(
            np.abs(values) > MAX_MAGNITUDE,
            lambda row: f"{column} is {values[row]:g}; the limit is {MAX_MAGNITUDE:g} in size.",
            LimitError,
        )
        return values

    def tree_numbers(self, column: str) -> FloatArray:
        if column not in self.table.data:
            return np.full(len(self.first), np.nan)
        return self._whole_tree(column, pd.Series(self.numbers(column))).to_numpy()[self.first]

    def _whole_tree(self, column: str, values: pd.Series) -> pd.Series:
        """A value that describes the whole unit, on all of its rows, though it may be written on just one."""
        shared = values.groupby(self.tree).transform("first")
        self.refuse(
            (values.notna() & (values != shared)).to_numpy(),
            lambda row: (
                f"{column} is {quoted(values.iloc[row])} for {self.node(row)} and {quoted(shared.iloc[row])} "
                "on an earlier row. A column whose name starts with unit_ has one value for the whole unit. "
                f"If it describes a component, give it another name (--column NAME={column})."
            ),
        )
        return shared

    def _refuse_quantities(self, column: str) -> None:
        """Many distinct values such as 12 ms are numbers that would be taken for categories."""
        distinct = pd.Series(self.table.text(column).unique())
        quantities = distinct[numerals.has_unit(distinct)]
        if len(quantities) > max(FEW_LEVELS, len(distinct) // 2):
            row = int((self.table.text(column) == quantities.iloc[0]).to_numpy().argmax())
            raise InputError(
                f"{self.table.place(row)}: {column} is {quoted(quantities.iloc[0])}, a number with a unit or a sign "
                "attached, as is most of that column. Keep just the numbers, or leave the column out."
            )

    def covariates(self) -> pd.DataFrame:
        columns = {}
        for name in self.table.data.columns.difference(RESERVED, sort=False):
            if self.table.holds_numbers(name):
                remedy = " Most of that column is numbers; if it holds categories, give each a name with a letter."
                values = pd.Series(self.numbers(name, remedy))
            else:
                self._refuse_quantities(name)
                values = self.table.text(name).replace("", np.nan).reset_index(drop=True)
            if not (key := name_key(name)).startswith("unit_"):
                columns[name] = values
            elif name != key and (values.groupby(self.tree).nunique() > 1).any():
                # Only the exact spelling declares it. A "Unit price" that varies is a component's.
                columns[re.sub("^(.{4})_", r"\1 ", name)] = values
            elif key in columns or key in RESERVED:
                raise InputError(f"{self.table.name}: two columns are named {quoted(key)}.")
            else:
                columns[key] = self._whole_tree(name, values)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.tree)))
