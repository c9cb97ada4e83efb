"""The Hidden confounding page's controls: the world, the sample, and the diagram that the methods are given."""

from dataclasses import replace

import streamlit as st

from compcate.dashboard.runtime import visit
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains.shops import MAX_STATES, MAX_STRENGTH, Shops
from compcate.experiments.hidden_confounding import WORLDS, Assumptions, World

_FRONT_DOOR, _TRUE = "front door", "true"
_DEFAULT = World(Shops())


def choose_world() -> World:
    with st.sidebar:
        tip = "How much the manager's unrecorded skill moves both the choice to advertise and sales."
        usual = int(_DEFAULT.shops.strength)
        strength = controls.slider("strength", "Confounder's strength", 0, MAX_STRENGTH, usual, help=tip)
        tip = "How many levels of skill there are. No method is told."
        states = controls.slider("states", "Confounder's states", 2, MAX_STATES, 2, help=tip)
        tip = "The advert carries a discount, which raises sales at the till whatever the number of baskets."
        discount = controls.toggle("direct", "Advert acts on sales directly", help=tip)
        tip = "EM4CI and the front-door model take a diagram on trust. The other two use none."
        given = controls.segments(
            "given", "Diagram given to the methods", (_FRONT_DOOR, _TRUE), help=tip, width="stretch"
        )
        size = controls.steps("shops", "Shops observed", (500, 1000, 2000, 5000, 10_000, 20_000), _DEFAULT.size)
        seed = controls.number("sample", "Seed", 0, 999_999, 0, help=GLOSSARY["seed"])
    facts = {"strength": strength, "states": states, "direct effect": discount, "diagram given": given, "shops": size}
    downloads.made_from(
        {name: str(value) for name, value in (facts | {"seed": seed}).items()},
        f"strength{strength} shops{size} seed{seed}",
    )
    world = World(Shops(strength, states, discount), size=size, seed=seed)
    return replace(world, assumed=world.actual) if given == _TRUE else world


def _strength(world: World) -> float:
    return world.shops.strength or visit.number("last-strength", int, 1, MAX_STRENGTH, _DEFAULT.shops.strength)


def four_worlds(world: World) -> dict[str, World]:
    """`WORLDS` with this world's sample, and with its confounder in those that have one."""
    strength = _strength(world)
    return {
        name: replace(
            world,
            shops=replace(world.shops, strength=each.shops.strength and strength, discount=each.shops.discount),
            assumed=each.assumed,
        )
        for name, each in WORLDS.items()
    }


def world_buttons(world: World) -> None:
    """A button for each of the four worlds, which sets the sidebar. One without a confounder keeps its strength."""
    for column, (name, each) in zip(st.columns(len(WORLDS)), four_worlds(world).items(), strict=True):
        settings = {
            "strength": each.shops.strength,
            "last-strength": None if each.shops.strength else _strength(world),
            "direct": each.shops.discount or None,
            "given": None if each.assumed == Assumptions() else _TRUE,
        }
        with column:
            look = "primary" if each == world else "secondary"
            controls.button(f"world-{name}", name, settings, type=look, width="stretch")
