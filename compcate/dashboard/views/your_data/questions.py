"""The questions that a visitor's table raises: its columns, its control arm, and what its outcome means."""

from typing import Literal

import streamlit as st

from compcate.analysis.wording import covariate_name
from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.fits import DEFAULT_MODEL
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.own import meaning_of, models_of
from compcate.dashboard.views.scenario.reading import NO_COLUMN, ROLES, Answered, Parsed, sheets_of
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains.own import Meaning
from compcate.io.files import Upload
from compcate.models import MODELS
from compcate.units import ADDITIVE, HIERARCHICAL
from compcate.units.table import REQUIRED

_COMPOSITIONS = {
    HIERARCHICAL: "The root's outcome (hierarchical)",
    ADDITIVE: "The sum of its parts (additive)",
}


def ask_sheet(file: Upload, key: str) -> None:
    """Only where a workbook has several that hold a table."""
    sheets, sheet = sheets_of(file, key)
    with st.container():
        if len(sheets) > 1:
            controls.select(f"{key}-sheet", "Sheet", sheets, sheet, placeholder="Choose a sheet")
            if sheet:
                st.caption(f"Not read: {plain(', '.join(other for other in sheets if other != sheet))}.")


def ask_reading(answers: Answered) -> None:
    key = answers.key
    with st.expander("Match the columns", expanded=not {*REQUIRED, *answers.needed} <= set(answers.names)):
        with st.container():
            if not {"node_id", "parent_id"} & set(answers.columns):
                controls.toggle(f"{key}-flat", "Each row is a whole unit", help="An ordinary table, with no parts.")
        for ours, role in ROLES.items():
            setting = f"{key}-column-{ours}"
            controls.select(
                setting,
                f"`{ours}`",
                {NO_COLUMN: "Choose your column" if ours in answers.needed else "None"} | {n: n for n in answers.names},
                answers.columns.get(ours, NO_COLUMN),
                help=role,
                act=lambda column, setting=setting: visit.change({setting: column}),
            )
    with st.container():
        if answers.labels:
            tip, label = GLOSSARY["effect"], "Which arm is control?"
            controls.select(f"{key}-control", label, answers.labels, None, placeholder="Choose the control", help=tip)
    ask_left_out(answers.covariates, answers.reading.ignore, key)


def ask_left_out(covariates: list[str], left_out: tuple[str, ...], key: str) -> None:
    """A column stays left out while it is absent or has a role, in case it comes back as a covariate."""
    said = visit.view().words(f"{key}-ignore", left_out)
    controls.several(
        f"{key}-ignore",
        "Leave out (measured after treatment)",
        covariates,
        [name for name in said if name in covariates],
        format_func=covariate_name,
        placeholder="Choose columns",
        help="A column that treatment itself changes hides part of the effect. Leave it out, and any names or notes.",
        act=lambda chosen: visit.change({f"{key}-ignore": [*chosen, *(n for n in said if n not in covariates)]}),
    )


def ask_meaning(key: str, known: Meaning | None) -> Meaning | None:
    tip = f"Hierarchical: {GLOSSARY['hierarchical']} Additive: {GLOSSARY['additive']}"
    controls.radio(f"{key}-composition", "A unit's outcome is", _COMPOSITIONS, known and known.composition, help=tip)
    ask_better(key, known and known.better)
    start = known or Meaning(ADDITIVE)
    left, right = st.columns([3, 2])
    with left:
        controls.text(f"{key}-outcome", "Outcome's name", start.outcome, max_chars=60)
    with right:
        controls.text(f"{key}-outcome-unit", "Its unit", start.outcome_unit, max_chars=20, placeholder="ms, €")
    return meaning_of(key, known)


def ask_better(key: str, known: object) -> Literal["less", "more"] | None:
    options, tip = {"less": "Lower", "more": "Higher"}, "This decides which units are worth treating."
    return controls.segments(f"{key}-better", "Which outcome is better?", options, known, help=tip, width="stretch")


def ask_model(parsed: Parsed, key: str) -> None:
    controls.select(
        f"{key}-model",
        "Model",
        {name: MODELS[name].label for name in models_of(parsed)},
        DEFAULT_MODEL,
        help="The default needs no tuning. Under “Can I trust it?” the models are ranked on your data.",
    )
