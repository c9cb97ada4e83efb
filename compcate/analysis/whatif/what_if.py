"""`WhatIf`: one unit, a fitted model, and the edits made so far."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from compcate.analysis.whatif.answer import Answer, answer_for
from compcate.analysis.whatif.editing import Editor, named_nodes
from compcate.analysis.whatif.edits import ARMS, MAX_CHARACTERS, Edit
from compcate.analysis.whatif.estimates import Estimate, estimate
from compcate.analysis.whatif.parts import TREE_CHANGE, Arms, Assigned
from compcate.errors import InputError, LimitError, quoted
from compcate.models.compositional import CompositionalModel
from compcate.models.compositional.catalogue import as_trained, catalogue_of, known_class, listed
from compcate.models.compositional.inference.remembering import Remembering
from compcate.models.estimator import Estimator, Interval
from compcate.units import Units
from compcate.units.edit_rules import EditRules
from compcate.units.editable import Tree, units_of

MAX_EDITS = 200


class WhatIf:
    """One unit under a fitted compositional model. Each edit returns a new `WhatIf`, and leaves this one as it is.

    Parameters
    ----------
    model
        A fitted `CompositionalModel`.
    unit
        Units that hold one unit, as from `units.select(["q7"])`. Only `counterfactual` reads its outcomes.
    rules
        Which edits are valid and what they imply, such as a domain's `rules`. By default any tree is valid.
    interval
        What the 90% intervals are for: the "mean" of units like this one, or one measured "run".
    """

    def __init__(
        self, model: Estimator, unit: Units, *, rules: EditRules | None = None, interval: Interval = "mean"
    ) -> None:
        if not isinstance(model, CompositionalModel):
            raise InputError(f"A what-if needs a compositional model, and this is a {type(model).__name__}.")
        if not isinstance(unit, Units) or len(unit) != 1:
            raise InputError('A what-if is about one unit. Choose it with units.select(["its id"]).')
        if interval not in ("mean", "run"):
            raise InputError(f"interval is {quoted(interval)}; it must be mean or run.")
        check_is_fitted(model)
        self.fitted, self.rules, self.interval = Remembering.of(model.fitted_), rules or EditRules(), interval
        self.unit, self.catalogue = as_trained(self.fitted, unit), catalogue_of(self.fitted)
        self.columns = list(self.unit.covariates)
        self.original = self.arms = _arms_of(self.unit)
        self.edits: tuple[Edit, ...] = ()
        self._taken, self._characters = frozenset(unit.node_id), 0
        self._previous: WhatIf | None = None
        self._answer: Answer | None = None

    def __repr__(self) -> str:
        return f"WhatIf({quoted(self.unit.ids[0])}, edits={[str(edit) for edit in self.edits]})"

    def answer(self) -> Answer:
        """The unit's outcomes and effect, and each component's, before the edits and after them."""
        if self._answer is None:
            estimates = self.estimates(self.cases)
            self._answer = answer_for(self.original, self.arms, estimates, self.catalogue, self.fitted.lowest)
        return self._answer

    def edit(self, *edits: str | Edit) -> "WhatIf":
        """Make edits in turn, each written as in a link or on the command line: `edit("set n3 x 2", "treat n3")`."""
        result = self
        for edit in edits:
            result = result._edited(Edit.parse(edit) if isinstance(edit, str) else edit)
        return result

    def set(self, node: str, covariate: str, value: float | str, *, arm: int | None = None) -> "WhatIf":
        """Change a covariate. Here and below, an `arm` keeps the edit to that arm's tree."""
        return self.edit(Edit("set", (node, covariate, value_text(value)), arm))

    def treat(self, *nodes: str) -> "WhatIf":
        """Treat these nodes and no others."""
        return self.edit(Edit("treat", nodes))

    def treat_class(self, *classes: str) -> "WhatIf":
        """Treat the nodes of these classes and no others."""
        return self.edit(Edit("treat-class", classes))

    def treat_also(self, *nodes: str) -> "WhatIf":
        return self.edit(Edit("treat-also", nodes))

    def untreat(self, *nodes: str) -> "WhatIf":
        return self.edit(Edit("untreat", nodes))

    def treat_all(self) -> "WhatIf":
        return self.edit(Edit("treat-all"))

    def add(self, component: str, to: str, *, arm: int | None = None) -> "WhatIf":
        """Give a node a new input of this class, with usual covariates. New nodes are called new1, new2 and so on."""
        return self.edit(Edit("add", (component, to), arm))

    def insert(self, component: str, above: str, *, arm: int | None = None) -> "WhatIf":
        """Put a new component between a node and what it feeds."""
        return self.edit(Edit("insert", (component, above), arm))

    def add_subtree(self, source: str, to: str, *, arm: int | None = None) -> "WhatIf":
        """Give a node a copy of the source's subtree as an input."""
        return self.edit(Edit("add-subtree", (source, to), arm))

    def remove(self, node: str, *, arm: int | None = None) -> "WhatIf":
        """Remove a node. Its inputs then feed what it fed."""
        return self.edit(Edit("remove", (node,), arm))

    def remove_subtree(self, node: str, *, arm: int | None = None) -> "WhatIf":
        return self.edit(Edit("remove-subtree", (node,), arm))

    def replace(self, node: str, component: str, *, arm: int | None = None) -> "WhatIf":
        """Change a node's class. It keeps its inputs, and those covariates that the new class has been seen with."""
        return self.edit(Edit("replace", (node, component), arm))

    def replace_subtree(self, node: str, source: str, *, arm: int | None = None) -> "WhatIf":
        """Put a copy of the source's subtree in place of the node's."""
        return self.edit(Edit("replace-subtree", (node, source), arm))

    def move(self, node: str, above: str, *, arm: int | None = None) -> "WhatIf":
        """Take a node out, and put it between another and what that feeds."""
        return self.edit(Edit("move", (node, above), arm))

    def move_subtree(self, node: str, to: str, *, arm: int | None = None) -> "WhatIf":
        """Make a node, with all that feeds it, an input of another."""
        return self.edit(Edit("move-subtree", (node, to), arm))

    def new(self, component: str) -> "WhatIf":
        """Start from nothing, with one component. Covariates of the whole unit are kept."""
        return self.edit(Edit("new", (component,)))

    def undo(self) -> "WhatIf":
        return self._previous or self

    def reset(self) -> "WhatIf":
        start = self
        while start._previous:
            start = start._previous
        return start

    @property
    def treated(self) -> list[str]:
        """The parts that get treatment, out of `arms.parts`."""
        arms = self.arms
        chosen = frozenset(arms.parts)
        for edit in self.edits:
            if edit.treats:
                words, by_class = frozenset(edit.words), edit.verb == "treat-class"
                named = words & {TREE_CHANGE} | {
                    arms.part_of(name) for name, kind in arms.components if (kind if by_class else name) in words
                }
                others = {"treat-all": frozenset(arms.parts), "treat-also": chosen | named, "untreat": chosen - named}
                chosen = others.get(edit.verb, named)
        return [part for part in arms.parts if part in chosen]

    @property
    def treats_all(self) -> bool:
        return len(self.treated) == len(self.arms.parts)

    @property
    def cases(self) -> list[Assigned]:
        """What an answer compares: the unit untreated and treated as it was, then the same after the edits."""
        was, now = self.original, self.arms
        return [was.assigned(()), was.assigned(was.parts), now.assigned(()), now.assigned(self.treated)]

    def estimates(self, cases: Sequence[Assigned]) -> list[Estimate]:
        return estimate(self.fitted, cases, self.columns, self.interval)

    def varied(self, node: str, covariate: str, value: float | str, arm: int | None) -> Arms:
        """The trees with one covariate changed, which does not count as an edit."""
        return self._edited_arms(Edit("set", (node, covariate, value_text(value)), arm))

    def to_pandas(self) -> pd.DataFrame:
        """The edited unit as a units table. Where only some parts are treated, `part_treated` says which."""
        arms = self.arms
        shown = [0] if arms.control == arms.treated else [0, 1]
        table = units_of([arms[arm] for arm in shown], self.columns).to_pandas().drop(columns="outcome")
        if arms.unknown is not None:
            table = table.assign(treatment=1 - arms.unknown, other_arm_unknown=1)
        elif len(shown) == 2:
            table["treatment"] = table["unit_id"].astype(int)
        else:
            table = table.drop(columns="treatment")
        if not self.treats_all:
            table["part_treated"] = table["node_id"].map(arms.part_of).isin(self.treated).astype(int)
        return table.assign(unit_id=self.unit.ids[0])

    def _edited(self, edit: Edit) -> "WhatIf":
        result = copy(self)
        result._characters += len(str(edit))
        if len(self.edits) >= MAX_EDITS or result._characters > MAX_CHARACTERS:
            raise LimitError(f"A what-if holds at most {MAX_EDITS} edits, of {MAX_CHARACTERS:,} characters in all.")
        result.edits, result._previous, result._answer = (*self.edits, edit), self, None
        try:
            if edit.treats:
                self._check_treatment(edit)
            else:
                result.arms = self._edited_arms(edit)
                result._taken = self._taken.union(result.arms.control.nodes, result.arms.treated.nodes)
        except InputError as error:
            raise type(error)(f"Edit {quoted(edit)}: {error}") from error
        return result

    def _check_treatment(self, edit: Edit) -> None:
        if edit.verb != "treat-class":
            self._require(edit.words, [*(name for name, _ in self.arms.components), *self.arms.parts], "The unit")
        else:
            present = {kind for _, kind in self.arms.components}
            for word in edit.words:
                if word not in present:
                    known_class(self.catalogue, word)

    def _edited_arms(self, edit: Edit) -> Arms:
        """An edit is made in each tree that has the nodes that it names."""
        arms, names = self.arms, named_nodes(edit)
        if edit.arm is not None and edit.arm == arms.unknown:
            raise InputError(f"The unit's {ARMS[edit.arm]} tree is not known.")
        allowed = [0, 1] if edit.arm is None or arms.unknown is not None else [edit.arm]
        self._require(
            names,
            [name for arm in allowed for name in arms[arm].nodes],
            "The unit" if len(allowed) == 2 else f"The {ARMS[allowed[0]]} tree",
        )
        chosen = [arm for arm in allowed if all(name in arms[arm].nodes for name in names)]
        if not chosen:
            raise InputError(f"Nodes {quoted(names[0])} and {quoted(names[1])} are in different arms' trees.")
        trees = [arms.control, arms.treated]
        for arm in chosen:
            if arm and len(chosen) == 2 and arms.treated is arms.control:
                trees[1] = trees[0]
            else:
                trees[arm] = Editor(arms[arm], self.catalogue, self.rules, self._taken).apply(edit)
        return replace(arms, control=trees[0], treated=trees[1])

    @staticmethod
    def _require(names: Iterable[str], there: Sequence[str], holder: str) -> None:
        known = dict.fromkeys(there)
        for name in names:
            if name not in known:
                raise InputError(f"{holder} has no node {quoted(name)}. It has {listed(list(known), 12)}.")


def value_text(value: float | str) -> str:
    """A covariate's value as an edit spells it, without loss."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def _arms_of(unit: Units) -> Arms:
    control, treated = (Tree.from_units(unit.take_trees(unit.tree_of[:, arm])) for arm in (0, 1))
    if control.shape == treated.shape and all(
        node.covariates == treated.nodes[name].covariates for name, node in control.nodes.items()
    ):
        treated = control
    unknown = 1 - max(int(unit.tree_arm[0]), 0) if unit.other_arm_unknown[0] else None
    return Arms(control, treated, unknown)
