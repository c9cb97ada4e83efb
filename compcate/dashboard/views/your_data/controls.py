"""The questions that a visitor's table raises: its columns, its control arm, and what its outcome means."""

from typing import Any

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.your_data import tasks
from compcate.dashboard.views.your_data.tasks import Reading
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains.own import Meaning
from compcate.io.tables import Table
from compcate.models import MODELS, models_for
from compcate.units import CompositionLike, Units
from compcate.units.table import REQUIRED, RESERVED

_ROLES = {
    "unit_id": "The unit that the row belongs to.",
    "node_id": "The component's name within its unit.",
    "parent_id": "The node that this one feeds; empty for the root.",
    "component": "The component's class.",
    "treatment": "The row's arm.",
    "outcome": "The component's measured outcome.",
    "unit_outcome": "The whole unit's outcome, where components' outcomes are not measured.",
}
_COMPOSITIONS: dict[CompositionLike, str] = {
    "hierarchical": "The root's outcome (hierarchical)",
    "additive": "The sum of its parts (additive)",
}


def _kept(key: str, *about: object) -> dict[str, Any]:
    """An answer holds for as long as what it was `about` stays the same, and across pages."""
    return {"key": key + (f"-{abs(hash(about))}" if about else ""), "persist_state": "session"}


def ask_reading(
    table: Table, key: str, public: bool, *, training: bool = True, like: Reading | None = None
) -> Reading | str:
    """How to read the table, or else what is still to be answered. The answers start as those for a table `like` it."""
    names, like = tuple(table.data.columns), like or Reading()
    start = {ours: ours for ours in names} | {ours: theirs for ours, theirs in like.columns if theirs in names}
    needed = (*REQUIRED, "treatment") if training else REQUIRED
    has_outcome = not training or "outcome" in names or "unit_outcome" in names
    with st.expander("Match the columns", expanded=not (has_outcome and set(needed) <= set(start))):
        chosen = {
            ours: st.selectbox(
                f"`{ours}`",
                names,
                names.index(start[ours]) if ours in start else None,
                placeholder="Choose your column" if ours in needed else "None",
                help=role,
                **_kept(f"{key}-column-{ours}", names),
            )
            for ours, role in _ROLES.items()
        }
    columns = {ours: theirs for ours, theirs in chosen.items() if theirs is not None}
    absent = [ours for ours in needed if ours not in columns]
    if training and not {"outcome", "unit_outcome"} & set(columns):
        absent.append("outcome")
    if absent:
        return f"say which of your columns is {', '.join(f'`{ours}`' for ours in absent)}"

    control = None
    if "treatment" in columns and (labels := background.result(tasks.labels_task(table, columns["treatment"], public))):
        control = st.selectbox(
            "Which arm is control?",
            labels,
            labels.index(like.control) if like.control in labels else None,
            placeholder="Choose the control",
            help=GLOSSARY["effect"],
            **_kept(f"{key}-control", *sorted(labels)),
        )
        if control is None:
            return "say which arm is control"
    free = [name for name in names if name not in RESERVED and name not in columns.values()]
    moved = {theirs for ours, theirs in columns.items() if ours != theirs}
    renamed = tuple((ours, theirs) for ours, theirs in columns.items() if theirs in moved)
    unused = tuple(name for name in _ROLES if name in names and name not in (*columns, *columns.values()))
    return Reading(control, renamed, unused + ask_left_out(free, key, like.ignore))


def ask_left_out(covariates: list[str], key: str, start: tuple[str, ...] = ()) -> tuple[str, ...]:
    chosen = st.multiselect(
        "Leave out (measured after treatment)",
        covariates,
        [name for name in start if name in covariates],
        placeholder="Choose columns",
        help="A column that treatment itself changes hides part of the effect. Leave it out, and any names or notes.",
        **_kept(f"{key}-ignore", *covariates),
    )
    return tuple(sorted(chosen))


def ask_meaning(key: str, known: Meaning | None) -> Meaning | None:
    """None until the visitor has chosen a composition, which cannot be guessed."""
    composition = st.radio(
        "A unit's outcome is",
        _COMPOSITIONS,
        list(_COMPOSITIONS).index(known.composition) if known else None,
        format_func=_COMPOSITIONS.__getitem__,
        help=f"Hierarchical: {GLOSSARY['hierarchical']} Additive: {GLOSSARY['additive']}",
        **_kept(f"{key}-composition"),
    )
    start = known or Meaning("additive")
    better = st.segmented_control(
        "Which outcome is better?",
        ("less", "more"),
        default=known and known.better,
        format_func={"less": "Lower", "more": "Higher"}.__getitem__,
        help="This decides which units are worth treating.",
        width="stretch",
        **_kept(f"{key}-better"),
    )
    left, right = st.columns([3, 2])
    outcome = left.text_input("Outcome's name", start.outcome, 60, **_kept(f"{key}-outcome"))
    unit = right.text_input("Its unit", start.outcome_unit, 20, placeholder="ms, €", **_kept(f"{key}-outcome-unit"))
    return Meaning(composition, outcome.strip() or "outcome", unit.strip(), better) if composition and better else None


def ask_model(units: Units, key: str) -> str:
    names = models_for(units)
    return st.selectbox(
        "Model",
        names,
        format_func=lambda name: MODELS[name].label,
        help="The default needs no tuning. Under “Can I trust it?” the models are ranked on your data.",
        **_kept(f"{key}-model", *names),
    )
