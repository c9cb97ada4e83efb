"""The EM4CI page's controls: which diagram, which query, which samples and how to learn."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.em4ci.answer import PAGE_SETTINGS
from compcate.dashboard.views.em4ci.tasks import Simulated
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.diagrams import Diagram, Query, parse_diagram
from compcate.em4ci import Settings
from compcate.em4ci.benchmarks import benchmark

TYPED = "typed"
_DIAGRAMS = {
    "front-door": "Front door",
    "back-door": "Back door",
    "bow": "Bow (not identifiable)",
    "model-1": "Model 1 (the napkin)",
    **{f"model-{number}": f"Model {number}" for number in range(2, 10)},
    "chain": "Chain",
    "diamond": "Diamond",
    "cone-cloud": "Cone cloud",
    TYPED: "Type your own",
}
_SIZES = {"chain": (5, 7, 9, 25, 49, 99), "diamond": (9, 17, 33, 65), "cone-cloud": (6, 15, 28, 45)}
_EXAMPLE = "genes [latent]\ngenes -> smoking\ngenes -> cancer\nsmoking -> tar -> cancer\nsmoking [exposure]\n"
_KS = (1, 2, 4, 8, 16, 32, 64)
_AUTOMATIC = "auto"


@dataclass(frozen=True)
class Choices:
    diagram: Diagram
    case: Simulated
    ks: tuple[int, ...]
    k: int | None  # None lets the samples choose
    settings: Settings


def _in_url(key: str) -> dict[str, Any]:
    return {"key": key, "bind": "query-params", "persist_state": "session"}


def choose_query(diagram: Diagram, default: Query | None = None, key: str = "query") -> Query:
    """Boxes for do, outcome and evidence, which start again with each diagram. The page ends while one is empty.

    Only a benchmark has a `default`. Its query goes in the URL, where a visitor's own names must not.
    """
    names = diagram.observed
    outcome = default.outcome if default else diagram.outcomes or names[-1:]
    do = default.do if default else diagram.exposures or names[:1]
    boxes = {
        "do": ("Set (do)", [name for name in do if name not in outcome], GLOSSARY["do"]),
        "outcome": ("Outcome", outcome, "The variables whose distribution is asked for."),
        "given": ("Given", (), "Evidence: ask only about the cases where these are seen to have each state."),
    }
    picked = {}
    for column, (role, (label, start, tip)) in zip(st.columns(3), boxes.items(), strict=True):
        state = _in_url(f"{role}-{key}") if default else {"key": f"{key}-{role}-{hash((names, do, outcome))}"}
        picked[role] = column.multiselect(label, names, [n for n in start if n in names], help=tip, **state)
    if not picked["do"] or not picked["outcome"]:
        st.info("Choose at least one variable to set, and one outcome.")
        background.end_page()
    return Query.of(diagram, picked["outcome"], picked["do"], picked["given"])


def choose() -> Choices:
    with st.sidebar:
        name = st.selectbox("Diagram", _DIAGRAMS, format_func=_DIAGRAMS.__getitem__, **_in_url("graph"))
        if name in _SIZES:
            name += f"-{st.select_slider('Observed variables', _SIZES[name], **_in_url(name))}"
        rows = st.select_slider("Samples", (100, 300, 1000, 3000, 10_000, 30_000), 3000, **_in_url("samples"))
        true_k = st.select_slider(
            "True k", (2, 3, 4, 8, 10, 16), help="The states of each latent in the simulation.", **_in_url("k")
        )
        shown = st.select_slider(
            "k_hyp",
            (_AUTOMATIC, *map(str, _KS)),
            help=GLOSSARY["k_hyp"] + " Auto goes by the samples.",
            **_in_url("k_hyp"),
        )
        largest = st.select_slider("Sweep k_hyp up to", _KS[2:], 16, **_in_url("sweep_to"))
        seed = st.number_input(
            "Seed", 0, 999_999, 2, help="Decides the true tables and the samples.", **_in_url("tables")
        )
        with st.expander("More settings"):
            d = st.slider("States of each observed variable (d)", 2, 4, **_in_url("d"))
            restarts = st.select_slider(
                "Restarts", (1, 4, 8, 16), PAGE_SETTINGS.restarts, help=GLOSSARY["restarts"], **_in_url("restarts")
            )
            max_iter = st.select_slider(
                "Iterations, at most", (50, 100, 300, 1000), PAGE_SETTINGS.max_iter, **_in_url("iterations")
            )
    if name == TYPED:
        text = st.text_area(
            "Your diagram, in DAGitty's syntax or DOT",
            _EXAMPLE,
            height=160,
            max_chars=20_000,
            help="`A -> B` is a cause, `A <-> B` a hidden common cause, and `U [latent]` a variable that is not "
            "recorded. Put a name with spaces in double quotes. Samples are simulated from random tables.",
            key="typed-diagram",
            persist_state="session",
        )
        diagram, default = parse_diagram(text, name="Your diagram"), None
    else:
        diagram, default = benchmark(name)
    query = choose_query(diagram, default, name)
    k = None if shown == _AUTOMATIC else int(shown)
    return Choices(
        diagram,
        Simulated(str(diagram), query, rows, d, true_k, seed, public=name != TYPED),
        tuple(value for value in _KS if value <= largest or value == k),
        k,
        Settings(restarts=restarts, max_iter=max_iter, seed=seed),
    )
