"""What biased treatment does to overlap."""

import streamlit as st

from compcate.analysis.overlap import LEAST_PROPENSITY, Overlap
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.widgets.charts import chart
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.plots.trust.overlap import class_overlap_figure, unit_overlap_figure


def overlap_view(overlap: Overlap, arms: tuple[str, ...]) -> None:
    rule = f"A case has no overlap where one arm's estimated chance is under {LEAST_PROPENSITY:.0%}."
    by_unit, by_class = kept_with(
        overlap, arms, lambda: (unit_overlap_figure(overlap, arms), class_overlap_figure(overlap, arms))
    )
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("For whole units?", anchor=False, help=f"{GLOSSARY['overlap']} {rule}")
        st.markdown(f"**{overlap.unsupported_units:.0%}** of units lack the overlap that a unitary model needs.")
        chart(by_unit, "unit-overlap", data=overlap.units)
    with right:
        st.subheader("For each class?", anchor=False, help=f"{GLOSSARY['class']} {rule}")
        st.markdown(f"**{overlap.unsupported_components:.0%}** of components lack what a compositional model needs.")
        chart(by_class, "class-overlap", data=overlap.classes)
