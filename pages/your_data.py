"""Your data: the same answers for my own units, plans or diagram, and can I trust them?"""

import streamlit as st

from compcate.dashboard.runtime import visit
from compcate.dashboard.views.your_data.diagram import diagram_and_samples
from compcate.dashboard.views.your_data.one_query import one_query
from compcate.dashboard.views.your_data.saved_model import saved_model
from compcate.dashboard.views.your_data.sources import many_plans, units_table
from compcate.dashboard.views.your_data.traces import traces
from compcate.dashboard.widgets import controls

KINDS = {
    "Units table": units_table,
    "Many plans": many_plans,
    "One query": one_query,
    "Traces": traces,
    "Diagram and samples": diagram_and_samples,
    "Saved model": saved_model,
}

st.title("What does treatment do in your data?", anchor=False)

kind = controls.segments(
    "have",
    "What do you have?",
    KINDS.keys(),
    help="Many plans and One query are for PostgreSQL. Your files stay in this server's memory, for this browser "
    "alone, until a quarter of an hour after you close its last tab.",
)
visit.enter(kind)
KINDS[kind]()
