"""A visitor's what-if between runs of the page: in the session for each unit, and in the URL for the present one."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from compcate.analysis.whatif import Edit, WhatIf
from compcate.analysis.wording import Terms
from compcate.dashboard import fits
from compcate.dashboard.current import Current
from compcate.dashboard.tasks import Status
from compcate.errors import InputError
from compcate.experiments.whatif import what_if_in
from compcate.units import Units

if TYPE_CHECKING:
    from compcate.dashboard.fits import Fit

_REMEMBERED_UNITS = 50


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
    linked: list[str] = field(default_factory=list)  # the edits that were last put in the URL
    rivals: "dict[str, Status[Fit]] | None" = None  # unitary models, once they have been asked for
    simulated: tuple[WhatIf, pd.DataFrame] | None = None

    @property
    def terms(self) -> Terms:
        domain = self.current.domain
        return Terms(domain.outcome, domain.outcome_unit, domain.arms)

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

    def choose(self, node: str) -> None:
        self.node, self.refusal = node, ""

    def remember(self) -> None:
        """Keep the edits for a return to this unit, and in the URL unless they describe a visitor's own data."""
        edits = [str(edit) for edit in self.what_if.edits]
        remembered = st.session_state.setdefault("whatif-edits", {})
        remembered.pop(self.identity, None)
        if edits:
            remembered[self.identity] = edits
        if len(remembered) > _REMEMBERED_UNITS:
            del remembered[next(iter(remembered))]
        public = fits.is_public(self.current.scenario)
        self.linked = edits if public else []
        for name, values in (("edit", self.linked), ("node", [self.node] if public else [])):
            if st.query_params.get_all(name) != values:
                st.query_params.update({name: values}) if values else st.query_params.pop(name)


def open_bench(current: Current, unit_id: str) -> Bench:
    """The unit's what-if under the present fit: with a link's edits if it brings new ones, or else with its own."""
    unit = current.study.truth.sample.runs.select([unit_id])
    identity, last = _identity(current, unit), st.session_state.get("whatif-bench")
    linked = st.query_params.get_all("edit") if fits.is_public(current.scenario) else []
    arrived = bool(linked) and linked != (last.linked if last else [])
    if last and last.identity == identity and last.current.fit is current.fit and not arrived:
        last.current = current
        return last

    what_if = what_if_in(current.domain, current.fit.estimator, unit)
    bench = Bench(current, identity, what_if, _opening_node(what_if))
    for edit in linked if arrived else st.session_state.get("whatif-edits", {}).get(identity, []):
        bench.edit(edit)
        if bench.refusal:
            bench.refusal += " That edit and any after it were left out."
            break
    node = st.query_params.get("node") if not last or arrived else last.node if last.identity == identity else None
    if node in dict(bench.what_if.arms.components):
        bench.node = node
    if last and last.identity == identity and not arrived:
        bench.refusal = bench.refusal or last.refusal
    st.session_state["whatif-bench"] = bench
    return bench


def _identity(current: Current, unit: Units) -> Hashable:
    """Another seed or domain gives another unit under the same id."""
    covariates = pd.util.hash_pandas_object(unit.covariates.assign(node_id=unit.node_id), index=False).sum()
    return current.domain.label, unit.ids[0], unit.parent.tobytes(), unit.component.tobytes(), int(covariates)


def _opening_node(what_if: WhatIf) -> str:
    """The node furthest from the root, from which a change has the longest way to travel."""
    return next(reversed(what_if.arms.shared or what_if.arms.control.nodes))
