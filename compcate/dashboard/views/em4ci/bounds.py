"""What can be known where there is no single answer: the bounds, for simulated or uploaded samples."""

from collections.abc import Sequence

import streamlit as st

from compcate.analysis.bounds import Bounds
from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.em4ci.answer import rejected_section
from compcate.dashboard.views.em4ci.tasks import Bounded, Contrast, Simulated, Uploaded, bounds_task, restarts_task
from compcate.dashboard.widgets import charts, controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.diagrams import Query
from compcate.diagrams.diagram import Names
from compcate.em4ci.bounds import MEANINGS
from compcate.plots.bounds import ranges_figure, restarts_figure

_KS = (1, 2, 4, 8, 16)


def can_be_bounded(query: Query) -> bool:
    """If not, the page says so."""
    if not (fits := len(query.do) == len(query.outcome) == 1 and not query.given):
        st.info("To see the range that the samples leave open, set one variable, with one outcome and nothing given.")
    return fits


def choose_contrast(query: Query, arms: Names, events: Names, key: str) -> Contrast:
    """A box for each choice that two states do not make by themselves."""
    (x,), (y,) = query.do, query.outcome
    treated, control, event = arms[min(1, len(arms) - 1)], arms[0], events[-1]
    if len(arms) > 2 or len(events) > 2:
        with st.container(horizontal=True):
            treated = controls.select(f"{key}-treated", f"Treated: {plain(x)} is", arms, treated)
            control = controls.select(f"{key}-control", "Untreated: it is", [arm for arm in arms if arm != treated])
            event = controls.select(f"{key}-event", f"The outcome: {plain(y)} is", events, event)
    return Contrast(treated, control, event)


def bounds_section(
    case: Simulated | Uploaded, contrast: Contrast, ks: Sequence[int] = _KS, *, is_identifiable: bool = False
) -> None:
    task = bounds_task(case, contrast)
    bounded = background.request(task, 0.5).value
    if bounded is None:
        background.placeholder(task)
        return
    found = bounded.bounds
    truth = "" if bounded.truth is None else f" The truth is **{bounded.truth:+.3f}**."
    if is_identifiable:  # the answer above has said the rest
        st.markdown(plain(found.basis))
    else:
        st.markdown(f"**{plain(found.sentence)}**{truth} {plain(found.basis)}")
        rejected_section(found.rejected)
    if not (is_identifiable or contrast.monotone or contrast.trial):
        _restarts(bounded, tuple(k for k in ks if k in _KS))
    _ranges(found)


def _restarts(bounded: Bounded, ks: tuple[int, ...]) -> None:
    task = restarts_task(bounded, ks)
    restarts = background.request(task).value
    if restarts is None:
        background.placeholder(task, 380)
    elif len(restarts):
        figure = restarts_figure(bounded.bounds, restarts, ks, bounded.truth)
        title = "Where do EM's restarts land, as k_hyp grows?"
        charts.chart(figure, "bounds-restarts", title=title, help=GLOSSARY["k_hyp"], data=restarts)
        st.caption(
            "Each green mark is a whole model that fits the samples as well as any, yet they disagree. More samples "
            "would not choose among them."
        )


def _ranges(found: Bounds) -> None:
    meanings = "\n".join(f"- **{name.capitalize()}**: {MEANINGS[name]}." for name in found.table["quantity"])
    charts.chart(ranges_figure(found), "bounds", title="Whom does the treatment help or harm?", help=meanings)
    st.caption(plain(" ".join(found.legend)))
    with st.expander("The bounds as a table, and what each means"):
        st.dataframe(found.table.round(4).rename(columns=lambda name: name.replace("_", " ")), hide_index=True)
        st.markdown(meanings)
    charts.download(found.table, "bounds", facts={"question": found.subject, "basis": found.basis})
