"""The what-if that the view describes, and the gestures that lead to another."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from compcate.analysis.whatif import Attribution, Edit, WhatIf, attribute
from compcate.analysis.whatif.editing import is_whole
from compcate.analysis.wording import Terms
from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.fits import Fit
from compcate.dashboard.runtime.tasks import Status
from compcate.dashboard.runtime.view import View
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.units.parts import parts_of
from compcate.errors import InputError

TREES = {"both": None, "control": 0, "treated": 1}

Result = TypeVar("Result")
Rivals = dict[str, Status[Fit]] | None  # unitary models, once they have been asked for


@dataclass
class _Memory:
    """Spares a run the work of the last."""

    subject: tuple[Fit, str] | None = None  # and the unit's id
    what_if: WhatIf | None = None
    results: dict[Hashable, Any] = field(default_factory=dict)  # of questions about that what-if
    refusal: tuple[View | None, str] = (None, "")  # why an edit was not made, for as long as the view stands


@dataclass(frozen=True, eq=False)
class Bench:
    """What the page's controls show and act on."""

    current: Current
    unit_id: str
    what_if: WhatIf
    refusal: str
    rivals: Rivals
    results: dict[Hashable, Any]

    @property
    def terms(self) -> Terms:
        domain = self.current.domain
        return Terms(domain.outcome, domain.outcome_unit, self.current.arms)

    @property
    def facts(self) -> dict[str, str]:
        """What downloads say of it."""
        return {"unit": self.unit_id, "edits": ", ".join(map(str, self.what_if.edits)) or "none"}

    @cached_property
    def node(self) -> str:
        """The one that was chosen, or else the unit's top contributor."""
        arms, top = self.what_if.arms, parts_of(self.current, self.unit_id).top["node_id"]
        names = dict(arms.components)
        return visit.choice(self.current.setting("node"), names, top if top in names else arms.control.root)

    @property
    def has_two_trees(self) -> bool:
        """Whether the node is in both arms' trees, and those differ."""
        arms = self.what_if.arms
        return all(self.node in arms[arm].nodes for arm in (0, 1)) and arms.control != arms.treated

    @cached_property
    def arm(self) -> int | None:
        """The tree that the editor changes; None for both."""
        holders = [arm for arm in (0, 1) if self.node in self.what_if.arms[arm].nodes]
        if len(holders) == 1:
            return holders[0]
        return TREES[visit.choice("whatif-tree", TREES, "both")] if self.has_two_trees else None

    @cached_property
    def covariates(self) -> list[str]:
        """Those of the node that can be set: its own first, and those that never varied last."""
        what_if = self.what_if
        known = what_if.catalogue.get(what_if.arms[self.arm or 0].nodes[self.node].component, {})
        usual = self.current.domain.bias_covariate
        return sorted(
            (name for name in known if name not in what_if.rules.implied),
            key=lambda name: (known[name].low == known[name].high, is_whole(name), name != usual),
        )

    @cached_property
    def covariate(self) -> str | None:
        said = visit.view().text(self.current.setting("covariate"))
        return said if said in self.covariates else next(iter(self.covariates), None)

    @property
    def attribution(self) -> Attribution:
        unedited = None if self.what_if.edits else parts_of(self.current, self.unit_id).attribution
        return unedited or self.kept("attribution", lambda: attribute(self.what_if))

    def kept(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Worked out once for this what-if, so that a click on a node does not ask again."""
        if key not in self.results:
            self.results[key] = work()
        return self.results[key]

    def choose(self, node: str, covariate: str | None = None) -> None:
        self._change({"node": node, "arm": None} | ({"covariate": covariate} if covariate else {}))

    def edit(self, *edits: Edit) -> None:
        self.step(lambda what_if: what_if.edit(*edits))

    def step(self, move: Callable[[WhatIf], WhatIf]) -> None:
        """Go to another what-if. The choice moves to a node that it adds, or up from one that it removes."""
        now = open_bench(self.current, self.unit_id)  # two gestures can arrive together
        try:
            what_if = move(now.what_if)
        except InputError as error:
            _memory().refusal = (visit.view(), str(error))
            return
        was = now.what_if.arms
        old, names = dict(was.components), dict(what_if.arms.components)
        parents = was.treated.parents | was.control.parents
        node = next((name for name in names if name not in old), now.node)
        for _ in parents:
            node = node if node in names else parents.get(node, "")
        edits = [str(edit) for edit in what_if.edits]
        self._change({"edit": edits or None, "node": node if node in names else what_if.arms.control.root})

    def _change(self, values: dict[str, Any]) -> None:
        setting = self.current.setting
        visit.change({setting(name): value for name, value in values.items()}, given={setting("unit"): self.unit_id})


def _memory() -> _Memory:
    return visit.scratch("what-if", _Memory)


def open_bench(current: Current, unit_id: str, rivals: Rivals = None) -> Bench:
    """The unit's what-if with the view's edits, up to the first that cannot be made."""
    memory, edits = _memory(), visit.view().words(current.setting("edit"))
    what_if = memory.what_if
    if what_if is None or memory.subject != (current.fit, unit_id):
        what_if = current.what_if(current.study.truth.sample.runs.select([unit_id]))
    while tuple(map(str, what_if.edits)) != edits[: len(what_if.edits)]:
        what_if = what_if.undo()
    refusal = memory.refusal[1] if memory.refusal[0] is visit.view() else ""
    try:
        for edit in edits[len(what_if.edits) :]:
            what_if = what_if.edit(edit)
    except InputError as error:
        refusal = refusal or f"{error} That edit and any after it were left out."
    if what_if is not memory.what_if:
        memory.subject, memory.what_if, memory.results = (current.fit, unit_id), what_if, {}
    return Bench(current, unit_id, what_if, refusal, rivals, memory.results)
