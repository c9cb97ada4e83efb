"""Measured requests played again, with one service or span faster or slower."""

import numpy as np
import streamlit as st

from compcate.analysis.changes.runs import is_traced
from compcate.analysis.retiming import Retimed, retime
from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.scenario.reading import QUICK_ROWS
from compcate.dashboard.views.traces.request import PATH
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.listing import Column, amounts, listing
from compcate.plots.changes import retimed_figure
from compcate.units import Units

_FASTER, _SLOWER = "Faster", "Slower"
_COLUMNS = {
    "statistic": Column("Statistic"),
    "before": amounts("As measured (ms)"),
    "after": amounts("Played again (ms)"),
    "change": amounts("Change", signed=True),
}


def _play(units: Units, name: str, faster: bool, amount: float, report: Report) -> Retimed:
    return retime(units, speed_up={name: amount}) if faster else retime(units, delay={name: amount})


def retiming_view(units: Units, key: str, first: str = "") -> None:
    """`first` is the service to offer."""
    present = np.unique(units.component)
    names = [*sorted({units.groups[code] for code in present} - {""}), *(units.classes[code] for code in present)]
    what, way, size = st.columns([2, 1, 1], gap="medium", vertical_alignment="bottom")
    with what:
        name = controls.select(
            f"{key}-span", "Service or span", names, first if first in names else names[0], help=PATH
        )
    with way:
        faster = controls.segments(f"{key}-way", "Make it", (_FASTER, _SLOWER)) == _FASTER
    with size:
        amount = (
            controls.slider(f"{key}-percent", "By this share of its own time (%)", 0, 100, 50)
            if faster
            else controls.number(f"{key}-delay", "By this much in each call (ms)", 0.0, 1e6, 20.0)
        )
    task = Task("Playing the requests", _play, (units, name, faster, amount), quick=len(units.tree) < QUICK_ROWS)
    played = background.request(task, 0.5).value
    if not played:
        background.placeholder(task, height=260)
        return
    st.markdown(plain(played.headline))
    if len(played.requests) == 1:
        chart(retimed_figure(played), "retimed", title="When would each span run?")
    else:
        listing(played.overall.reset_index(), f"{key}-retimed", _COLUMNS)
    st.caption("Queues, time-outs and retries stay as they were measured.")
    download(
        played.requests, "retimed-requests", facts={"what-if": f"{name}: {amount:g}{'% off' if faster else ' ms more'}"}
    )


def unit_retiming(current: Current, unit_id: str) -> None:
    """Where a domain's units are traces: the unit's first measured run."""
    runs = current.study.truth.sample.runs
    if is_traced(runs) and not current.outdated:
        st.header("What if one of its spans were faster or slower?", anchor=False)
        st.caption("This plays one measured run of the request again, and needs no model.")
        run = kept_with(runs, ("run", unit_id), lambda: runs.select([unit_id]).take_trees(np.zeros(1, np.int64)))
        retiming_view(run, current.setting("retime"), run.groups[run.component[np.argmax(run.outcome)]])
