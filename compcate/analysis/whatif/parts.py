"""The parts of a unit that can be treated one by one, and the tree that results when only some are."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import IntArray
from compcate.units import Units
from compcate.units.editable import Tree, units_of

TREE_CHANGE = "(tree)"
"""The part that stands for all differences in shape between the two arms' trees."""


@dataclass(frozen=True)
class Assigned:
    """A tree in which each node has its own arm."""

    tree: Tree
    treated: frozenset[str]
    known: bool = True  # False where it rests on a tree that the unit was never seen with


def stacked(cases: Sequence[Assigned], columns: Sequence[str]) -> tuple[Units, IntArray]:
    """A unit for each case, and each row's arm."""
    arm = np.array([name in case.treated for case in cases for name in case.tree.nodes], np.int64)
    return units_of([case.tree for case in cases], columns), arm


@dataclass(frozen=True)
class Arms:
    """A unit's tree under each arm. They share a node where its id and its class agree."""

    control: Tree
    treated: Tree
    unknown: int | None = None  # an arm whose tree is not known; the other's stands in for it

    def __getitem__(self, arm: int) -> Tree:
        return (self.control, self.treated)[arm]

    @cached_property
    def changes_shape(self) -> bool:
        return self.control.shape != self.treated.shape

    @cached_property
    def shared(self) -> dict[str, str]:
        """The class of each node that both trees have."""
        others = self.treated.shape
        return {name: kind for name, (kind, _) in self.control.shape.items() if others.get(name, ("",))[0] == kind}

    @property
    def parts(self) -> list[str]:
        return [*self.shared, *[TREE_CHANGE] * self.changes_shape]

    @cached_property
    def components(self) -> list[tuple[str, str]]:
        """The id and the class of every node, in either tree."""
        trees = (self.control, self.treated)
        return list(dict.fromkeys((name, node.component) for tree in trees for name, node in tree.nodes.items()))

    def part_of(self, name: str) -> str:
        return name if name in self.shared else TREE_CHANGE

    def assigned(self, parts: Collection[str]) -> Assigned:
        """A shared node has the covariates of its own arm. All others, and the edges, follow the change of tree."""
        chosen = frozenset(parts)
        if not chosen or chosen.issuperset(self.parts):
            arm = int(bool(chosen))
            return Assigned(self[arm], frozenset(self[arm].nodes if arm else ()), self.unknown != arm)
        arm = int(TREE_CHANGE in chosen)
        base, other = self[arm], self[1 - arm]
        nodes = {
            name: replace(node, covariates=other.nodes[name].covariates)
            if other is not base and name in self.shared and (name in chosen) != arm
            else node
            for name, node in base.nodes.items()
        }
        treated = frozenset(name for name in nodes if self.part_of(name) in chosen)
        return Assigned(Tree(base.root, nodes), treated, self.unknown is None)
