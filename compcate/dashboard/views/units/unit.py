"""One unit: its trees, coloured by effect, and the component that was clicked."""

from collections.abc import MutableMapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st
from pyvis.network import Network

from compcate.dashboard.runtime.fits import is_public
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount, effect_legend
from compcate.dashboard.widgets.network import network
from compcate.plots.text import number
from compcate.plots.tree import tree_network
from compcate.units import Units

_WIDTH = 720  # pixels, on a laptop


@dataclass(frozen=True, eq=False)
class _Shown:
    current: Current
    unit: Units
    parts: pd.DataFrame  # a row per component: the model's answers, `true_` columns, and its `row0` and `row1`

    @property
    def two_trees(self) -> bool:
        return bool(self.unit.changes_shape[0])


def _gather(current: Current, unit_id: str) -> tuple[Units, pd.DataFrame]:
    unit = current.study.test.select([unit_id])
    estimates, truth = current.fit.components, current.study.truth.components
    assert estimates is not None
    keys = ["unit_id", "node_id", "component"]
    true = truth[truth["unit_id"] == unit_id].rename(columns=lambda name: name if name in keys else f"true_{name}")
    parts = unit.paired_components().merge(estimates[estimates["unit_id"] == unit_id], on=keys, how="left")
    return unit, parts.merge(true, on=keys, how="left")


def interval(answer: pd.Series, current: Current) -> str:
    if current.fit.quick and not np.isnan(answer["effect"]):
        return "on its way"
    if np.isnan(answer["lower"]):
        return "none"
    return f"{number(answer['lower'], signed=True)} to {number(answer['upper'], signed=True)}"


def unit_view(current: Current, unit_id: str) -> None:
    shown = _Shown(current, *kept_with(current.fit, ("parts", unit_id), partial(_gather, current, unit_id)))
    _trees_and_component(shown)
    if text := current.domain.text(unit_id):
        with st.expander("This unit's text"):
            st.code(text, "sql", wrap_lines=True)
    with st.expander("This unit's components as a table", key="components", on_change="rerun") as section:
        if section.open:
            table = shown.parts.drop(columns=["row0", "row1"])
            table = table if current.has_truth else table.drop(columns=["true_y0", "true_y1", "true_effect"])
            st.dataframe(table.drop(columns="unit_id"), hide_index=True, placeholder="–")
            download(table, "component-effects")


@st.fragment
def _trees_and_component(shown: _Shown) -> None:
    """A fragment, so that a click redraws only this."""
    part = _chosen(shown)
    left, right = st.columns([7, 3], gap="medium")
    with left:
        _trees(shown, part)
    with right, st.container(border=True, key="component"):
        _component(shown, part)


def _choice(shown: _Shown) -> MutableMapping[str, str]:
    """Where the last click is kept: in the URL, unless it names a visitor's own data."""
    return st.query_params if is_public(shown.current.scenario) else st.session_state.setdefault("private-node", {})


def _choose(shown: _Shown, arm: int, node_id: str) -> None:
    _choice(shown).update({"node": node_id, "arm": str(arm)})


def _chosen(shown: _Shown) -> pd.Series:
    """The component that was clicked, or else the one with the largest effect."""
    parts, choice = shown.parts, _choice(shown)
    in_arm = parts["row1" if choice.get("arm") == "1" else "row0"] >= 0
    named = parts[in_arm & (parts["node_id"] == choice.get("node"))]
    return named.iloc[0] if len(named) else parts.loc[parts["effect"].abs().fillna(-1).idxmax()]


def _trees(shown: _Shown, chosen: pd.Series) -> None:
    parts, domain = shown.parts, shown.current.domain
    has_truth = parts["true_effect"].notna().any()
    limit = float(np.nan_to_num(parts[["effect", "true_effect"]].abs().max().max()))
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        effect_legend(limit, domain)
        colour = has_truth and st.segmented_control(
            "Colour by",
            ["Predicted", "True"],
            default="Predicted",
            required=True,
            label_visibility="collapsed",
            key="colour",
            bind="query-params",
        )
    arms = (0, 1) if shown.two_trees else (0,)
    value = "true_effect" if colour == "True" else "effect"
    lay_out = partial(_networks, shown, arms, value, limit)
    nets, stacked = kept_with(shown.current.fit, ("trees", shown.unit.ids[0], value), lay_out)
    heights = [int(net.height.removesuffix("px")) for net in nets]
    for arm, place in zip(arms, [st.container() for _ in arms] if stacked else st.columns(len(arms)), strict=True):
        with place:
            if shown.two_trees:
                st.markdown(f"**{('Control', 'Treated')[arm]}:** {plain(domain.arms[arm])}")
            network(
                nets[arm],
                f"tree-{arm}",
                selected=chosen["node_id"] if chosen[f"row{arm}"] >= 0 else None,
                on_click=partial(_choose, shown, arm),
                height=heights[arm] if stacked else max(heights),
            )
    dots = any(net.nodes[0]["shape"] != "box" for net in nets)
    st.caption(
        f"Each {'dot' if dots else 'box'} is a component, with the effect on its own outcome. Click one for details"
        f"{', or zoom in to read them all; the square is the root' if dots else ''}. {GLOSSARY[domain.composition]}"
    )
    _explain_replacements(shown)


