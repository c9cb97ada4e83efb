"""`Units`: every unit's trees in flat arrays, a row per component."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.errors import InputError, listed, quoted
from compcate.units import trees
from compcate.units.composition import CompositionLike, composition_named
from compcate.units.labels import MIXED, NO_ARM, NUMBERED_ARMS, label_key

if TYPE_CHECKING:
    import networkx as nx

# Cached properties that depend on the trees' shapes alone. The first stay true of a row in any selection of trees.
_OF_A_ROW = ("depth", "height", "input_count")
_OF_THE_TREES = (*_OF_A_ROW, "unit", "root", "tree_size", "tree_start", "tree_count", "first_tree")


@dataclass(frozen=True, eq=False, repr=False)
class Units:
    """Validated units. Make them with `read_units`, `from_pandas` or `from_networkx`.

    A unit has one tree, which serves every arm, or a tree for each arm or run. Trees stand in the order of their
    units, and a tree's rows stand together.
    """

    ids: pd.Index
    classes: tuple[str, ...]
    groups: tuple[str, ...]  # each class's component_group; "" for none
    other_arm_unknown: BoolArray  # (units,) its trees do not serve the arms that it has no tree for

    tree_unit: IntArray  # (trees,) position in `ids`
    tree_run: TextArray  # (trees,) run_id; "" for none
    unit_outcome: FloatArray  # (trees,) NaN where not given
    at_least: FloatArray  # (trees,) a lower bound on the outcome of a run that was cut short

    tree: IntArray  # (rows,)
    node_id: TextArray  # (rows,)
    parent: IntArray  # (rows,) the row that this one feeds; -1 at a root
    role: TextArray  # (rows,) what this row is to the one that it feeds; "" for none
    component: IntArray  # (rows,) position in `classes`
    arm: IntArray  # (rows,) position in `arm_labels`, or NO_ARM
    outcome: FloatArray  # (rows,) NaN where not measured
    covariates: pd.DataFrame  # (rows, columns) floats or text; NaN where empty
    line: IntArray  # (rows,) where the row stands in `source`

    source: str = ""  # what stands before a line's number, as in "runs.csv, line"; "" where there is no file
    arm_labels: tuple[str, ...] = NUMBERED_ARMS  # as the table names them, control first
    # (rows, 2) when each span of a trace started and ended. Like an outcome, it is measured after treatment.
    timing: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Units({len(self):,} units, {len(self.tree):,} components, {len(self.classes)} classes)"

    @staticmethod
    def unmeasured(
        ids: Sequence[str],
        classes: Sequence[str],
        tree: IntArray,
        node_id: TextArray,
        parent: IntArray,
        component: IntArray,
        covariates: pd.DataFrame,
    ) -> "Units":
        """A tree for each unit, without arms or outcomes, from arrays that are known to be sound."""
        return Units(
            ids=pd.Index(ids, name="unit_id", dtype="str"),
            classes=tuple(classes),
            groups=("",) * len(classes),
            other_arm_unknown=np.zeros(len(ids), bool),
            tree_unit=np.arange(len(ids)),
            tree_run=np.full(len(ids), "", object),
            unit_outcome=np.full(len(ids), np.nan),
            at_least=np.full(len(ids), np.nan),
            tree=tree,
            node_id=node_id,
            parent=parent,
            role=np.full(len(tree), "", object),
            component=component,
            arm=np.full(len(tree), NO_ARM),
            outcome=np.full(len(tree), np.nan),
            covariates=covariates,
            line=np.zeros(len(tree), np.int64),
        )

    @staticmethod
    def from_pandas(frame: pd.DataFrame, *, control: str | None = None, arms: Sequence[str] | None = None) -> "Units":
        """Units from a units table. `control` and `arms` are as in `read_units`."""
        from compcate.units.table import units_from_pandas

        return units_from_pandas(frame, control, arms)

    @staticmethod
    def from_arrays(X: Any, T: Any = None, Y: Any = None, *, control: str | None = None) -> "Units":
        """Units without parts, from covariates (units, columns), treatments and outcomes, matched by position.

        Where `X` is a frame, its columns name the covariates and its index the units.
        """
        from compcate.units.table import RESERVED, arrays_to_pandas

        return Units.from_pandas(arrays_to_pandas(X, T, Y, RESERVED), control=control)

    def to_pandas(self) -> pd.DataFrame:
        """The units table, in this object's row order."""
        from compcate.units.table import units_to_pandas

        return units_to_pandas(self)

    @staticmethod
    def from_networkx(graphs: Iterable["nx.DiGraph"], *, control: str | None = None) -> "Units":
        """Units from graphs like those of `to_networkx`."""
        from compcate.units.graphs import graphs_to_pandas

        return Units.from_pandas(graphs_to_pandas(graphs), control=control)

    def to_networkx(self) -> list["nx.DiGraph"]:
        """A graph per tree, with an edge from each input to the node that it feeds."""
        from compcate.units.graphs import pandas_to_graphs

        return pandas_to_graphs(self.to_pandas())

    @cached_property
    def unit(self) -> IntArray:
        """(rows,) position in `ids`."""
        return self.tree_unit[self.tree]

    @property
    def n_arms(self) -> int:
        return len(self.arm_labels)

    @cached_property
    def tree_arm(self) -> IntArray:
        """(trees,) the arm of all the tree's rows, or NO_ARM, or MIXED."""
        first = self.arm[self.tree_start]
        return np.where(np.bincount(self.tree, self.arm != first[self.tree], len(first)) > 0, MIXED, first)

    def node(self, row: int) -> str:
        """The row by its names, for the middle of a message."""
        return f"node {quoted(self.node_id[row])} of unit {quoted(self.ids[self.unit[row]])}"

    def place(self, row: int) -> str:
        """Where the row stands, as a message should begin: its file and line, or else its unit and node."""
        if self.source:
            return f"{self.source} {self.line[row]}"
        run = self.tree_run[self.tree[row]]
        within = f", run {quoted(run)}" if run else ""
        return f"Unit {quoted(self.ids[self.unit[row]])}{within}, node {quoted(self.node_id[row])}"

    @cached_property
    def depth(self) -> IntArray:
        """(rows,) 1 at a root."""
        return trees.depths(self.parent)

    @cached_property
    def height(self) -> IntArray:
        """(rows,) 0 at a leaf."""
        return trees.heights(self.parent, self.depth)

    @cached_property
    def input_count(self) -> IntArray:
        """(rows,) how many components feed this one."""
        return np.bincount(self.parent[self.parent >= 0], minlength=len(self.parent))

    @cached_property
    def root(self) -> IntArray:
        """(trees,) the root's row."""
        return np.flatnonzero(self.parent < 0)

    @cached_property
    def tree_size(self) -> IntArray:
        """(trees,) number of components."""
        return np.bincount(self.tree, minlength=len(self.tree_unit))

    @cached_property
    def tree_start(self) -> IntArray:
        """(trees,) the tree's first row."""
        return np.cumsum(self.tree_size) - self.tree_size

    @cached_property
    def tree_count(self) -> IntArray:
        """(units,) number of trees."""
        return np.bincount(self.tree_unit, minlength=len(self))

    @cached_property
    def first_tree(self) -> IntArray:
        """(units,)"""
        return np.cumsum(self.tree_count) - self.tree_count

    @cached_property
    def tree_of(self) -> IntArray:
        """(units, arms) the unit's first tree that is wholly under each arm; where it has none, its first tree."""
        whole = np.flatnonzero(self.tree_arm >= 0)
        cells, first = np.unique(self.tree_unit[whole] * self.n_arms + self.tree_arm[whole], return_index=True)
        chosen = np.repeat(self.first_tree, self.n_arms)
        chosen[cells] = whole[first]
        return chosen.reshape(len(self), self.n_arms)

    @cached_property
    def tree_known(self) -> BoolArray:
        """(units, arms) whether `tree_of` is the tree that the unit would have under the arm."""
        return ~self.other_arm_unknown[:, None] | (self.tree_arm[self.tree_of] == np.arange(self.n_arms))

    @cached_property
    def unit_depth(self) -> IntArray:
        """(units,) the depth of the unit's control tree."""
        return self.height[self.root][self.tree_of[:, 0]] + 1

    def tree_outcomes(self, composition: CompositionLike) -> FloatArray:
        """(trees,) the measured outcome of the whole tree: `unit_outcome`, or else what its components give."""
        composed = composition_named(composition).total(self, self.outcome)
        return np.where(np.isnan(self.unit_outcome), composed, self.unit_outcome)

    def outcomes(self, composition: CompositionLike) -> pd.DataFrame:
        """Each unit's measured `y0`, `y1` and so on: the mean of its runs wholly under that arm, or NaN."""
        totals = self.tree_outcomes(composition)
        known = (self.tree_arm >= 0) & ~np.isnan(totals)
        cell, cells = (self.tree_unit * self.n_arms + self.tree_arm)[known], len(self) * self.n_arms
        runs = np.bincount(cell, minlength=cells)
        means = np.bincount(cell, totals[known], cells) / np.where(runs > 0, runs, np.nan)
        return pd.DataFrame(means.reshape(-1, self.n_arms), self.ids, [f"y{arm}" for arm in range(self.n_arms)])

    @cached_property
    def measured(self) -> BoolArray:
        """(trees,) whether anything is known of the tree's outcomes."""
        any_row = np.bincount(self.tree, ~np.isnan(self.outcome), len(self.tree_unit)) > 0
        return (any_row | ~np.isnan(self.unit_outcome) | ~np.isnan(self.at_least)) & (self.tree_arm != NO_ARM)

    def rows_of(self, chosen_trees: IntArray) -> IntArray:
        """The rows of these trees, in the trees' order."""
        return trees.spans(self.tree_start[chosen_trees], self.tree_size[chosen_trees])

    def take_trees(self, chosen: IntArray) -> "Units":
        """These trees, with a unit's trees side by side, and the units that they belong to. A tree may recur."""
        if np.array_equal(chosen, np.arange(len(self.tree_unit))):
            return self
        rows = self.rows_of(chosen)
        parent = self.parent[rows]
        return self._gather(chosen, rows, np.where(parent < 0, -1, parent - rows + np.arange(len(rows))))

    def _gather(self, chosen: IntArray, rows: IntArray, parent: IntArray) -> "Units":
        tree_unit, kept = pd.factorize(self.tree_unit[chosen])
        taken = replace(
            self,
            ids=self.ids[kept],
            other_arm_unknown=self.other_arm_unknown[kept],
            tree_unit=tree_unit,
            tree_run=self.tree_run[chosen],
            unit_outcome=self.unit_outcome[chosen],
            at_least=self.at_least[chosen],
            tree=np.repeat(np.arange(len(chosen)), self.tree_size[chosen]),
            node_id=self.node_id[rows],
            parent=parent,
            role=self.role[rows],
            component=self.component[rows],
            arm=self.arm[rows],
            outcome=self.outcome[rows],
            covariates=self.covariates.iloc[rows].reset_index(drop=True),
            line=self.line[rows],
            timing=None if self.timing is None else self.timing[rows],
        )
        vars(taken).update({name: known[rows] for name, known in self._known(_OF_A_ROW).items()})
        return taken

    def _known(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of these properties that have been computed. Another thread may be adding one meanwhile."""
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def _same_trees(self, **changes: Any) -> "Units":
        """With other arms or outcomes, and with what has been worked out about the trees' shapes."""
        changed = replace(self, **changes)
        vars(changed).update(self._known(_OF_THE_TREES))
        return changed

    def take(self, which: IntArray | BoolArray | slice) -> "Units":
        """Units by distinct positions, by a mask or by a slice."""
        return self.take_trees(trees.spans(self.first_tree[which], self.tree_count[which]))

    def whole_runs(self) -> "Units":
        """Without the runs that treat some parts only, and without the units that have no other."""
        mixed = self.tree_arm == MIXED
        return self.take_trees(np.flatnonzero(~mixed)) if mixed.any() else self

    def select(self, ids: Iterable[str]) -> "Units":
        """Units by id."""
        wanted = list(dict.fromkeys(ids))
        positions = self.ids.get_indexer(wanted)
        if (positions < 0).any():
            raise InputError(f"There is no unit {quoted(wanted[int(positions.argmin())])}.")
        return self.take(positions)

    def sorted(self) -> "Units":
        """The same units in an order that does not depend on the table's: by unit id, arm, run and node id."""
        unit, run, node = (pd.factorize(names, sort=True)[0] for names in (self.ids, self.tree_run, self.node_id))
        chosen = np.lexsort((run, self.tree_arm, self.tree_arm == MIXED, unit[self.tree_unit]))
        rows = np.lexsort((node, chosen.argsort()[self.tree]))
        moved = np.append(rows.argsort(), -1)  # the extra entry sends a root's -1 to -1
        return self._gather(chosen, rows, moved[self.parent[rows]])

    def under(self, arm: int) -> "Units":
        """Each unit's tree under this arm, with the outcomes that were measured under it."""
        chosen = self.take_trees(self.tree_of[:, arm])
        return chosen._keep_outcomes(chosen.tree_arm == arm).with_tree_arms(arm)

    def with_tree_arms(self, arm: IntArray | int) -> "Units":
        """The same trees and outcomes, with all of each tree's rows under its `arm`: one, or one for each tree."""
        return self._same_trees(arm=np.broadcast_to(arm, self.tree_unit.shape)[self.tree].astype(np.int64))

    def with_arms(self, labels: Sequence[str]) -> "Units":
        """The same units with their arms numbered as in `labels`, which are usually a model's.

        Arms are matched by label. Where two arms are called 0 and 1 on one side only, control goes with control.
        """
        labels = tuple(labels)
        if labels == self.arm_labels:
            return self
        number = {label_key(label): arm for arm, label in enumerate(labels)}
        matched = np.array([*(number.get(label_key(label), NO_ARM) for label in self.arm_labels), NO_ARM])
        if len(labels) == self.n_arms and NUMBERED_ARMS in (labels, self.arm_labels) and (matched == NO_ARM).all():
            return replace(self, arm_labels=labels)
        unknown = (matched[self.arm] == NO_ARM) & (self.arm != NO_ARM)
        if unknown.any():
            row = int(unknown.argmax())
            raise InputError(
                f"{self.place(row)}: treatment is {quoted(self.arm_labels[self.arm[row]])}, which is not one of the "
                f"arms: {listed(labels, len(labels))}."
            )
        return replace(self, arm=matched[self.arm], arm_labels=labels)

    def observe(self, treatment: IntArray) -> "Units":
        """What an observational study sees: each unit's outcomes under its `treatment` alone."""
        return self._keep_outcomes(self.tree_arm == np.asarray(treatment)[self.tree_unit])

    def without_outcomes(self) -> "Units":
        return self._keep_outcomes(np.zeros(len(self.tree_unit), bool))

    def with_totals_only(self, composition: CompositionLike) -> "Units":
        """The same units with each unit's outcome but none of their components'."""
        totals = self.tree_outcomes(composition)
        return replace(self, unit_outcome=totals, outcome=np.full(len(self.tree), np.nan), timing=None)

    def _keep_outcomes(self, kept: BoolArray) -> "Units":
        return self._same_trees(
            outcome=np.where(kept[self.tree], self.outcome, np.nan),
            unit_outcome=np.where(kept, self.unit_outcome, np.nan),
            at_least=np.where(kept, self.at_least, np.nan),
            timing=None if self.timing is None else np.where(kept[self.tree, None], self.timing, np.nan),
        )

    def paired_components(self, control: int = 0, treated: int = 1) -> pd.DataFrame:
        """A row per component of each unit, with its row under `control` and `treated`: `row0` and `row1`, or -1.

        The two trees of a unit share a component where its node id and its class agree.
        """
        return self.paired_rows(self.tree_of[:, control], self.tree_of[:, treated])

    def paired_rows(self, first: IntArray, second: IntArray) -> pd.DataFrame:
        """`paired_components` of any two trees (units,) of each unit."""
        rows = [self.rows_of(first), self.rows_of(second)]
        node, names = pd.factorize(self.node_id)
        key = (self.unit * len(names) + node) * len(self.classes) + self.component
        match = pd.Index(key[rows[1]]).get_indexer(key[rows[0]])
        treated_only = np.delete(rows[1], match[match >= 0])
        row0 = np.concatenate([rows[0], np.full(len(treated_only), -1)])
        row1 = np.concatenate([np.where(match >= 0, rows[1][match], -1), treated_only])
        either = np.where(row0 >= 0, row0, row1)
        columns = {
            "unit_id": self.ids[self.unit[either]],
            "node_id": self.node_id[either],
            "component": np.array(self.classes, object)[self.component[either]],
            "row0": row0,
            "row1": row1,
        }
        return pd.DataFrame(columns).iloc[np.argsort(self.unit[either], kind="stable")].reset_index(drop=True)

    @cached_property
    def changes_shape(self) -> BoolArray:
        """(units,) whether the arms' trees differ in their nodes, classes or edges."""
        parent_id = np.where(self.parent >= 0, self.node_id[self.parent], "")
        edges = pd.DataFrame({"node": self.node_id, "parent": parent_id, "component": self.component})
        shape = np.zeros(len(self.tree_unit), np.uint64)
        np.add.at(shape, self.tree, pd.util.hash_pandas_object(edges, index=False).to_numpy())
        return np.asarray((shape[self.tree_of] != shape[self.tree_of[:, :1]]).any(axis=1))
