"""A unit's tree on a page, or one for each arm where their shapes differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from compcate.dashboard.widgets.network import network

if TYPE_CHECKING:
    from pyvis.network import Network

_HEADING = 45  # pixels that a second tree's heading takes


@dataclass(frozen=True, eq=False)
class Trees:
    nets: list["Network"]
    stacked: bool

    @property
    def has_dots(self) -> bool:
        return any(net.nodes[0]["shape"] != "box" for net in self.nets)


def lay_out(make: Callable[[int, int, int], "Network"], count: int, width: int, height: int) -> Trees:
    """Side by side, unless only one above the other leaves room for labels. `make` takes an arm and a size."""
    beside = Trees([make(arm, width // count, height) for arm in range(count)], False)
    if count == 1 or not beside.has_dots:
        return beside
    above = Trees([make(arm, width, (height - _HEADING) // count) for arm in range(count)], True)
    return beside if above.has_dots else above


def draw_trees(
    trees: Trees,
    key: str,
    headings: Sequence[str],
    *,
    selected: Sequence[str | None] = (None, None),
    on_click: Callable[[int, str], None] | None = None,
    on_screen: bool = False,
) -> None:
    """`headings` (Markdown) and `selected` are by arm, and `on_click` gets the arm and the node."""
    nets = trees.nets
    heights = [int(net.height.removesuffix("px")) for net in nets]
    places = [st.container(gap="xsmall") for _ in nets] if trees.stacked else st.columns(len(nets))
    for arm, place in enumerate(places):
        with place, st.container(gap="xxsmall"):
            if len(nets) > 1:
                st.caption(headings[arm])
            network(
                nets[arm],
                f"{key}-{arm}",
                selected=selected[arm],
                on_click=on_click and partial(on_click, arm),
                height=heights[arm] if trees.stacked else max(heights),
                on_screen=on_screen and not trees.stacked,
            )
