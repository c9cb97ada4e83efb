"""EM4CI: what is P(Y | do(X)) in this diagram, and does k_hyp matter?"""

import streamlit as st

from compcate.dashboard.views.em4ci import controls as em4ci_controls
from compcate.dashboard.views.em4ci.answer import answer_section, request_results, sweep_section, verdict
from compcate.dashboard.views.em4ci.bounds import bounds_section, can_be_bounded, choose_contrast

st.title("What would Y be if we set X, when a cause is hidden?", anchor=False)
st.caption(
    "EM4CI learns the whole model from observed samples, hidden causes included, and then intervenes on it. "
    "The samples here are simulated, so the true answer is known."
)

choices = em4ci_controls.choose()
if verdict(choices.diagram, choices.case.query):
    results = request_results(choices.case, choices.ks, choices.settings)
    answer_section(results, choices.k)
    sweep_section(results, choices.k)
elif can_be_bounded(query := choices.case.query):
    st.header("What can still be known?", anchor=False)
    states = tuple(map(str, range(choices.case.d)))
    bounds_section(choices.case, choose_contrast(query, states, states, "bounds"), choices.ks)
