"""A what-if's answer: the unit's numbers, and its trees with before beside after."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from compcate.analysis.wording import number
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.what_if.bench import Bench
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount, effect_legend
from compcate.dashboard.widgets.network import network
from compcate.plots.whatif import change_network, largest, shown_values

if TYPE_CHECKING:
    from pyvis.network import Network

_WIDTH = 690  # pixels, on a laptop
QUANTITIES = {"y0": "Untreated", "y1": "Treated", "effect": "Effect"}


def span(lower: float, upper: float, bench: Bench, *, signed: bool) -> str:
    """A 90% interval in words."""
    if np.isnan(lower):
        return "on its way" if bench.current.fit.quick else "none"
    return f"{number(lower, signed=signed)} to {number(upper, signed=signed)}"


def headline(bench: Bench) -> None:
    bench.link()
    what_if, domain = bench.what_if, bench.current.domain
    answer, treated = what_if.answer(), f"{len(what_if.treated):,} of {len(what_if.arms.parts):,} parts treated"
    labels = {
        "y0": ("Outcome untreated", f"With no part treated: {plain(domain.arms[0])}."),
        "y1": (
            "Outcome treated" if what_if.treats_all else f"Outcome with {treated}",
            f"With the chosen parts treated: {plain(domain.arms[1])}.",
        ),
        "effect": ("Effect", f"{GLOSSARY['effect']} 90%: {GLOSSARY['interval']}"),
    }
    with st.container(key="whatif-answer"):
        for column, (quantity, row) in zip(st.columns(3, gap="medium"), answer.unit.iterrows(), strict=True):
            signed, (label, help) = quantity == "effect", labels[quantity]
            before, after = number(row["before"], signed=signed), amount(row["after"], domain, signed=signed)
            changed = bool(what_if.edits) and row["change"] != 0
            words = f"90%: {span(row['lower'], row['upper'], bench, signed=signed)}"
            if changed:
                change = span(row["change_lower"], row["change_upper"], bench, signed=True)
                words += f" · change **{number(row['change'], signed=True)}** ({change})"
            with column, st.container(gap=None):
                st.metric(label, plain(f"{before} → {after}" if changed else after), help=help)
                st.caption(words)


def draw_trees(
    bench: Bench, make: Callable[[int, int], "Network"], key: str, width: int, *, clickable: bool = False
) -> None:
    """One tree, or one for each arm where their shapes differ. `make` takes an arm and a width."""
    arms = bench.what_if.arms
    shown = (0, 1) if arms.changes_shape else (0,)
    nets = [make(arm, width // len(shown)) for arm in shown]
    stacked = len(shown) == 2 and any(net.nodes[0]["shape"] != "box" for net in nets)
    if stacked:
        nets = [make(arm, width) for arm in shown]
    heights = [int(net.height.removesuffix("px")) for net in nets]
    for arm, place in zip(shown, [st.container() for _ in shown] if stacked else st.columns(len(shown)), strict=True):
        with place:
            if len(shown) == 2:
                st.markdown(f"**{('Control', 'Treated')[arm]} tree**", help=plain(bench.current.domain.arms[arm]))
            network(
                nets[arm],
                f"{key}-{arm}",
                selected=bench.node if clickable and bench.node in arms[arm].nodes else None,
                on_click=bench.choose if clickable else None,
                height=heights[arm] if stacked else max(heights),
            )


def trees(bench: Bench) -> None:
    what_if, domain = bench.what_if, bench.current.domain
    answer = what_if.answer()
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        legend = st.container(width="content", horizontal=True, vertical_alignment="center", gap="xsmall")
        quantity = st.segmented_control(
            "Show on the tree",
            QUANTITIES,
            default="effect",
            required=True,
            format_func=QUANTITIES.__getitem__,
            label_visibility="collapsed",
            key="show",
            bind="query-params",
        )
    with legend:
        st.markdown("**Change:**" if what_if.edits else f"**{QUANTITIES[quantity]}:**", width="content")
        effect_legend(largest(shown_values(what_if, quantity)), domain)
    draw_trees(
        bench, lambda arm, width: change_network(what_if, quantity, arm, width), "whatif-tree", _WIDTH, clickable=True
    )
    what = (
        "the effect on its own outcome" if quantity == "effect" else f"its own {QUANTITIES[quantity].lower()} outcome"
    )
    how = ", before → after, coloured by the change" if what_if.edits else ""
    dashed = " A dashed one is new, or in one arm's tree only." * bool(what_if.edits or what_if.arms.changes_shape)
    st.caption(f"Each component shows {what}{how}. Click one to edit it.{dashed} {GLOSSARY[domain.composition]}")
    with st.container():
        if answer.note:
            st.warning(plain(answer.note), icon=":material/warning:")
        if not what_if.treats_all and what_if.rules.on_treating:
            st.info(what_if.rules.on_treating, icon=":material/info:")
