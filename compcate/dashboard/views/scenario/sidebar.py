"""The scenario that the pages share, as the sidebar shows it."""

from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.fits import is_public
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.navigation import OWN
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario import own
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.arms import arms_of, ask_pair
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.domains import DEFAULT_DOMAIN, domain_names, get_domain
from compcate.domains.base import BIAS_SOURCES
from compcate.domains.bias import MAX_BIAS
from compcate.experiments import Scenario

SIZES = (100, 250, 500, 1000, 2000, 5000, 10_000)
_TEST_UNITS = {"within": "similar", "depth": "deepest"}


@dataclass(frozen=True, eq=False)
class Chosen:
    """The scenario's domain is a name, or else the visitor's own data."""

    scenario: Scenario
    own: own.Own | None

    @property
    def facts(self) -> dict[str, str]:
        """What downloads say of it."""
        scenario = self.scenario
        return (own.facts_of(self.own.parsed) if self.own else {"domain": scenario.system.label}) | {
            "bias": f"{scenario.bias:g} by {scenario.bias_source}",
            "training depth": str(scenario.depth or "any"),
            "test units": _TEST_UNITS[scenario.split],
            "training units": f"up to {scenario.size}",
            "seed": str(scenario.seed),
            "effect": " minus ".join(scenario.system.arms[arm] for arm in reversed(scenario.pair)),
        }

    @property
    def has_part_runs(self) -> bool:
        """Whether there are runs with some parts treated to learn from."""
        if self.own:
            return self.own.parsed.summary.mixed_runs > 0
        domain = self.scenario.system
        return kept_with(domain, "part runs", lambda: domain.part_runs(pd.Index([], dtype="str")) is not None)

    @property
    def tag(self) -> str:
        scenario = self.scenario
        source = self.own.parsed.name if self.own else scenario.domain
        return f"{source} bias{scenario.bias:g} size{scenario.size} seed{scenario.seed}"


def setting_prefix(scenario: Scenario) -> str:
    """Settings that name something in a visitor's own data begin with this, and so stay out of the address."""
    return "" if is_public(scenario) else OWN


def choose_scenario() -> Chosen:
    labels = {name: get_domain(name).label for name in domain_names()}
    labels |= {key: source.label for key, source in own.SOURCES.items() if own.is_trained(key)}
    with st.sidebar:
        name = controls.select("domain", "Domain", labels, DEFAULT_DOMAIN, help=GLOSSARY["domain"])
    data = own.SOURCES[name].read() if name in own.SOURCES else None
    with st.sidebar:
        scenario = _settings(Scenario(data.domain if data else name))
    background.depends_on("scenario", replace(scenario, control=None, treated=None))
    return Chosen(scenario, data)


def _settings(start: Scenario) -> Scenario:
    domain = start.system
    st.caption(plain(domain.description))
    if len(domain.arms) > 2:
        control, treated = ask_pair(arms_of(domain), setting_prefix(start))
        start = replace(start, control=control, treated=treated)
    # With one arm of each unit to show, there is no other arm for biased sampling to show.
    observed = domain.truth == "unknown" or domain.own_assignment
    bias = controls.slider(
        "bias", "Bias strength", 0, int(MAX_BIAS), 0, help=GLOSSARY["bias strength"], disabled=observed
    )
    source = controls.segments(
        "source", "Bias source", BIAS_SOURCES, help=GLOSSARY["bias source"], disabled=observed, width="stretch"
    )
    shallowest, deepest = domain.depths
    depth = deepest
    if shallowest < deepest:
        depths = {depth: "any" if depth == deepest else str(depth) for depth in range(shallowest, deepest + 1)}
        depth = controls.steps("depth", "Training depth", depths, deepest, help=GLOSSARY["training depth"])
    return replace(
        start,
        bias=0 if observed else bias,
        bias_source=source,
        depth=None if depth == deepest else depth,
        split=controls.segments("test", "Test units", _TEST_UNITS, help=GLOSSARY["test units"], width="stretch"),
        size=controls.steps("size", "Training units", SIZES, start.size, help=GLOSSARY["unit"]),
        seed=controls.number("seed", "Seed", 0, 999_999, 0, help=GLOSSARY["seed"]),
    )
