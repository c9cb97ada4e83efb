"""Units: what does treatment do to this unit, and in which components?"""

import streamlit as st

from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import current_study, describe, say_if_no_estimates
from compcate.dashboard.views.scenario.sidebar import choose_scenario
from compcate.dashboard.views.traces.changes import study_changes
from compcate.dashboard.views.units.best_arm import all_choices, best_arm_charts, best_arm_sentence, request_choices
from compcate.dashboard.views.units.listing import pick_unit, unit_list
from compcate.dashboard.views.units.overlap import overlap_view
from compcate.dashboard.views.units.unit import interval, sentence, unit_note, unit_view
from compcate.dashboard.widgets import learned
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount

chosen = choose_scenario()
many_arms = len(chosen.scenario.system.arms) > 2
st.title("Which arm should this unit have?" if many_arms else "What does treatment do to this unit?", anchor=False)

with current_study(chosen) as current:
    opening, choices = st.container(), None
    if many_arms:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            unit_id = pick_unit(current, width=240)
            choices = request_choices(current)
        with st.container():
            if choices:
                with opening:
                    best_arm_sentence(current, choices, unit_id)
                best_arm_charts(current, choices, unit_id)
        st.header("What does one arm do against another?", anchor=False)
        opening = st.container()
        predicted, bounds, true = st.columns(3, gap="medium")
    else:
        picker, predicted, bounds, true = st.columns(4, gap="medium")
        with picker:
            unit_id = pick_unit(current)
    with opening:
        if not say_if_no_estimates(current):
            sentence(current, unit_id)
    answer = current.fit.predictions.loc[unit_id]
    predicted.metric("Predicted effect", plain(amount(answer["effect"], current.domain)), help=GLOSSARY["effect"])
    bounds.metric("90% interval", interval(answer, current), help=GLOSSARY["interval"])
    if current.has_truth:
        true.metric("True effect", plain(amount(answer["truth"], current.domain)), help=GLOSSARY["true effect"])
    unit_note(current, unit_id)

    unit_view(current, unit_id, on_screen=not many_arms)
    learned.description(current.fit.description)
    learned.set_aside(current.fit.set_aside)
    describe(current)
    background.show_so_far()

    st.header("Which units does it affect most?", anchor=False)
    st.caption("Click a heading to sort, and a row to see that unit above.")
    unit_list(current, unit_id)
    if choices:
        all_choices(current, choices, unit_id)
    study_changes(current)

    st.header("Do the arms hold similar cases?", anchor=False)
    if current.domain.truth != "unknown":
        st.caption("Raise the bias strength in the sidebar, and watch the arms of the training data move apart.")
    task = fits.overlap_task(current.scenario)
    if current.outdated:
        st.skeleton(height=420)
    elif overlap := background.request(task).value:
        overlap_view(overlap, current.arms)
    else:
        background.placeholder(task, height=420)
