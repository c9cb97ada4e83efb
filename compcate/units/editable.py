"""One tree as plain objects, which are easy to edit and to compare. Every change gives a new tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.units.units import Units

Value = float | str


@dataclass(frozen=True)
class Node:
    component: str
    inputs: tuple[str, ...]
    covariates: Mapping[str, Value]  # only those that are filled
    role: str = ""  # what it is to the node that it feeds
    group: str = ""  # of its class

    def with_values(self, values: Mapping[str, Value]) -> "Node":
        return replace(self, covariates={**self.covariates, **values})

    def number(self, name: str) -> float:
        """A numeric covariate; NaN where it is empty."""
        return float(self.covariates.get(name, np.nan))


@dataclass(frozen=True)
class Tree:
    """`nodes` runs from the root down, a level at a time. Make trees with `Tree.of`, which sees to that."""

    root: str
    nodes: Mapping[str, Node]

    @classmethod
    def of(cls, root: str, nodes: Mapping[str, Node]) -> "Tree":
        """The nodes that reach this root."""
        order = [root]
        for name in order:
            order.extend(nodes[name].inputs)
        return cls(root, {name: nodes[name] for name in order})

    @classmethod
    def from_units(cls, units: Units) -> "Tree":
        """The tree of units that hold just one."""
        inputs: list[list[str]] = [[] for _ in units.parent]
        for row in np.flatnonzero(units.parent >= 0):
            inputs[units.parent[row]].append(units.node_id[row])
        columns, values = list(units.covariates), units.covariates.to_numpy(object)
        filled = pd.notna(values)
        nodes = {
            name: Node(
                units.classes[units.component[row]],
                tuple(inputs[row]),
                {columns[column]: values[row, column] for column in np.flatnonzero(filled[row])},
                units.role[row],
                units.groups[units.component[row]],
            )
            for row, name in enumerate(units.node_id)
        }
        return cls.of(units.node_id[units.root[0]], nodes)

    @cached_property
    def parents(self) -> dict[str, str]:
        """What each node but the root feeds."""
        return {source: name for name, node in self.nodes.items() for source in node.inputs}

    @cached_property
    def shape(self) -> dict[str, tuple[str, str | None]]:
        """Each node's class and what it feeds."""
        return {name: (node.component, self.parents.get(name)) for name, node in self.nodes.items()}

    def subtree(self, name: str) -> "Tree":
        return Tree.of(name, self.nodes)

    def with_nodes(self, changed: Mapping[str, Node]) -> "Tree":
        return Tree.of(self.root, {**self.nodes, **changed})

    def rewired(self, name: str, standing_in: Sequence[str], added: Mapping[str, Node]) -> "Tree":
        """The tree with other nodes feeding what this one fed, in its role. The root needs exactly one of them."""
        nodes = {**self.nodes, **added}
        if name == self.root:
            return Tree.of(standing_in[0], nodes)
        parent = self.nodes[self.parents[name]]
        nodes |= {other: replace(nodes[other], role=self.nodes[name].role) for other in standing_in}
        place = parent.inputs.index(name)
        inputs = (*parent.inputs[:place], *standing_in, *parent.inputs[place + 1 :])
        return Tree.of(self.root, nodes | {self.parents[name]: replace(parent, inputs=inputs)})


def _column(values: list[Value]) -> FloatArray | list[Value]:
    """pandas is slow to find out that a list holds numbers."""
    return values if str in set(map(type, values)) else np.array(values, float)


def units_of(trees: Sequence[Tree], columns: Sequence[str]) -> Units:
    """A unit for each tree, without an arm or outcomes. Rows stand in the order of the trees' `nodes`."""
    nodes = [node for tree in trees for node in tree.nodes.values()]
    sizes = np.array([len(tree.nodes) for tree in trees])
    tree = np.repeat(np.arange(len(trees)), sizes)
    # From the root down, the nodes that are no root stand in the order of what they feed.
    parent, fed = np.full(len(nodes), -1), np.diff(tree, prepend=-1) == 0
    parent[fed] = np.repeat(np.arange(len(nodes)), [len(node.inputs) for node in nodes])
    classes, component = np.unique(np.array([node.component for node in nodes], object), return_inverse=True)
    covariates = {name: _column([node.covariates.get(name, np.nan) for node in nodes]) for name in columns}
    units = Units.unmeasured(
        [str(number) for number in range(len(trees))],
        classes.tolist(),
        tree,
        np.array([name for each in trees for name in each.nodes], object),
        parent,
        component,
        pd.DataFrame(covariates, index=pd.RangeIndex(len(nodes))),
    )
    groups = {node.component: node.group for node in nodes if node.group}
    return replace(
        units,
        role=np.array([node.role for node in nodes], object),
        groups=tuple(groups.get(name, "") for name in classes),
    )
