"""A visitor's what-if between runs of the page: in the session for each unit, and in the URL for the present one."""

from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from compcate.analysis.whatif import Edit, WhatIf, attribute
from compcate.analysis.wording import Terms
from compcate.dashboard.runtime import fits
from compcate.dashboard.runtime.tasks import Status
from compcate.dashboard.views.scenario.current import Current
from compcate.errors import InputError
from compcate.experiments.whatif import what_if_in
from compcate.units import Units

if TYPE_CHECKING:
    from compcate.dashboard.runtime.fits import Fit

_QUICKLY_ATTRIBUTED = 30  # nodes
_REMEMBERED_UNITS = 50
Result = TypeVar("Result")


@dataclass(eq=False)
class Bench:
    """What the page's controls act on."""

    current: Current
    identity: Hashable  # of the unit, whatever model is fitted
    what_if: WhatIf
    node: str = ""  # the one that is chosen
    covariate: str | None = None  # the one that the editor shows
    arm: int | None = None  # the tree that the editor changes; None for both
    refusal: str = ""  # why the last edit was not made
    rivals: "dict[str, Status[Fit]] | None" = None  # unitary models, once they have been asked for
    results: dict[Hashable, Any] = field(default_factory=dict)  # of questions about the present what-if

    @property
    def terms(self) -> Terms:
        domain = self.current.domain
        return Terms(domain.outcome, domain.outcome_unit, domain.arms)

    def kept(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Worked out once for the present what-if, so that a click on a node does not ask again."""
        if key not in self.results:
            self.results[key] = work()
        return self.results[key]

    def edit(self, edit: Edit | str) -> None:
        try:
            self.show(self.what_if.edit(edit))
        except InputError as error:
            self.refusal = str(error)

    def show(self, what_if: WhatIf) -> None:
        """Go to this what-if. The choice moves to a node that it adds, or up from one that it removes."""
        was, now = self.what_if.arms, what_if.arms
        old, names = dict(was.components), dict(now.components)
        parents = was.treated.parents | was.control.parents
        node = next((name for name in names if name not in old), self.node)
        for _ in parents:
            node = node if node in names else parents.get(node, "")
        self.what_if, self.node, self.refusal = what_if, node if node in names else now.control.root, ""
        self.results.clear()
        remembered = _remembered()
        remembered.pop(self.identity, None)
        if what_if.edits:
            remembered[self.identity] = what_if.edits
        if len(remembered) > _REMEMBERED_UNITS:
            del remembered[next(iter(remembered))]

    def choose(self, node: str) -> None:
        self.node, self.refusal = node, ""

    def link(self) -> None:
        """Put the edits in the URL, unless they describe a visitor's own data."""
        public = fits.is_public(self.current.scenario)
        edits = [str(edit) for edit in self.what_if.edits] if public else []
        if edits not in list(_written())[-1:]:
            _written().append(edits)
        for name, values in (("edit", edits), ("node", [self.node] if public else [])):
            if st.query_params.get_all(name) != values:
                st.query_params.update({name: values}) if values else st.query_params.pop(name)


def _remembered() -> dict[Hashable, tuple[Edit, ...]]:
    return st.session_state.setdefault("whatif-edits", {})


def _written() -> deque[list[str]]:
    return st.session_state.setdefault("whatif-links", deque(maxlen=3))


def _link_arrived() -> bool:
    """A browser can send the URL of a moment ago, so one that this page wrote counts only after Back or Forward."""
    context, edits = get_script_run_ctx(), st.query_params.get_all("edit")
    if context and context.is_history_navigation and "node" in st.query_params:
        return True
    return bool(edits) and edits not in _written()


def open_bench(current: Current, unit_id: str) -> Bench:
    """The unit's what-if under the present fit: with the edits of a link that has just arrived, or else its own."""
    unit = current.study.truth.sample.runs.select([unit_id])
    identity, last = _identity(current, unit), st.session_state.get("whatif-bench")
    arrived = fits.is_public(current.scenario) and _link_arrived()
    resumed = last if last and last.identity == identity and not arrived else None
    if resumed and resumed.current.fit is current.fit:
        resumed.current = current
        return resumed

    what_if = what_if_in(current.domain, current.fit.estimator, unit)
    edits = st.query_params.get_all("edit") if arrived else _remembered().get(identity, ())
    bench = st.session_state["whatif-bench"] = Bench(current, identity, what_if, _opening_node(what_if))
    bench.show(what_if)
    for edit in edits:
        bench.edit(edit)
        if bench.refusal:
            bench.refusal += " That edit and any after it were left out."
            break
    node = resumed.node if resumed else st.query_params.get("node") if arrived or not last else None
    if node in dict(bench.what_if.arms.components):
        bench.node = node
    if resumed:
        bench.covariate, bench.refusal = resumed.covariate, bench.refusal or resumed.refusal
    return bench


def _identity(current: Current, unit: Units) -> Hashable:
    """Another seed or domain gives another unit under the same id."""
    covariates = pd.util.hash_pandas_object(unit.covariates.assign(node_id=unit.node_id), index=False).sum()
    return current.domain.label, unit.ids[0], unit.parent.tobytes(), unit.component.tobytes(), int(covariates)


def _opening_node(what_if: WhatIf) -> str:
    """The leaf that contributes most: a change there has far to travel, and is likely to reach the root."""
    nodes, fed = list(what_if.arms.shared or what_if.arms.control.nodes), set(what_if.arms.control.parents.values())
    sizes: dict[str, float] = {}
    if len(nodes) <= _QUICKLY_ATTRIBUTED:
        with suppress(InputError):  # a unit without an effect has no contributions
            sizes = attribute(what_if).nodes.set_index("node_id")["contribution"].abs().to_dict()
    return max(reversed(nodes), key=lambda node: (node not in fed, sizes.get(node, 0)))
