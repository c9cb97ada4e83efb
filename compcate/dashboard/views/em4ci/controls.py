"""The EM4CI page's controls: which diagram, which query, which samples and how to learn."""

from dataclasses import dataclass

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.em4ci.answer import PAGE_SETTINGS
from compcate.dashboard.views.em4ci.tasks import Simulated
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.diagrams import Diagram, Query, parse_diagram
from compcate.em4ci import Settings
from compcate.em4ci.benchmarks import benchmark

TYPED = "typed"
_DIAGRAMS = {
    "front-door": "Front door",
    "back-door": "Back door",
    "bow": "Bow (not identifiable)",
    "instrument": "Instrument (not identifiable)",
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


def choose_query(diagram: Diagram, default: Query | None = None, key: str = "query") -> Query:
    """Boxes for do, outcome and evidence, which keep their choices. The page ends while one is empty.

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
        with column:
            setting = f"{role}-{key}" if default else f"private-{key}-{role}"
            picked[role] = controls.several(setting, label, names, [n for n in start if n in names], help=tip)
    if not picked["do"] or not picked["outcome"]:
        st.info("Choose at least one variable to set, and one outcome.")
        background.end_page()
    return Query.of(diagram, picked["outcome"], picked["do"], picked["given"])


def choose() -> Choices:
    with st.sidebar:
        name = controls.select("graph", "Diagram", _DIAGRAMS)
        if name in _SIZES:
            name += f"-{controls.steps(name, 'Observed variables', _SIZES[name])}"
        rows = controls.steps("samples", "Samples", (100, 300, 1000, 3000, 10_000, 30_000), 3000)
        true_k = controls.steps(
            "k", "True k", (2, 3, 4, 8, 10, 16), help="The states of each latent in the simulation."
        )
        tip = GLOSSARY["k_hyp"] + " Auto goes by the samples."
        shown = controls.steps("k_hyp", "k_hyp", (_AUTOMATIC, *map(str, _KS)), help=tip)
        largest = controls.steps("sweep_to", "Sweep k_hyp up to", _KS[2:], 16)
        seed = controls.number("tables", "Seed", 0, 999_999, 2, help="Decides the true tables and the samples.")
        with st.expander("More settings"):
            d = controls.slider("d", "States of each observed variable (d)", 2, 4, 2)
            restarts = controls.steps(
                "restarts", "Restarts", (1, 4, 8, 16), PAGE_SETTINGS.restarts, help=GLOSSARY["restarts"]
            )
            max_iter = controls.steps("iterations", "Iterations, at most", (50, 100, 300, 1000), PAGE_SETTINGS.max_iter)
    if name == TYPED:
        text = controls.text(
            "typed-diagram",
            "Your diagram, in DAGitty's syntax or DOT",
            _EXAMPLE,
            height=160,
            max_chars=20_000,
            help="`A -> B` is a cause, `A <-> B` a hidden common cause, and `U [latent]` a variable that is not "
            "recorded. Put a name with spaces in double quotes. Samples are simulated from random tables.",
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
