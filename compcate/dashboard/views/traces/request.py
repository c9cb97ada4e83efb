"""One measured request, as a tree and in time, coloured by what each span contributed."""

import pandas as pd
import streamlit as st

from compcate.analysis.changes import Changes
from compcate.analysis.changes.requests import request_table, span_table
from compcate.analysis.wording import number
from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.legend import effect_legend
from compcate.dashboard.widgets.listing import Column, amounts, listing
from compcate.dashboard.widgets.network import network
from compcate.domains.base import Domain
from compcate.plots.changes import MOST_SPANS, timeline_figure
from compcate.plots.trees.network import tree_network
from compcate.units import Units

PATH = "The critical path is the chain of work that a request waited for. Times on it add up to the request's."
_USUAL = "What is usual is the mean of the same spans in the control's requests to this endpoint."
_COLOURS = {"excess": "Time beyond the usual", "on_path": "Time on the critical path"}
_MOST_DRAWN = 3000  # spans
_WIDTH, _HEIGHT = 1000, 520


def request_view(units: Units, domain: Domain, found: Changes | None, key: str) -> None:
    """`found` says which service's delays come first in the list. With one arm there is none."""
    suspect = str(found.groups["change"].abs().idxmax()) if found and len(found.groups) else ""
    spans = kept_with(units, "spans", lambda: span_table(units))
    requests = kept_with(units, ("requests", suspect), lambda: _ranked(request_table(units, spans, suspect), suspect))
    picked = visit.view().text(f"{key}-request")
    tree = requests.index[(requests["unit_id"] == picked).argmax()]
    request, own = requests.loc[tree], spans[units.tree == tree].astype({"component": "str"})
    top = own.loc[own["excess"].abs().idxmax()]
    st.markdown(
        f"Request {plain(request['unit_id'])} took **{number(request['time'])} ms**, "
        f"{number(abs(request['excess']))} ms {'less' if request['excess'] < 0 else 'more'} than is usual for its "
        "spans. Furthest from the usual is "
        f"**{plain(top['component'])}**: {number(top['excess'], signed=True)} ms."
    )
    colour = controls.segments(f"{key}-colour", "Colour", _COLOURS, help=f"{PATH} {_USUAL}")
    captions = [f"{number(value, signed=colour == 'excess')} ms" for value in own[colour]]
    nodes, limit = own.assign(value=own[colour], caption=captions), float(own[colour].abs().max())
    if len(nodes) <= _MOST_DRAWN:
        net = tree_network(nodes, limit, _WIDTH, _HEIGHT)
        network(net, "request-tree", height=int(net.height.removesuffix("px")))
    effect_legend(limit, domain)
    about = f"Spans that nothing waited for are left out. Of a large request, the {MOST_SPANS} longest are shown."
    chart(timeline_figure(nodes, limit), "request-timeline", title="When did each span run?", help=about)
    download(own, "request-spans", facts={"request": request["unit_id"]})

    st.subheader("Which requests were held up most?", anchor=False)
    st.caption("Click a row to see that request above.")
    columns = {
        "unit_id": Column("Request"),
        "endpoint": Column("Endpoint"),
        "arm": Column("Arm", style=lambda arm: domain.arms[int(arm)]),
        "time": amounts("Time (ms)"),
        "excess": amounts("Beyond the usual", _USUAL, signed=True),
        **({"in_group": amounts(f"In {suspect}", signed=True)} if suspect else {}),
    }
    listing(
        requests.set_index("unit_id", drop=False).rename_axis(None),
        f"{key}-requests",
        columns,
        picked=request["unit_id"],
        on_pick=lambda unit_id: visit.change({f"{key}-request": unit_id}),
    )


def _ranked(requests: pd.DataFrame, suspect: str) -> pd.DataFrame:
    return requests.sort_values("in_group" if suspect else "time", ascending=False, kind="stable")
