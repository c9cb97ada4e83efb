"""Distributed traces: which service did a release slow down, and for which requests?"""

from dataclasses import replace

import numpy as np
import streamlit as st

from compcate.analysis.wording import Terms
from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.own import OWN_TRACES, Own, facts_of
from compcate.dashboard.views.scenario.traces import brought, traces_task
from compcate.dashboard.views.traces.changes import changes_task, changes_view
from compcate.dashboard.views.traces.request import request_view
from compcate.dashboard.views.traces.retiming import retiming_view
from compcate.dashboard.views.your_data.files import offer, uploaded
from compcate.dashboard.views.your_data.training import training_view
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.charts import download
from compcate.domains.microservices.export import sample_exports
from compcate.domains.own import TRACES
from compcate.traces import Traces
from compcate.traces.formats import MAX_SPANS

_CHANGED, _REQUEST, _FASTER, _MODEL = _TABS = ("What changed", "One request", "What if it were faster?", "A model")
_HELP = f"OTLP JSON, Jaeger's JSON or Zipkin v2, which may be gzipped. Up to {MAX_SPANS:,} spans in all."


def traces() -> None:
    with st.sidebar:
        _ask()
    exports = brought()
    is_sample, key = not exports.files, OWN_TRACES if exports.files else "own-sample-traces"
    background.depends_on("trace-files", exports)
    if is_sample:
        st.caption(
            "**This is a sample:** a simulated web shop before a release, and after it during a sale. "
            "Bring your traces in the sidebar."
        )
    parsed, read = background.result(traces_task(exports))
    data, units = Own(key, parsed, TRACES), parsed.units
    downloads.made_from(facts_of(parsed) | {"treated": exports.by}, parsed.name)
    _what_was_read(read)
    compared = bool((units.arm > 0).any())
    if not compared:
        st.info("To see what changed, add the other export in the sidebar, or name the attribute of a canary.")
    arms = ("the rest", "the canary") if exports.by else ("before", "after")
    task = changes_task(units, TRACES.composition, (0, 1), Terms(TRACES.outcome, TRACES.outcome_unit, arms))
    shown, tab = controls.tabs(f"{key}-view", _TABS if compared else (_REQUEST, _FASTER))
    with tab:
        if shown == _CHANGED:
            changes_view(background.result(task))
        elif shown == _MODEL:
            training_view(data, is_sample=is_sample)
        else:
            status = background.request(task, 0.5) if compared else None
            found = status.value if status else None
            if status and status.pending:
                background.placeholder(task)
            elif shown == _REQUEST:
                request_view(units, replace(data.domain, arms=arms), found, key)
            else:
                st.caption("This plays the treated requests again." if compared else "This plays the requests again.")
                later = np.flatnonzero(units.tree_arm != 0)
                played = kept_with(parsed, "treated", lambda: units.take_trees(later)) if compared else units
                retiming_view(played, key, found.groups.index[0] if found else "")


def _ask() -> None:
    for arm, when in (("control", "before"), ("treated", "after")):
        uploaded(f"Traces from {when} the change", f"traces-{arm}", help=_HELP, domain=OWN_TRACES)
    if controls.text(
        "traces-by",
        "Or a canary's attribute",
        placeholder="service.version=2.0",
        help="The spans with this value are treated, and all others are not, whichever file they are in.",
    ).strip():
        controls.text("traces-service", "Only in this service", placeholder="Any in which it varies")
    controls.text(
        "traces-covariates",
        "Attributes to adjust for",
        placeholder="items, customer.plan",
        help="Span attributes that describe a request before it runs, with commas between. Endpoints are always "
        "adjusted for.",
    )
    with st.container(gap=None):
        for when, file in zip(("before", "after"), sample_exports(), strict=True):
            offer(file, f"Sample traces, {when}")


def _what_was_read(read: Traces) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(" ".join(read.notes)))
        download(read.frame, "traces-as-units", "As a units table", units_table=True)
        if len(read.skipped):
            download(read.skipped, "skipped-traces", "The skipped traces")
