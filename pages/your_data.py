"""Your data: the same answers for my own units, plans or diagram, and can I trust them?"""

import streamlit as st

from compcate.dashboard.views.your_data.diagram import diagram_and_samples
from compcate.dashboard.views.your_data.one_query import one_query
from compcate.dashboard.views.your_data.saved_model import saved_model
from compcate.dashboard.views.your_data.sources import many_plans, units_table

KINDS = {
    "Units table": units_table,
    "Many plans": many_plans,
    "One query": one_query,
    "Diagram and samples": diagram_and_samples,
    "Saved model": saved_model,
}

st.title("What does treatment do in your data?", anchor=False)

kind = st.segmented_control(
    "What do you have?",
    KINDS,
    default="Units table",
    required=True,
    help="Many plans and One query are for PostgreSQL. Your files stay in this server's memory, for you alone, until "
    "you close or reload the tab.",
    key="have",
    bind="query-params",
    persist_state="session",
)
KINDS[kind]()
