"""What if: what if this one unit, or the treatment of one of its parts, were different?"""

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.scenario.current import Current, current_study, describe, say_if_no_estimates
from compcate.dashboard.views.traces.retiming import unit_retiming
from compcate.dashboard.views.units.listing import pick_unit
from compcate.dashboard.views.what_if.answer import headline, trees
from compcate.dashboard.views.what_if.bench import Rivals, open_bench
from compcate.dashboard.views.what_if.check import unitary_fits
from compcate.dashboard.views.what_if.editor import editor, history
from compcate.dashboard.views.what_if.questions import checking, questions

st.title("What if this unit were different?", anchor=False)


@st.fragment
def workbench(current: Current, unit_id: str, rivals: Rivals) -> None:
    """A fragment, so that an edit redraws only this."""
    bench = open_bench(current, unit_id, rivals)
    headline(bench)
    left, right = st.columns([13, 7], gap="medium")
    with left:
        trees(bench)
    with right:
        editor(bench)
        history(bench)
    background.show_so_far()
    questions(bench)


with current_study() as current:
    picker, about = st.columns([1, 3], gap="medium", vertical_alignment="bottom")
    with picker:
        unit_id = pick_unit(current)
    with about:
        describe(current)
        say_if_no_estimates(current)
    workbench(current, unit_id, unitary_fits(current) if checking() else None)
    unit_retiming(current, unit_id)