def _networks(shown: _Shown, arms: tuple[int, ...], value: str, limit: float) -> tuple[list[Network], bool]:
    """The trees, and whether they stand one above the other, as two do that are too wide for labels side by side."""
    tables = [_nodes(shown, arm, value, limit) for arm in arms]
    nets = [tree_network(table, limit, _WIDTH // len(arms)) for table in tables]
    if shown.two_trees and any(net.nodes[0]["shape"] != "box" for net in nets):
        return [tree_network(table, limit, _WIDTH) for table in tables], True
    return nets, False


def _nodes(shown: _Shown, arm: int, value: str, limit: float) -> pd.DataFrame:
    unit, own = shown.unit, shown.parts[shown.parts[f"row{arm}"] >= 0].sort_values(f"row{arm}")
    parent = unit.parent[own[f"row{arm}"].to_numpy()]
    short = partial(number, signed=True, beside=limit)
    captions = [
        short(effect) + ("" if np.isnan(true) else f"\ntrue {short(true)}")
        for effect, true in zip(own["effect"], own["true_effect"], strict=True)
    ]
    return own.assign(
        parent_id=np.where(parent >= 0, unit.node_id[parent], ""),
        value=own[value],
        caption=captions,
        dashed=own[f"row{1 - arm}"] < 0,
    )


def _explain_replacements(shown: _Shown) -> None:
    parts, domain = shown.parts, shown.current.domain
    removed, added = parts["effect"][parts["row1"] < 0], parts["effect"][parts["row0"] < 0]
    if not len(removed) and not len(added):
        return
    message = "**Treatment changes this tree.** A dashed component exists in one arm only, "
    if domain.composition == "additive":
        sums = (removed.sum(skipna=False), added.sum(skipna=False))
        gone, new, net = (plain(amount(value, domain)) for value in (*sums, sum(sums)))
        message += (
            "so its whole outcome counts as removed or added. A plus on a new component does not mean that anything "
            f"got worse: read them together. Removed {gone}, added {new}, **net {net}**."
        )
    else:
        message += "so it has an outcome there but no effect of its own."
    st.info(message, icon=":material/swap_horiz:")


def _component(shown: _Shown, part: pd.Series) -> None:
    current, domain = shown.current, shown.current.domain
    arms = [arm for arm in (0, 1) if part[f"row{arm}"] >= 0]
    st.subheader(plain(part["component"]), anchor=False, help=GLOSSARY["component"])
    only = "" if len(arms) == 2 else f", only in the {('control', 'treated')[arms[0]]} tree"
    st.caption(f"Node {plain(part['node_id'])}{only}")
    label = "Predicted effect" if len(arms) == 2 else ("Removed by treatment", "Added by treatment")[arms[0]]
    st.metric(label, plain(amount(part["effect"], domain)))
    st.caption(f"90% interval: {interval(part, current)}", help=GLOSSARY["interval"], width="content")
    if isinstance(part["note"], str) and part["note"]:
        st.warning(plain(part["note"]))

    outcomes = {
        column: [number(part[f"{prefix}{name}"], signed=name == "effect") for name in ("y0", "y1", "effect")]
        for column, prefix in {"Predicted": "", "True": "true_"}.items()
        if not prefix or current.has_truth
    }
    heading = "Outcome" + (f" ({plain(domain.outcome_unit)})" if domain.outcome_unit else "")
    st.table(
        pd.DataFrame({heading: ["Control", "Treated", "Effect"], **outcomes}), border="horizontal", hide_index=True
    )

    rows = {("Control", "Treated")[arm]: part[f"row{arm}"] for arm in arms}
    values = shown.unit.covariates.iloc[list(rows.values())].set_axis(list(rows)).T.dropna(how="all")
    values = values.map(lambda value: value if isinstance(value, str) else number(value))
    if values.iloc[:, 0].equals(values.iloc[:, -1]):
        values = values.iloc[:, :1].set_axis(["Value"], axis=1)
    if len(values):
        table = values.rename_axis("Covariate").reset_index()
        st.dataframe(table, hide_index=True, row_height=28, height=min(38 + 28 * len(table), 262))
