"""Controls that only more than two arms need. Each takes the arms as words by label, the control first."""

import math
from collections.abc import Mapping
from functools import partial

import streamlit as st

from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.runtime.view import words
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains.base import Domain

Costs = tuple[tuple[str, float], ...]  # by label
_HIGHEST_COST = 1e15


def arms_of(domain: Domain) -> dict[str, str]:
    return dict(zip(domain.arm_labels, domain.arms, strict=True))


def ask_pair(arms: Mapping[str, str], prefix: str = "") -> tuple[str, str]:
    """The labels of the control and of the arm that is set against it."""
    control = controls.select(f"{prefix}control", "Control", arms, help=GLOSSARY["arm"])
    others = {label: name for label, name in arms.items() if label != control}
    said = visit.choice(f"{prefix}treated", arms, None, arms.__getitem__)
    shown = said if said in others else next(iter(others))
    treated = controls.select(
        f"{prefix}treated", "Treated", others, shown, act=lambda label: visit.change({f"{prefix}treated": label})
    )
    return control, treated


def ask_costs(name: str, arms: Mapping[str, str], title: str, help: str, *, usual: float = 0.0) -> Costs:
    """A cost for each arm but the control. Those that are not the `usual` stand in the view as LABEL=COST."""
    costs = dict.fromkeys(list(arms)[1:], usual)
    for word in visit.view().words(name):
        label, _, text = word.rpartition("=")
        try:
            cost = float(text)
        except ValueError:
            cost = math.nan
        if label in costs and 0 <= cost <= _HIGHEST_COST:
            costs[label] = cost
        else:
            visit.refuse(name, [word])

    def change(label: str, cost: float) -> None:
        others = [word for word in visit.view().words(name) if word.rpartition("=")[0] != label]
        visit.change({name: sorted([*others, *[f"{label}={words(cost)[0]}"] * (cost != usual)]) or None})

    with st.popover(title, icon=":material/sell:", key=f"{name}-popover"):
        st.caption(help)
        for at, (label, cost) in enumerate(costs.items()):
            act = partial(change, label)
            controls.number(
                f"{name}-{at}",
                plain(arms[label]),
                0.0,
                _HIGHEST_COST,
                cost,
                step=1.0,
                format="%g",
                act=act,
                about=label,
            )
    return tuple(costs.items())


def costs_fact(costs: Costs) -> dict[str, str]:
    """What downloads say of them."""
    return {"costs": ", ".join(f"{label} {cost:g}" for label, cost in costs)}
