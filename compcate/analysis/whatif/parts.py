"""The parts of a unit that can each be given an arm, and the tree that results."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import IntArray
from compcate.units import Units
from compcate.units.editable import Tree, units_of

TREE_CHANGE = "(tree)"
"""The part that stands for all differences in shape between the arms' trees."""

CONTROL, TREATED = PAIR = (0, 1)
"""A what-if's own numbers for the two arms that it compares. Any further arms of the model follow them."""


@dataclass(frozen=True)
class Assigned:
    """A tree in which each node has its own arm."""

    tree: Tree
    arm: tuple[int, ...]  # of each node, as the model numbers them
    known: bool = True  # False where it rests on a tree that the unit was never seen with

    @property
    def mixed(self) -> bool:
        return len(set(self.arm)) > 1


def stacked(cases: Sequence[Assigned], columns: Sequence[str]) -> tuple[Units, IntArray]:
    """A unit for each case, and each row's arm."""
    return units_of([case.tree for case in cases], columns), np.concatenate([case.arm for case in cases])


@dataclass(frozen=True)
class Arms:
    """A unit's tree under each arm, in the what-if's order. Trees share a node where its id and its class agree."""

    trees: tuple[Tree, ...]
    numbers: tuple[int, ...]  # the model's, for each
    unknown: frozenset[int] = frozenset()  # arms whose tree is not known; another's stands in for it
    in_play: tuple[int, ...] = PAIR  # the arms that a part may be given. Only their trees decide what the parts are

    @classmethod
    def of(cls, unit: Units, numbers: Sequence[int]) -> "Arms":
        """Trees that are alike are one object, and are edited once."""
        trees: list[Tree] = []
        for number in numbers:
            tree = Tree.from_units(unit.take_trees(unit.tree_of[:, number]))
            trees.append(next((other for other in trees if _alike(tree, other)), tree))
        unknown = frozenset(arm for arm, number in enumerate(numbers) if not unit.tree_known[0, number])
        return cls(tuple(trees), tuple(numbers), unknown)

    def __getitem__(self, arm: int) -> Tree:
        return self.trees[arm]

    @property
    def control(self) -> Tree:
        return self.trees[CONTROL]

    @property
    def treated(self) -> Tree:
        return self.trees[TREATED]

    def with_arms(self, more: Iterable[int]) -> "Arms":
        """The same trees, with these arms in play too."""
        in_play = tuple(sorted({*self.in_play, *more}))
        return self if in_play == self.in_play else replace(self, in_play=in_play)

    @cached_property
    def changes_shape(self) -> bool:
        return any(_outline(self[arm]) != _outline(self.control) for arm in self.in_play[1:])

    @cached_property
    def shared(self) -> dict[str, str]:
        """The class of each node that all trees in play have."""
        others = [self[arm].shape for arm in self.in_play[1:]]
        return {
            name: node.component
            for name, node in self.control.nodes.items()
            if all(other.get(name, ("",))[0] == node.component for other in others)
        }

    @property
    def parts(self) -> list[str]:
        return [*self.shared, *[TREE_CHANGE] * self.changes_shape]

    @cached_property
    def components(self) -> list[tuple[str, str]]:
        """The id and the class of every node, in any tree in play."""
        trees = [self[arm] for arm in self.in_play]
        return list(dict.fromkeys((name, node.component) for tree in trees for name, node in tree.nodes.items()))

    def part_of(self, name: str) -> str:
        return name if name in self.shared else TREE_CHANGE

    def whole(self, arm: int) -> Assigned:
        return Assigned(self[arm], (self.numbers[arm],) * len(self[arm].nodes), arm not in self.unknown)

    def assigned(self, parts: Collection[str] | Mapping[str, int]) -> Assigned:
        """The unit with these parts treated, or with each under its arm. Any other part is under the control."""
        given = parts if isinstance(parts, Mapping) else dict.fromkeys(parts, TREATED)
        arms = {given.get(part, CONTROL) for part in self.parts}
        return self.whole(arms.pop()) if len(arms) == 1 else self.mixture(given)

    def mixture(self, given: Mapping[str, int]) -> Assigned:
        """A shared node has the covariates of its own arm. All others, and the edges, follow the change of tree."""
        shape = given.get(TREE_CHANGE, CONTROL)
        base = self[shape]
        arms = [given.get(name, CONTROL) if name in self.shared else shape for name in base.nodes]
        nodes = {
            name: node if self[arm] is base else replace(node, covariates=self[arm].nodes[name].covariates)
            for (name, node), arm in zip(base.nodes.items(), arms, strict=True)
        }
        known = self.unknown.isdisjoint({shape, *arms})
        return Assigned(Tree(base.root, nodes), tuple(self.numbers[arm] for arm in arms), known)


def _outline(tree: Tree) -> dict[str, tuple[object, str]]:
    return {name: (place, tree.nodes[name].role) for name, place in tree.shape.items()}


def _alike(first: Tree, second: Tree) -> bool:
    return _outline(first) == _outline(second) and all(
        node.covariates == second.nodes[name].covariates for name, node in first.nodes.items()
    )
