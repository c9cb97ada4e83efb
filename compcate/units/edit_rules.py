"""What a domain says about editing its units: which trees are valid, and what follows from an edit."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from compcate.errors import InputError, quoted
from compcate.units.editable import Tree

Imply = Callable[[Tree, Tree, Collection[str]], Tree]
"""(before an edit, after it, the nodes that it gave usual values) -> the tree with all that follows from the edit."""

ANY = (0, math.inf)


@dataclass(frozen=True, eq=False)
class EditRules:
    """By default any tree is valid, and no covariate follows from another."""

    inputs: Mapping[str, tuple[int, float]] = field(default_factory=dict)  # by class: the fewest and the most
    other_inputs: tuple[int, float] = ANY  # of a class that is not in `inputs`
    most_nodes: int = 2_000  # to which edits can grow a tree
    leaf: str = ""  # the class that makes up the inputs that a new component needs
    root: str = ""  # a class that stands at the root and nowhere else
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by covariate
    implied: tuple[str, ...] = ()  # covariates that `imply` sets, which cannot be edited
    imply: Imply | None = None
    on_editing: str = ""  # in words: what follows from an edit
    on_treating: str = ""  # in words: what it means to treat some parts only

    def inputs_of(self, component: str) -> tuple[int, float]:
        return self.inputs.get(component, self.other_inputs)

    def check(self, before: Tree, after: Tree) -> None:
        """Refuse an edit that breaks a rule. What the unit already had is let be."""
        for name, node in after.nodes.items():
            old = before.nodes.get(name)
            same_class = old is not None and old.component == node.component
            fewest, most = self.inputs_of(node.component)
            count = len(node.inputs)
            if old is not None and same_class:
                fewest, most = min(fewest, len(old.inputs)), max(most, len(old.inputs))
            if not fewest <= count <= most:
                raise InputError(
                    f"{quoted(node.component)} takes {_count(*self.inputs_of(node.component))}, "
                    f"and node {quoted(name)} would have {count}."
                )
            moved = not same_class or (name == after.root) != (name == before.root)
            if self.root and moved and (name == after.root) != (node.component == self.root):
                raise InputError(f"The root must be of class {quoted(self.root)}, and no other node can be.")


def _count(fewest: int, most: float) -> str:
    if not most:
        return "no inputs"
    if most == math.inf:
        return f"at least {fewest} input{'s' * (fewest != 1)}"
    amount = f"{fewest}" if fewest == most else f"{fewest} to {most}" if fewest else f"at most {most}"
    return f"{amount} input{'s' * (most != 1)}"
