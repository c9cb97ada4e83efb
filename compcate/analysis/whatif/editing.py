"""What each edit does to a tree."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from compcate.analysis.whatif.edits import VERBS, Edit
from compcate.errors import InputError, LimitError, listed, quoted
from compcate.models.compositional import Catalogue, known_class
from compcate.units.edit_rules import EditRules
from compcate.units.editable import Node, Tree, Value
from compcate.units.table import MAX_MAGNITUDE


def named_nodes(edit: Edit) -> list[str]:
    """The nodes that a tree must have for this edit of it."""
    roles = VERBS[edit.verb][0].split()
    return [word for role, word in zip(roles, edit.words, strict=True) if role in ("NODE", "SOURCE", "TARGET")]


def is_whole(covariate: str) -> bool:
    return covariate.lower().startswith("unit_")


class Editor:
    """Makes one edit of one tree. New nodes get ids that are not `taken`."""

    def __init__(self, tree: Tree, catalogue: Catalogue, rules: EditRules, taken: Collection[str]) -> None:
        self.tree, self.catalogue, self.rules = tree, catalogue, rules
        self.ids = (name for number in itertools.count(1) if (name := f"new{number}") not in taken)
        self.fresh: set[str] = set()

    def apply(self, edit: Edit) -> Tree:
        edited: Tree = getattr(self, f"_{edit.verb.replace('-', '_')}")(*edit.words)
        if len(edited.nodes) > max(self.rules.most_nodes, len(self.tree.nodes)):
            raise LimitError(f"The unit would grow past the limit of {self.rules.most_nodes:,} components.")
        self.rules.check(self.tree, edited)
        if self.rules.imply and edited != self.tree:
            return self.rules.imply(self.tree, edited, self.fresh)
        return edited

    def _set(self, name: str, covariate: str, text: str) -> Tree:
        nodes = self.tree.nodes
        if covariate in self.rules.implied:
            raise InputError(f"{covariate} follows from other covariates and from the tree, so it cannot be set.")
        known = self.catalogue.get(nodes[name].component, {})
        if covariate not in known:
            choices = [each for each in known if each not in self.rules.implied]
            raise InputError(
                f"The model uses no covariate {quoted(covariate)} of class {quoted(nodes[name].component)}."
                + (f" Choose from: {listed(choices, 30)}." if choices else "")
            )
        value = text if known[covariate].levels else self._number(covariate, text)
        changed = nodes if is_whole(covariate) else [name]
        return self.tree.with_nodes({each: nodes[each].with_values({covariate: value}) for each in changed})

    def _number(self, covariate: str, text: str) -> float:
        low, high = self.rules.limits.get(covariate, (-MAX_MAGNITUDE, MAX_MAGNITUDE))
        try:
            value = float(text.replace("−", "-"))
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise InputError(f"{covariate} is {quoted(text)}; it must be a number, written like 1200 or 2.5.")
        if not low <= value <= high:
            raise InputError(f"{covariate} is {quoted(text)}; it must be from {low:g} to {high:g}.")
        return value

    def _made(self, name: str, component: str, inputs: tuple[str, ...], kept: Mapping[str, Value]) -> dict[str, Node]:
        """A node with its class's usual covariates, or `kept` ones that the class has had, and the inputs it needs."""
        values = {
            covariate: kept[covariate] if covariate in kept and known.seen(kept[covariate]) else known.usual
            for covariate, known in self.catalogue[known_class(self.catalogue, component)].items()
        }
        values |= {key: value for key, value in self.tree.nodes[self.tree.root].covariates.items() if is_whole(key)}
        made: dict[str, Node] = {}
        while self.rules.leaf and len(inputs) < self.rules.inputs_of(component)[0]:
            inputs += (next(self.ids),)
            made |= self._made(inputs[-1], self.rules.leaf, (), {})
        self.fresh.add(name)
        role = self.tree.nodes[name].role if name in self.tree.nodes else ""
        group = next((node.group for node in self.tree.nodes.values() if node.component == component), "")
        return made | {name: Node(component, inputs, values, role, group)}

    def _copied(self, source: str) -> tuple[str, dict[str, Node]]:
        nodes = self.tree.subtree(source).nodes
        ids = dict(zip(nodes, self.ids, strict=False))
        return ids[source], {
            ids[name]: replace(node, inputs=tuple(map(ids.__getitem__, node.inputs))) for name, node in nodes.items()
        }

    def _add(self, component: str, target: str) -> Tree:
        name = next(self.ids)
        return _fed(self.tree, target, name, self._made(name, component, (), {}))

    def _insert(self, component: str, source: str) -> Tree:
        name = next(self.ids)
        return self.tree.rewired(source, [name], self._made(name, component, (source,), {}))

    def _add_subtree(self, source: str, target: str) -> Tree:
        return _fed(self.tree, target, *self._copied(source))

    def _remove(self, name: str) -> Tree:
        inputs = self.tree.nodes[name].inputs
        if name == self.tree.root and len(inputs) != 1:
            cause = "its inputs would be left as separate trees" if inputs else "a unit needs at least one component"
            raise InputError(f"The root {quoted(name)} cannot be taken out: {cause}.")
        return self.tree.rewired(name, inputs, {})

    def _remove_subtree(self, name: str) -> Tree:
        if name == self.tree.root:
            raise InputError(f"The subtree of the root {quoted(name)} is the whole unit. Start a new one instead.")
        return self.tree.rewired(name, (), {})

    def _replace(self, name: str, component: str) -> Tree:
        node = self.tree.nodes[name]
        if component == node.component:
            return self.tree
        return self.tree.with_nodes(self._made(name, component, node.inputs, node.covariates))

    def _replace_subtree(self, name: str, source: str) -> Tree:
        root, nodes = self._copied(source)
        return self.tree.rewired(name, [root], nodes)

    def _move(self, name: str, target: str) -> Tree:
        if name == target:
            raise InputError(f"Node {quoted(name)} cannot be moved to itself.")
        return self._remove(name).rewired(target, [name], {name: replace(self.tree.nodes[name], inputs=(target,))})

    def _move_subtree(self, name: str, target: str) -> Tree:
        moved = self.tree.subtree(name).nodes
        if target in moved:
            raise InputError(f"Node {quoted(target)} is in the subtree of {quoted(name)}, which cannot feed itself.")
        return _fed(self.tree.rewired(name, (), {}), target, name, moved)

    def _new(self, component: str) -> Tree:
        name = next(self.ids)
        nodes = self._made(name, component, (), {})
        if self.rules.root in ("", component):
            return Tree.of(name, nodes)
        root = next(self.ids)
        return Tree.of(root, nodes | self._made(root, self.rules.root, (name,), {}))


def _fed(tree: Tree, target: str, source: str, nodes: Mapping[str, Node]) -> Tree:
    node = tree.nodes[target]
    return tree.with_nodes({**nodes, target: replace(node, inputs=(*node.inputs, source))})
