"""The Hidden confounding page's controls: the world, the sample, and the diagram that the methods are given."""

from dataclasses import replace
from typing import Any

import streamlit as st

from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains.shops import MAX_STATES, MAX_STRENGTH, Shops
from compcate.experiments.hidden_confounding import WORLDS, Assumptions, World

_FRONT_DOOR, _TRUE = "front door", "true"
_DEFAULT = World(Shops())
_IN_URL: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}


def choose_world() -> World:
    with st.sidebar:
        tip = "How much the manager's unrecorded skill moves both the choice to advertise and sales."
        strength = st.slider(
            "Confounder's strength", 0, MAX_STRENGTH, int(_DEFAULT.shops.strength), help=tip, key="strength", **_IN_URL
        )
        tip = "How many levels of skill there are. No method is told."
        states = st.slider("Confounder's states", 2, MAX_STATES, help=tip, key="states", **_IN_URL)
        tip = "The advert carries a discount, which raises sales at the till whatever the number of baskets."
        discount = st.toggle("Advert acts on sales directly", help=tip, key="direct", **_IN_URL)
        given = st.segmented_control(
            "Diagram given to the methods",
            (_FRONT_DOOR, _TRUE),
            default=_FRONT_DOOR,
            required=True,
            help="EM4CI and the front-door model take a diagram on trust. The other two use none.",
            width="stretch",
            key="given",
            **_IN_URL,
        )
        size = st.select_slider(
            "Shops observed", (500, 1000, 2000, 5000, 10_000, 20_000), _DEFAULT.size, key="shops", **_IN_URL
        )
        seed = st.number_input("Seed", 0, 999_999, 0, help=GLOSSARY["seed"], key="sample", **_IN_URL)
    world = World(Shops(strength, states, discount), size=size, seed=seed)
    return replace(world, assumed=world.actual) if given == _TRUE else world


def four_worlds(world: World) -> dict[str, World]:
    """`WORLDS` with this world's sample, and with its confounder in those that have one."""
    strength = world.shops.strength or _DEFAULT.shops.strength
    return {
        name: replace(
            world,
            shops=replace(world.shops, strength=each.shops.strength and strength, discount=each.shops.discount),
            assumed=each.assumed,
        )
        for name, each in WORLDS.items()
    }


def world_buttons(world: World) -> None:
    """A button for each of the four worlds, which sets the sidebar."""
    for column, (name, each) in zip(st.columns(len(WORLDS)), four_worlds(world).items(), strict=True):
        settings: dict[str, Any] = {"strength": each.shops.strength, "direct": each.shops.discount}
        settings["given"] = _FRONT_DOOR if each.assumed == Assumptions() else _TRUE
        column.button(
            name,
            type="primary" if each == world else "secondary",
            width="stretch",
            on_click=st.session_state.update,
            args=(settings,),
            key=f"world-{name}",
        )
