"""One unit: a sentence on its effect, its trees coloured by contribution, and the component that was chosen."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st
from pyvis.network import Network

from compcate.analysis.wording import covariate_name, note_text
from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.units.parts import Parts, parts_of
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.downloads import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount, effect_legend
from compcate.dashboard.widgets.listing import Column, amounts, listing, notes
from compcate.dashboard.widgets.trees import draw_trees, lay_out
from compcate.plots.text import number
from compcate.plots.trees.network import tree_network
from compcate.units import composition_named

_WIDTH, _HEIGHT = 680, 430  # pixels that a small screen has for the trees
_COLOURS = {"contribution": "contribution", "predicted": "effect", "true": "true_effect"}  # columns of `Parts.table`
_MEANINGS = {
    "contribution": "its share of the unit's effect",
    "effect": "the effect on its own outcome",
    "true_effect": "the effect on its own outcome",
}
_COLUMNS = {
    "node_id": Column("Node"),
    "component": Column("Class"),
    "contribution": amounts("Contribution", GLOSSARY["contribution"], signed=True),
    "y0": amounts("Control", "Its predicted outcome without treatment."),
    "y1": amounts("Treated", "Its predicted outcome with treatment."),
    "effect": amounts("Own effect", GLOSSARY["own effect"], signed=True),
    "lower": amounts("90% from", GLOSSARY["interval"], signed=True),
    "upper": amounts("90% to", GLOSSARY["interval"], signed=True),
    "true_effect": amounts("True own effect", GLOSSARY["true effect"], signed=True),
}


def interval(answer: pd.Series, current: Current) -> str:
    if current.fit.quick and not np.isnan(answer["effect"]):
        return "on its way"
    if np.isnan(answer["lower"]):
        return "none"
    return f"{number(answer['lower'], signed=True)} to {number(answer['upper'], signed=True)}"


def sentence(current: Current, unit_id: str) -> None:
    """What treatment does to this unit, and where."""
    answer, domain = current.fit.predictions.loc[unit_id], current.domain
    effect, outcome = answer["effect"], plain(domain.outcome)
    if np.isnan(effect):
        words = "The model has **no estimate** for this unit."
    else:
        size = f"**{plain(amount(abs(effect), domain, signed=False))}**"
        control, treated = map(plain, current.arms)
        cause = f"Against **{control}**, the arm **{treated}**" if current.has_many_arms else "Treatment"
        words = f"{cause} {'raises' if effect > 0 else 'lowers'} this unit's {outcome} by {size}"
        parts = parts_of(current, unit_id) if current.fit.has_components else None
        if parts and parts.is_split and len(parts.table) > 1:
            top = parts.top
            how = ", which it removes" if top["row1"] < 0 else ", which it adds" if top["row0"] < 0 else ""
            share = plain(amount(top["contribution"], domain))
            words += f", and acts most in **{plain(top['component'])}** ({plain(top['node_id'])}){how}: {share}"
        words += "."
    with st.container(key="sentence"):
        st.markdown(words)


def unit_note(current: Current, unit_id: str) -> None:
    note = current.fit.predictions.loc[unit_id, "note"]
    if isinstance(note, str) and note:
        st.warning(plain(note_text(note, current.domain.arm_labels)), icon=":material/warning:")


def unit_view(current: Current, unit_id: str, *, on_screen: bool = False) -> None:
    parts = parts_of(current, unit_id)
    _trees_and_component(current, parts, on_screen)
    if text := current.domain.text(unit_id):
        with st.expander("This unit's text"):
            st.code(text, "sql", wrap_lines=True)
    if section := controls.section("components", "This unit's components as a table"):
        with section:
            table = parts.table.drop(columns=["row0", "row1"])
            table = table if current.has_truth else table.drop(columns=["true_y0", "true_y1", "true_effect"])
            listing(table, "component-list", _COLUMNS | {"note": notes(current.domain.arm_labels)}, rows=15)
            download(table, "component-effects", facts={"unit": unit_id})


@st.fragment
def _trees_and_component(current: Current, parts: Parts, on_screen: bool) -> None:
    """A fragment, so that a click redraws only this."""
    part = _chosen(current, parts)
    left, right = st.columns([7, 3], gap="medium")
    with left:
        _trees(current, parts, part, on_screen)
    with right, st.container(border=True, key="component", gap="xsmall"):
        _component(current, parts, part)


def _chosen(current: Current, parts: Parts) -> pd.Series:
    """The component that was clicked, or else the top contributor."""
    table = parts.table
    node = visit.choice(current.setting("node"), table["node_id"], None)
    named = table[table["node_id"] == node]
    if named.empty:
        return parts.top
    in_arm = named[named[f"row{visit.choice(current.setting('arm'), (0, 1), 0)}"] >= 0]
    return (in_arm if len(in_arm) else named).iloc[0]


def _choose(current: Current, parts: Parts, arm: int, node: str) -> None:
    name = current.setting
    visit.change({name("node"): node, name("arm"): arm or None}, given={name("unit"): parts.unit.ids[0]})


def _colouring(parts: Parts) -> str:
    """Where a contribution is just the effect on a part's own outcome, the two are one choice."""
    table = parts.table
    differs = parts.is_split and not np.allclose(table["contribution"], table["effect"], equal_nan=True)
    options = {"contribution": "Contribution"} if differs else {}
    options["predicted"] = "Own effect" if differs else "Predicted"
    if table["true_effect"].notna().any():
        options["true"] = "True own effect" if differs else "True"
    default = next(iter(options))
    shown = visit.choice("colour", _COLOURS, default)
    shown = shown if shown in options else default
    if len(options) > 1:
        change = lambda colour: visit.change({"colour": None if colour == default else colour})  # noqa: E731
        controls.segments("colour", "Colour by", options, shown, label_visibility="collapsed", act=change)
    return _COLOURS[shown]


