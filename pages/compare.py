"""Compare: which estimator is right here, and how does that change with bias, depth and sample size?"""

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.compare.average import average_section
from compcate.dashboard.views.compare.scores import choose_models, effect_plots, fit_models, score_table, verdict
from compcate.dashboard.views.compare.sweep import sweep_view
from compcate.dashboard.views.scenario import sidebar
from compcate.dashboard.views.scenario.current import current_study, describe

st.title("Which estimator is right here?", anchor=False)

models = choose_models(sidebar.scenario().system)
if not models:
    st.info("Choose at least one model.")
    background.end_page()

scenario_tab, sweeps_tab = st.tabs(["This scenario", "Sweeps"], key="view", on_change="rerun", bind="query-params")

if sweeps_tab.open:
    with sweeps_tab:
        sweep_view(sidebar.scenario(), models)
else:
    with scenario_tab, current_study() as current:
        describe(current)
        results = fit_models(current, models)
        verdict(current, results)
        score_table(current, results)
        st.caption("EM4CI gives no per-unit effects. It joins the comparison further down, on the average effect.")

        if current.has_truth:
            st.header("How close is each unit's predicted effect to its true one?", anchor=False)
            st.caption("A point is a test unit. On the dashed line a model is exactly right; a cross is off the scale.")
        else:
            st.header("What effects does each model predict?", anchor=False)
        effect_plots(current, results)
        average_section(current, results)
