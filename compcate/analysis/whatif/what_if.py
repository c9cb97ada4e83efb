"""`WhatIf`: one unit, a fitted model, and the edits made so far."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from compcate.analysis.whatif.answer import Answer, answer_for
from compcate.analysis.whatif.editing import Editor, named_nodes
from compcate.analysis.whatif.edits import ARMS, MAX_CHARACTERS, Edit
from compcate.analysis.whatif.estimates import CaseOutcomes, estimate
from compcate.analysis.whatif.parts import CONTROL, PAIR, TREATED, TREE_CHANGE, Arms, Assigned, stacked
from compcate.analysis.whatif.table import units_table
from compcate.errors import InputError, LimitError, listed, quoted
from compcate.models.compositional import CompositionalModel, known_class
from compcate.models.estimator import Estimator, Interval
from compcate.models.notes import NO_NOTE, Note, overlap_notes
from compcate.units import Units, arm_named, arm_pair
from compcate.units.edit_rules import EditRules
from compcate.units.editable import Tree

MAX_EDITS = 200
SPANS_HIDE = (
    "Parallel spans hide each other, and this sum leaves that out. To change some spans only, play the measured "
    "request again, as `compcate retime --swap` does."
)
_AFRESH = {"treat": CONTROL, "treat-class": CONTROL, "assign": CONTROL, "treat-all": TREATED}
"""The arm that these edits give every part that they do not name."""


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
    control, treated
        The labels of the two arms to compare. By default, the model's control and its first other arm.
    run
        The `run_id` of the run to start from, where the unit has several.
    """

    def __init__(
        self,
        model: Estimator,
        unit: Units,
        *,
        rules: EditRules | None = None,
        interval: Interval = "mean",
        control: str | None = None,
        treated: str | None = None,
        run: str | None = None,
    ) -> None:
        if not isinstance(model, CompositionalModel):
            raise InputError(f"A what-if needs a compositional model, and this is a {type(model).__name__}.")
        if not isinstance(unit, Units) or len(unit) != 1:
            raise InputError('A what-if is about one unit. Choose it with units.select(["its id"]).')
        if interval not in ("mean", "run"):
            raise InputError(f"interval is {quoted(interval)}; it must be mean or run.")
        check_is_fitted(model)
        self.model, self.rules, self.interval, self.run = model, rules or EditRules(), interval, run
        self.assembly = model.assembly.remembering()
        self.unit = self.assembly.as_trained(_from_run(unit, run).with_arms(model.arm_labels))
        self.catalogue, self.columns = self.assembly.catalogue(), list(self.unit.covariates)
        pair = arm_pair(model.arm_labels, control, treated)
        numbers = [*pair, *(arm for arm in range(len(model.arm_labels)) if arm not in pair)]
        self.labels = tuple(model.arm_labels[number] for number in numbers)  # control, treated, and any others
        self.original = self.arms = Arms.of(self.unit, numbers)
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
            answer = answer_for(self.original, self.arms, estimates, self.assembly, self.catalogue, self.labels)
            hidden = self.unit.timing is not None and self.cases[3].mixed and not self.assembly.parts_interact
            notes = (answer.note, str(self._overlap_note()), SPANS_HIDE * hidden)
            self._answer = replace(answer, note=" ".join(filter(None, notes)))
        return self._answer

    def _overlap_note(self) -> Note:
        """Whether training had units like the edited one under each arm that the answer rests on."""
        if self.model.overlap_ is None:
            return NO_NOTE
        arms, labels = self.arms, self.model.arm_labels
        trees, arm = stacked([arms.whole(arms.numbers.index(number)) for number in range(len(labels))], self.columns)
        one = {
            "ids": self.unit.ids,
            "other_arm_unknown": np.zeros(1, bool),
            "tree_unit": np.zeros(len(labels), np.int64),
        }
        chances = self.model.overlap_.chances(replace(trees, arm=arm, arm_labels=labels, **one))
        return overlap_notes(chances, sorted({arms.numbers[CONTROL], *self.cases[3].arm}), labels)[0]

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

    def give(self, arm: str, *nodes: str) -> "WhatIf":
        """Put these nodes under the arm with this label. The others stay as they are."""
        return self.edit(Edit("give", (str(arm), *nodes)))

    def give_class(self, arm: str, *classes: str) -> "WhatIf":
        return self.edit(Edit("give-class", (str(arm), *classes)))

    def assign(self, arms: Mapping[str, str]) -> "WhatIf":
        """Put each of these nodes under the arm with its label, and all others under the control."""
        return self.edit(Edit("assign", tuple(str(word) for pair in arms.items() for word in pair)))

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

    def arm_named(self, label: str) -> int:
        """An arm's place in `labels`."""
        return self.arms.numbers.index(arm_named(self.model.arm_labels, label))

    @property
    def given(self) -> dict[str, int]:
        """Each of `arms.parts`, with its arm's place in `labels`."""
        arms = self.arms
        given = dict.fromkeys(arms.parts, TREATED)
        for edit in self.edits:
            if edit.treats:
                if edit.verb in _AFRESH:
                    given = dict.fromkeys(given, _AFRESH[edit.verb])
                named, by_class = self._named(edit), edit.verb.endswith("-class")
                for name, kind in (*arms.components, (TREE_CHANGE, None)):
                    word = kind if by_class else name
                    if word in named and arms.part_of(name) in given:
                        given[arms.part_of(name)] = named[word]
        return given

    @property
    def assignment(self) -> dict[str, str]:
        """Each of `arms.parts`, with its arm's label."""
        return {part: self.labels[arm] for part, arm in self.given.items()}

    @property
    def treated(self) -> list[str]:
        """The parts that are not under the control."""
        return [part for part, arm in self.given.items() if arm != CONTROL]

    @property
    def treats_all(self) -> bool:
        """Whether every part is under the treated arm."""
        return set(self.given.values()) == {TREATED}

    @property
    def cases(self) -> list[Assigned]:
        """What an answer compares: the unit untreated and treated as it was, then the same after the edits."""
        was, now = self.original, self.arms
        return [was.whole(CONTROL), was.whole(TREATED), now.whole(CONTROL), now.assigned(self.given)]

    def estimates(self, cases: Sequence[Assigned]) -> list[CaseOutcomes]:
        return estimate(self.assembly, cases, self.columns, self.interval, self.model.arm_labels)

    def varied(self, node: str, covariate: str, value: float | str, arm: int | None) -> Arms:
        """The trees with one covariate changed, which does not count as an edit."""
        return self._edited_arms(Edit("set", (node, covariate, value_text(value)), arm))

    def to_pandas(self) -> pd.DataFrame:
        """The edited unit as a run of a units table: each row has its own `treatment`, and a blank `outcome`."""
        return units_table(self.unit.ids[0], self.arms, self.cases[3], self.columns, self.model.arm_labels)

    def _edited(self, edit: Edit) -> "WhatIf":
        result = copy(self)
        result._characters += len(str(edit))
        if len(self.edits) >= MAX_EDITS or result._characters > MAX_CHARACTERS:
            raise LimitError(f"A what-if holds at most {MAX_EDITS} edits, of {MAX_CHARACTERS:,} characters in all.")
        result.edits, result._previous, result._answer = (*self.edits, edit), self, None
        try:
            if edit.treats:
                result.arms = self.arms.with_arms(self._named(edit).values())
                result._check_treatment(edit)
            else:
                result.arms = self._edited_arms(edit)
                result._taken = self._taken.union(*(tree.nodes for tree in result.arms.trees))
        except InputError as error:
            raise type(error)(f"Edit {quoted(edit)}: {error}") from error
        return result

    def _named(self, edit: Edit) -> dict[str, int]:
        """The arm for each node or class that an edit of the treatment names."""
        if edit.verb == "assign":
            return dict(zip(edit.words[::2], map(self.arm_named, edit.words[1::2]), strict=True))
        if edit.verb.startswith("give"):
            return dict.fromkeys(edit.words[1:], self.arm_named(edit.words[0]))
        return dict.fromkeys(edit.words, CONTROL if edit.verb == "untreat" else TREATED)

    def _check_treatment(self, edit: Edit) -> None:
        if not edit.verb.endswith("-class"):
            there = [*(name for name, _ in self.arms.components), *self.arms.parts]
            self._require(self._named(edit), there, "The unit")
        else:
            present = {kind for _, kind in self.arms.components}
            for word in self._named(edit):
                if word not in present:
                    known_class(self.catalogue, word)

    def _edited_arms(self, edit: Edit) -> Arms:
        """An edit is made in each tree that has the nodes that it names."""
        arms, names = self.arms, named_nodes(edit)
        if edit.arm is not None and edit.arm in arms.unknown:
            raise InputError(f"The unit's {ARMS[edit.arm]} tree is not known.")
        everywhere = edit.arm is None or not arms.unknown.isdisjoint(PAIR)
        allowed = [arm for arm in range(len(arms.trees)) if everywhere or arm == edit.arm]
        self._require(
            names,
            [name for arm in allowed if arm in arms.in_play for name in arms[arm].nodes],
            "The unit" if everywhere else f"The {ARMS[allowed[0]]} tree",
        )
        chosen = [arm for arm in allowed if all(name in arms[arm].nodes for name in names)]
        if set(chosen).isdisjoint(arms.in_play):
            raise InputError(f"Nodes {quoted(names[0])} and {quoted(names[1])} are in different arms' trees.")
        trees, unknown, edited = list(arms.trees), set(arms.unknown), dict[int, Tree]()
        for arm in chosen:
            try:
                if id(arms[arm]) not in edited:
                    edited[id(arms[arm])] = Editor(arms[arm], self.catalogue, self.rules, self._taken).apply(edit)
                trees[arm] = edited[id(arms[arm])]
            except InputError:
                if arm in arms.in_play:
                    raise
                unknown.add(arm)  # nobody asked about this arm, and its tree cannot follow
        return replace(arms, trees=tuple(trees), unknown=frozenset(unknown))

    @staticmethod
    def _require(names: Iterable[str], there: Sequence[str], holder: str) -> None:
        known = dict.fromkeys(there)
        for name in names:
            if name not in known:
                raise InputError(f"{holder} has no node {quoted(name)}. It has {listed(list(known), 12)}.")


def value_text(value: float | str) -> str:
    """A covariate's value as an edit spells it, without loss."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def _from_run(unit: Units, run: str | None) -> Units:
    """The unit with this run as its first tree. It serves every arm, unless the arms' trees differ in shape."""
    if run is None:
        return unit
    if run not in unit.tree_run:
        runs = [name for name in unit.tree_run if name]
        raise InputError(f"The unit has no run {quoted(run)}." + f" It has {listed(runs, 12)}." * bool(runs))
    first = list(unit.tree_run).index(run)
    others = sorted(set(unit.tree_of[0].tolist()) - {first}) if unit.changes_shape[0] else []
    return unit.take_trees(np.array([first, *others]))