def _trees(current: Current, parts: Parts, chosen: pd.Series, on_screen: bool) -> None:
    domain, count = current.domain, 1 + parts.two_trees
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        legend = st.container(width="content")
        value = _colouring(parts)
    scaled = ["effect", "true_effect"] if value == "true_effect" else [value]
    limit = float(np.nan_to_num(parts.table[scaled].abs().max().max()))
    with legend:
        effect_legend(limit, domain)
    make = partial(_network, parts, value, limit)
    trees = kept_with(parts, value, lambda: lay_out(make, count, _WIDTH, _HEIGHT))
    draw_trees(
        trees,
        "tree",
        [f"**{role}:** {plain(arm)}" for role, arm in zip(("Control", "Treated"), current.arms, strict=True)],
        selected=[chosen["node_id"] if chosen[f"row{arm}"] >= 0 else None for arm in (0, 1)],
        on_click=partial(_choose, current, parts),
        on_screen=on_screen,
    )
    st.caption(
        f"Each {'dot' if trees.has_dots else 'box'} is a component, with {_MEANINGS[value]}. Click one for details"
        f"{', or zoom in to read them all; the square is the root' * trees.has_dots}. {GLOSSARY[domain.composition]}"
    )
    if parts.unknown and parts.table["effect"].notna().all():
        st.info(plain(parts.unknown), icon=":material/info:")
    _explain_replacements(current, parts.table)


def _network(parts: Parts, value: str, limit: float, arm: int, width: int, height: int) -> Network:
    unit, own = parts.unit, parts.table[parts.table[f"row{arm}"] >= 0].sort_values(f"row{arm}")
    parent = unit.parent[own[f"row{arm}"].to_numpy()]
    short = partial(number, signed=True, beside=limit)
    captions = [short(share) for share in own["contribution" if value == "contribution" else "effect"]]
    if value == "true_effect":
        captions = [f"{text}\ntrue {short(true)}" for text, true in zip(captions, own[value], strict=True)]
    nodes = own.assign(
        parent_id=np.where(parent >= 0, unit.node_id[parent], ""),
        value=own[value],
        caption=captions,
        dashed=own[f"row{1 - arm}"] < 0,
    )
    return tree_network(nodes, limit, width, height)


def _explain_replacements(current: Current, parts: pd.DataFrame) -> None:
    domain = current.domain
    removed, added = parts["effect"][parts["row1"] < 0], parts["effect"][parts["row0"] < 0]
    if not len(removed) and not len(added):
        return
    message = "**Treatment changes this tree.** A dashed component exists in one arm only, "
    if composition_named(domain.composition).feeds_inputs:
        message += "so it has an outcome there but no effect of its own."
    else:
        sums = (removed.sum(skipna=False), added.sum(skipna=False))
        gone, new, net = (plain(amount(value, domain)) for value in (*sums, sum(sums)))
        message += (
            "so its whole outcome counts as removed or added. A plus on a new component does not mean that anything "
            f"got worse: read them together. Removed {gone}, added {new}, **net {net}**."
        )
    st.info(message, icon=":material/swap_horiz:")


def _component(current: Current, parts: Parts, part: pd.Series) -> None:
    domain = current.domain
    arms = [arm for arm in (0, 1) if part[f"row{arm}"] >= 0]
    st.subheader(plain(part["component"]), anchor=False, help=GLOSSARY["component"])
    only = "" if len(arms) == 2 else f", only in the {('control', 'treated')[arms[0]]} tree"
    st.caption(f"Node {plain(part['node_id'])}{only}")
    if not np.isnan(part["contribution"]):
        st.metric("Contribution", plain(amount(part["contribution"], domain)), help=GLOSSARY["contribution"])
    if isinstance(part["note"], str) and part["note"]:
        st.warning(plain(note_text(part["note"], current.domain.arm_labels)))

    outcomes = {
        column: [number(part[f"{prefix}{name}"], signed=name == "effect") for name in ("y0", "y1", "effect")]
        for column, prefix in {"Predicted": "", "True": "true_"}.items()
        if not prefix or current.has_truth
    }
    table = pd.DataFrame({"Its outcome": ["Control", "Treated", "Effect"], **outcomes})
    st.table(table, border="horizontal", hide_index=True)
    st.caption(f"90% interval: {interval(part, current)}", help=f"{GLOSSARY['own effect']} {GLOSSARY['interval']}")

    rows = {("Control", "Treated")[arm]: part[f"row{arm}"] for arm in arms}
    values = parts.unit.covariates.iloc[list(rows.values())].set_axis(list(rows)).T.dropna(how="all")
    values = values.map(lambda value: value if isinstance(value, str) else number(value))
    if values.iloc[:, 0].equals(values.iloc[:, -1]):
        values = values.iloc[:, :1].set_axis(["Value"], axis=1)
    if len(values):
        table = values.rename(index=covariate_name).rename_axis("Covariate").reset_index()
        st.dataframe(table, hide_index=True, row_height=28, height=min(38 + 28 * len(table), 178))
