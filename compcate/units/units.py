"""`Units`: every unit's trees in flat arrays, a row per component."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray, TextArray
from compcate.errors import InputError, quoted
from compcate.units import trees

if TYPE_CHECKING:
    import networkx as nx

Composition = Literal["hierarchical", "additive"]
COMPOSITIONS: tuple[Composition, ...] = ("hierarchical", "additive")
NO_ARM = -1
NUMBERED_ARMS = ("0", "1")


@dataclass(frozen=True, eq=False, repr=False)
class Units:
    """Validated units. Make them with `read_units`, `from_pandas` or `from_networkx`.

    A unit has one tree, which serves both arms, or a tree per arm. Trees stand in the order of their units,
    control first, and a tree's rows stand together.
    """

    ids: pd.Index
    classes: tuple[str, ...]
    other_arm_unknown: BoolArray  # (units,) its one tree does not serve the other arm

    tree_unit: IntArray  # (trees,) position in `ids`
    tree_arm: IntArray  # (trees,) 0, 1 or NO_ARM
    unit_outcome: FloatArray  # (trees,) NaN where not given
    at_least: FloatArray  # (trees,) a lower bound on the outcome of a run that was cut short

    tree: IntArray  # (rows,)
    node_id: TextArray  # (rows,)
    parent: IntArray  # (rows,) the row that this one feeds; -1 at a root
    component: IntArray  # (rows,) position in `classes`
    outcome: FloatArray  # (rows,) NaN where not measured
    covariates: pd.DataFrame  # (rows, columns) floats or text; NaN where empty

    arm_labels: tuple[str, str] = NUMBERED_ARMS  # control and treated, as the table names them

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Units({len(self):,} units, {len(self.tree):,} components, {len(self.classes)} classes)"

    @staticmethod
    def from_pandas(frame: pd.DataFrame, *, control: str | None = None) -> "Units":
        """Units from a units table. `control` names the control arm where the arms are not 0 and 1."""
        from compcate.units.table import units_from_pandas

        return units_from_pandas(frame, control)

    def to_pandas(self) -> pd.DataFrame:
        """The units table, in this object's row order."""
        from compcate.units.table import units_to_pandas

        return units_to_pandas(self)

    @staticmethod
    def from_networkx(graphs: Iterable["nx.DiGraph"]) -> "Units":
        """Units from graphs like those of `to_networkx`."""
        from compcate.units.graphs import graphs_to_pandas

        return Units.from_pandas(graphs_to_pandas(graphs))

    def to_networkx(self) -> list["nx.DiGraph"]:
        """A graph per tree, with an edge from each input to the node that it feeds."""
        from compcate.units.graphs import pandas_to_graphs

        return pandas_to_graphs(self.to_pandas())

    @cached_property
    def unit(self) -> IntArray:
        """(rows,) position in `ids`."""
        return self.tree_unit[self.tree]

    @cached_property
    def arm(self) -> IntArray:
        """(rows,) 0, 1 or NO_ARM."""
        return self.tree_arm[self.tree]

    @cached_property
    def depth(self) -> IntArray:
        """(rows,) 1 at a root."""
        return trees.depths(self.parent)

    @cached_property
    def height(self) -> IntArray:
        """(rows,) 0 at a leaf."""
        return trees.heights(self.parent, self.depth)

    @cached_property
    def inputs(self) -> IntArray:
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
    def tree_of(self) -> IntArray:
        """(units, 2) the tree that each unit has under each arm."""
        first = np.searchsorted(self.tree_unit, np.arange(len(self)))
        return np.stack([first, np.searchsorted(self.tree_unit, np.arange(len(self)), side="right") - 1], axis=1)

    @cached_property
    def unit_depth(self) -> IntArray:
        """(units,) the depth of the unit's control tree."""
        return self.height[self.root][self.tree_of[:, 0]] + 1

    def tree_outcomes(self, composition: Composition) -> FloatArray:
        """(trees,) the measured outcome of the whole tree: `unit_outcome`, or else what its components give."""
        if composition == "additive":
            composed: FloatArray = np.bincount(self.tree, self.outcome, len(self.tree_unit)).astype(float)
        else:
            composed = self.outcome[self.root]
        return np.where(np.isnan(self.unit_outcome), composed, self.unit_outcome)

    def outcomes(self, composition: Composition) -> pd.DataFrame:
        """Each unit's measured `y0` and `y1`, NaN for an arm that was not measured."""
        values, known = np.full((len(self), 2), np.nan), self.tree_arm != NO_ARM
        values[self.tree_unit[known], self.tree_arm[known]] = self.tree_outcomes(composition)[known]
        return pd.DataFrame(values, index=self.ids, columns=["y0", "y1"])

    @cached_property
    def measured(self) -> BoolArray:
        """(trees,) whether anything is known of the tree's outcomes."""
        any_row = np.bincount(self.tree, ~np.isnan(self.outcome), len(self.tree_unit)) > 0
        return (any_row | ~np.isnan(self.unit_outcome) | ~np.isnan(self.at_least)) & (self.tree_arm != NO_ARM)

    def rows_of(self, chosen_trees: IntArray) -> IntArray:
        """The rows of these trees, in the trees' order."""
        return trees.spans((np.cumsum(self.tree_size) - self.tree_size)[chosen_trees], self.tree_size[chosen_trees])

    def take_trees(self, chosen: IntArray) -> "Units":
        """These trees, with a unit's trees side by side, and the units that they belong to."""
        return self._gather(chosen, self.rows_of(chosen))

    def _gather(self, chosen: IntArray, rows: IntArray) -> "Units":
        moved = np.full(len(self.parent) + 1, -1)  # the extra entry sends a root's -1 to -1
        moved[rows] = np.arange(len(rows))
        tree_unit, kept = pd.factorize(self.tree_unit[chosen])
        return Units(
            ids=self.ids[kept],
            classes=self.classes,
            other_arm_unknown=self.other_arm_unknown[kept],
            tree_unit=tree_unit,
            tree_arm=self.tree_arm[chosen],
            unit_outcome=self.unit_outcome[chosen],
            at_least=self.at_least[chosen],
            tree=np.repeat(np.arange(len(chosen)), self.tree_size[chosen]),
            node_id=self.node_id[rows],
            parent=moved[self.parent[rows]],
            component=self.component[rows],
            outcome=self.outcome[rows],
            covariates=self.covariates.iloc[rows].reset_index(drop=True),
            arm_labels=self.arm_labels,
        )

    def take(self, which: IntArray | BoolArray | slice) -> "Units":
        """Units by distinct positions, by a mask or by a slice."""
        first, last = self.tree_of[which].T
        return self.take_trees(trees.spans(first, last - first + 1))

    def select(self, ids: Iterable[str]) -> "Units":
        """Units by id."""
        wanted = list(dict.fromkeys(ids))
        positions = self.ids.get_indexer(wanted)
        if (positions < 0).any():
            raise InputError(f"There is no unit {quoted(wanted[int(positions.argmin())])}.")
        return self.take(positions)

    def sorted(self) -> "Units":
        """The same units in an order that does not depend on the table's: by unit id, arm and node id."""
        chosen = np.lexsort((self.tree_arm, pd.factorize(self.ids, sort=True)[0][self.tree_unit]))
        return self._gather(chosen, np.lexsort((pd.factorize(self.node_id, sort=True)[0], chosen.argsort()[self.tree])))

    def under(self, arm: int) -> "Units":
        """Each unit's tree under this arm, with the outcomes that were measured under it."""
        chosen = self.take_trees(self.tree_of[:, arm])
        return replace(chosen._keep_outcomes(chosen.tree_arm == arm), tree_arm=np.full(len(self), arm))

    def observe(self, treatment: IntArray) -> "Units":
        """What an observational study sees: each unit's outcomes under its `treatment` alone."""
        return self._keep_outcomes(self.tree_arm == np.asarray(treatment)[self.tree_unit])

    def without_outcomes(self) -> "Units":
        return self._keep_outcomes(np.zeros(len(self.tree_unit), bool))

    def with_totals_only(self, composition: Composition) -> "Units":
        """The same units with each unit's outcome but none of their components'."""
        return replace(self, unit_outcome=self.tree_outcomes(composition), outcome=np.full(len(self.tree), np.nan))

    def _keep_outcomes(self, kept: BoolArray) -> "Units":
        return replace(
            self,
            outcome=np.where(kept[self.tree], self.outcome, np.nan),
            unit_outcome=np.where(kept, self.unit_outcome, np.nan),
            at_least=np.where(kept, self.at_least, np.nan),
        )

    def paired_components(self) -> pd.DataFrame:
        """A row per component of each unit, with its row in each arm's tree: `row0` and `row1`, -1 where it has none.

        The two trees of a unit share a component where its node id and its class agree.
        """
        rows = [self.rows_of(self.tree_of[:, arm]) for arm in (0, 1)]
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
        """(units,) whether the two arms' trees differ in their nodes, classes or edges."""
        parent_id = np.where(self.parent >= 0, self.node_id[self.parent], "")
        edges = pd.DataFrame({"node": self.node_id, "parent": parent_id, "component": self.component})
        shape = np.zeros(len(self.tree_unit), np.uint64)
        np.add.at(shape, self.tree, pd.util.hash_pandas_object(edges, index=False).to_numpy())
        return shape[self.tree_of[:, 0]] != shape[self.tree_of[:, 1]]
