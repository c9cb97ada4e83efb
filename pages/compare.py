"""Compare: which estimator is right here, and how does that change with bias, depth and sample size?"""

import streamlit as st

from compcate.dashboard import background
from compcate.dashboard.comparison_view import choose_models, effect_plots, fit_models, score_table, verdict
from compcate.dashboard.current import current_study, describe

st.title("Which estimator is right here?", anchor=False)

with current_study() as current:
    describe(current)
    models = choose_models(current)
    if not models:
        st.info("Choose at least one model.")
        background.end_page()

    results = fit_models(current, models)
    verdict(current, results)
    score_table(current, results)

    if current.has_truth:
        st.header("How close is each unit's predicted effect to its true one?", anchor=False)
        st.caption(
            "A point is a test unit. On the dashed line the model is exactly right; a cross lies beyond the axes."
        )
    else:
        st.header("What effects does each model predict?", anchor=False)
    effect_plots(current, results)
