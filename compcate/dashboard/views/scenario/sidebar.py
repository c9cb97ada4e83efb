"""The scenario that the pages share. It lives in the sidebar and in the URL."""

from dataclasses import replace
from typing import Any

import streamlit as st

from compcate.dashboard.runtime.text import plain
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains import DEFAULT_DOMAIN, DOMAINS, get_domain
from compcate.domains.base import BIAS_SOURCES, Domain
from compcate.domains.bias import MAX_BIAS
from compcate.experiments import Scenario

OWN = "own"
KEYS = ("domain", "bias", "source", "depth", "test", "size", "seed")
SIZES = (100, 250, 500, 1000, 2000, 5000, 10_000)
_TEST_UNITS = {"within": "similar", "depth": "deepest"}


def scenario() -> Scenario:
    """The current study's settings. Its domain is a name, or else the visitor's own data."""
    return st.session_state["scenario"]


def offer_own_domain(domain: Domain | None) -> None:
    """Make a visitor's data the chosen domain, for that visitor alone; None withdraws it. Shows from the next run."""
    if domain is not st.session_state.get("own-domain"):
        st.session_state["own-domain"] = domain
        st.session_state["next-domain"] = OWN if domain else DEFAULT_DOMAIN


def draw() -> None:
    with st.sidebar:
        st.session_state["scenario"] = _controls()


def _in_url(key: str) -> dict[str, Any]:
    return {"key": key, "bind": "query-params", "persist_state": "session"}


def _controls() -> Scenario:
    own = st.session_state.get("own-domain")
    labels = {name: get_domain(name).label for name in DOMAINS} | ({OWN: "Your data"} if own else {})
    if chosen := st.session_state.pop("next-domain", None):
        st.session_state["domain"] = chosen
    name = st.selectbox("Domain", labels, format_func=labels.__getitem__, help=GLOSSARY["domain"], **_in_url("domain"))
    settings = Scenario(own if own and name == OWN else name)
    domain = settings.system
    st.caption(plain(domain.description))

    # With one arm of each unit measured, there is no other arm for biased sampling to show.
    observed = domain.truth == "unknown"
    bias = st.slider(
        "Bias strength", 0, int(MAX_BIAS), 0, help=GLOSSARY["bias strength"], disabled=observed, **_in_url("bias")
    )
    source = st.segmented_control(
        "Bias source",
        BIAS_SOURCES,
        default=BIAS_SOURCES[0],
        required=True,
        help=GLOSSARY["bias source"],
        disabled=observed,
        width="stretch",
        **_in_url("source"),
    )
    shallowest, deepest = domain.depths
    depth = deepest
    if shallowest < deepest:
        depth = st.select_slider(
            "Training depth",
            range(shallowest, deepest + 1),
            deepest,
            format_func=lambda depth: "any" if depth == deepest else str(depth),
            help=GLOSSARY["training depth"],
            **_in_url("depth"),
        )
    test = st.segmented_control(
        "Test units",
        _TEST_UNITS,
        default="within",
        required=True,
        format_func=_TEST_UNITS.__getitem__,
        help=GLOSSARY["test units"],
        width="stretch",
        **_in_url("test"),
    )
    size = st.select_slider("Training units", SIZES, 2000, help=GLOSSARY["unit"], **_in_url("size"))
    seed = st.number_input("Seed", 0, 999_999, 0, help=GLOSSARY["seed"], **_in_url("seed"))
    return replace(
        settings,
        bias=0 if observed else bias,
        bias_source=source,
        depth=None if depth == deepest else depth,
        split=test,
        size=size,
        seed=seed,
    )
