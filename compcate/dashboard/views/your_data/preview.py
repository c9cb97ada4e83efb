"""What was read from a visitor's file: its trees, classes and covariates, before anything is trained."""

import numpy as np
import pandas as pd
import streamlit as st

from compcate.analysis.wording import covariate_name
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.reading import Parsed
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.network import network
from compcate.io.tables import Table
from compcate.plots.text import number
from compcate.plots.trees.network import tree_network
from compcate.units import NO_ARM, Units

_LISTED, _RUNS_DRAWN = 500, 3
MAX_DRAWN = 3000  # components of one tree


def first_rows(table: Table) -> None:
    st.caption(f"The first rows of {plain(table.name)}, which has {len(table.data):,}:")
    st.dataframe(table.data.head(12), hide_index=True, placeholder="")


def preview(parsed: Parsed) -> None:
    units, summary = parsed.units, parsed.summary
    facts = {
        "Units": (len(units), GLOSSARY["unit"]),
        "Control runs": (summary.runs[0], "Runs that were measured without treatment."),
        "Treated runs": (sum(summary.runs[1:]), "Runs that were measured with every part treated."),
        **(
            {"Partly treated runs": (summary.mixed_runs, "Runs with some parts treated.")} if summary.mixed_runs else {}
        ),
        "Components": (len(units.tree), GLOSSARY["component"]),
        "Deepest tree": (int(units.depth.max()), "Its number of levels."),
    }
    for column, (label, (count, tip)) in zip(st.columns(len(facts)), facts.items(), strict=True):
        column.metric(label, f"{count:,}", help=tip)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Are the trees as you meant them?", anchor=False)
        _trees(units)
    with right:
        st.subheader("Was each of these known before treatment?", anchor=False, help=GLOSSARY["covariate"])
        st.caption("Models use these covariates. In the sidebar, leave out any that was measured afterwards.")
        covariates = summary.covariates.assign(covariate=summary.covariates["covariate"].map(covariate_name))
        st.dataframe(covariates.rename(columns=str.capitalize), hide_index=True, key="own-covariates")
        st.subheader("Was each class measured in both arms?", anchor=False, help=GLOSSARY["class"])
        st.dataframe(summary.classes.rename(columns=str.capitalize), hide_index=True, key="own-classes")


def _trees(units: Units) -> None:
    label = "Unit" if len(units) <= _LISTED else f"Unit (the first {_LISTED})"
    unit = units.select([controls.select("own-preview-unit", label, units.ids[:_LISTED].tolist())])
    for tree, arm in enumerate(unit.tree_arm[:_RUNS_DRAWN]):
        rows = np.flatnonzero(unit.tree == tree)
        if arm != NO_ARM:
            name = "Partly treated" if arm < 0 else ("Control", "Treated")[min(arm, 1)]
            st.markdown(f"**{name}**, with each component's measured outcome")
        if len(rows) > MAX_DRAWN:
            st.info(f"A tree of more than {MAX_DRAWN:,} components is not drawn.")
            continue
        nodes = {
            "node_id": unit.node_id[rows],
            "parent_id": np.where(unit.parent[rows] >= 0, unit.node_id[unit.parent[rows]], ""),
            "component": np.array(unit.classes, object)[unit.component[rows]],
            "value": 0.0,
            "caption": [number(outcome) for outcome in unit.outcome[rows]],
        }
        net = tree_network(pd.DataFrame(nodes), 1.0, 520)
        network(net, f"own-tree-{tree}", height=int(net.height.removesuffix("px")))
