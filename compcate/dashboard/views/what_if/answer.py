"""A what-if's answer: the unit's numbers, and its trees with before beside after."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from compcate.analysis.wording import note_text, number
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.what_if.bench import Bench
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount, effect_legend
from compcate.dashboard.widgets.trees import draw_trees, lay_out
from compcate.plots.whatif import change_network, largest, shown_values

if TYPE_CHECKING:
    from pyvis.network import Network

_WIDTH, _HEIGHT = 660, 560  # pixels, on a laptop
QUANTITIES = {"y0": "Untreated", "y1": "Treated", "effect": "Effect"}


def span(lower: float, upper: float, bench: Bench, *, signed: bool) -> str:
    """A 90% interval in words."""
    if np.isnan(lower):
        return "on its way" if bench.current.fit.quick else "none"
    return f"{number(lower, signed=signed)} to {number(upper, signed=signed)}"


def headline(bench: Bench) -> None:
    what_if, domain = bench.what_if, bench.current.domain
    answer, treated = what_if.answer(), f"{len(what_if.treated):,} of {len(what_if.arms.parts):,} parts treated"
    labels = {
        "y0": ("Outcome untreated", f"With no part treated: {plain(bench.terms.arms[0])}."),
        "y1": (
            "Outcome treated" if what_if.treats_all else f"Outcome with {treated}",
            f"With the chosen parts treated: {plain(bench.terms.arms[1])}.",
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


def show_trees(bench: Bench, make: Callable[[int, int, int], "Network"], key: str, *, main: bool = False) -> None:
    """`make` takes an arm, a width and a height. The `main` trees take clicks."""
    arms = bench.what_if.arms
    draw_trees(
        lay_out(make, 1 + arms.changes_shape, _WIDTH, _HEIGHT),
        key,
        [f"**{role}:** {plain(arm)}" for role, arm in zip(("Control", "Treated"), bench.terms.arms, strict=True)],
        selected=[bench.node if main and bench.node in arms[arm].nodes else None for arm in (0, 1)],
        on_click=(lambda arm, node: bench.choose(node)) if main else None,
    )


def trees(bench: Bench) -> None:
    what_if, domain = bench.what_if, bench.current.domain
    answer = what_if.answer()
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        legend = st.container(width="content", horizontal=True, vertical_alignment="center", gap="xsmall")
        quantity = controls.segments("show", "Show on the tree", QUANTITIES, "effect", label_visibility="collapsed")
    with legend:
        st.markdown("**Change:**" if what_if.edits else f"**{QUANTITIES[quantity]}:**", width="content")
        effect_legend(largest(shown_values(what_if, quantity)), domain)
    show_trees(bench, partial(change_network, what_if, quantity), "whatif-tree", main=True)
    what = (
        "the effect on its own outcome" if quantity == "effect" else f"its own {QUANTITIES[quantity].lower()} outcome"
    )
    how = ", before → after, coloured by the change" if what_if.edits else ""
    dashed = " A dashed one is new, or in one arm's tree only." * bool(what_if.edits or what_if.arms.changes_shape)
    st.caption(f"Each component shows {what}{how}. Click one to edit it.{dashed} {GLOSSARY[domain.composition]}")
    with st.container():
        if answer.note:
            st.warning(plain(note_text(answer.note, domain.arm_labels)), icon=":material/warning:")
        if not what_if.treats_all and what_if.rules.on_treating:
            st.info(what_if.rules.on_treating, icon=":material/info:")
