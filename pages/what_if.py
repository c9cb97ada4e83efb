"""What if: what if this one unit, or the treatment of one of its parts, were different?"""

import streamlit as st

from compcate.dashboard import background
from compcate.dashboard.current import current_study, describe
from compcate.dashboard.unit_list import pick_unit
from compcate.dashboard.whatif_check import unitary_fits
from compcate.dashboard.whatif_editor import editor, history
from compcate.dashboard.whatif_questions import checking, questions
from compcate.dashboard.whatif_state import Bench, open_bench
from compcate.dashboard.whatif_view import headline, trees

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
