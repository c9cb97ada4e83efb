"""What if: what if this one unit, or the treatment of one of its parts, were different?"""

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.scenario.current import current_study, describe
from compcate.dashboard.views.units.listing import pick_unit
from compcate.dashboard.views.what_if.answer import headline, trees
from compcate.dashboard.views.what_if.bench import Bench, open_bench
from compcate.dashboard.views.what_if.check import unitary_fits
from compcate.dashboard.views.what_if.editor import editor, history
from compcate.dashboard.views.what_if.questions import checking, questions

st.title("What if this unit were different?", anchor=False)


@st.fragment
def workbench(bench: Bench) -> None:
    """A fragment, so that an edit redraws only this."""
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
    bench = open_bench(current, unit_id)
    bench.rivals = unitary_fits(current) if checking() else None
    workbench(bench)
