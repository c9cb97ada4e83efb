"""Hidden confounding: what survives when the confounder is not recorded?"""

import streamlit as st

from compcate.dashboard.views.confounding import sections as view
from compcate.dashboard.views.confounding.controls import choose_world, four_worlds, world_buttons
from compcate.experiments.hidden_confounding import METHODS

st.title("What survives when the confounder is not recorded?", anchor=False)
st.markdown(
    "A simulated shop has three parts: visitors become baskets, and baskets become sales. An advert brings visitors. "
    "Skilled managers advertise more and also sell more per basket, but nobody records skill."
)

world = choose_world()
world_buttons(world)
estimates = view.request_estimates(world)

view.diagrams(world)
view.average_section(world, estimates)
view.unit_section(world, estimates)
view.k_hyp_section(world, estimates.get("em4ci"))
view.overview(four_worlds(world), ready=len(estimates) == len(METHODS))
