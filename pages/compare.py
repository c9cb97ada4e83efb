"""Compare: which estimator is right here, and how does that change with bias, depth and sample size?"""

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.compare.average import average_section
from compcate.dashboard.views.compare.scores import choose_models, effect_plots, fit_models, score_table, verdict
from compcate.dashboard.views.compare.sweep import sweep_view
from compcate.dashboard.views.scenario.current import current_study, describe, say_if_no_estimates
from compcate.dashboard.views.scenario.sidebar import choose_scenario
from compcate.dashboard.widgets import controls

st.title("Which estimator is right here?", anchor=False)

chosen = choose_scenario()
models = choose_models(chosen.scenario.system)
if not models:
    st.info("Choose at least one model.")
    background.end_page()

name, tab = controls.tabs("view", ["This scenario", "Sweeps"])

if name == "Sweeps":
    with tab:
        sweep_view(chosen, models)
else:
    with tab, current_study(chosen, with_parts=False) as current:
        results = fit_models(current, models)
        with st.container():
            verdict(current, results)
            say_if_no_estimates(current)
        score_table(current, results)
        describe(current)
        if not current.has_many_arms:
            st.caption("EM4CI gives no per-unit effects. It joins the comparison further down, on the average effect.")

        if current.has_truth:
            st.header("How close is each unit's predicted effect to its true one?", anchor=False)
            st.caption("A point is a test unit. On the dashed line a model is exactly right; a cross is off the scale.")
        else:
            st.header("What effects does each model predict?", anchor=False)
        effect_plots(current, results)
        if not current.has_many_arms:
            average_section(current, results)
