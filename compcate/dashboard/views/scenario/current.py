"""The study that a page draws from: the sidebar's scenario, its data, and the best fit so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import streamlit as st

from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.fits import Fit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario import sidebar
from compcate.domains.base import Domain
from compcate.experiments import Scenario, Study


@dataclass(frozen=True, eq=False)
class Current:
    scenario: Scenario
    study: Study
    fit: Fit  # of the default model
    outdated: bool = False  # the sidebar has moved on, and its first fit is not there yet

    @property
    def domain(self) -> Domain:
        return self.scenario.system

    @property
    def has_truth(self) -> bool:
        return self.fit.scores.scored > 0


@contextmanager
def current_study() -> Iterator[Current]:
    """Draw inside this. While a new scenario is fitted, the last one stays on the page, dimmed, to compare with.

    Ask for no further work while it is `outdated`. With nothing to show, the page ends at a placeholder or an error.
    """
    scenario, quick = sidebar.scenario(), fits.fit_task(sidebar.scenario(), quick=True)
    # The fit needs the data too, and finds it ready.
    data = background.request(fits.study_task(scenario), patience=0.5)
    best = fits.best_so_far(scenario)
    last = st.session_state.get("last-study")
    if best.value and data.value:
        current = st.session_state["last-study"] = Current(scenario, data.value, best.value)
    elif last and last.scenario.domain == scenario.domain and "failed" not in (best.state, data.state):
        current = Current(last.scenario, last.study, last.fit, outdated=True)
    else:
        background.placeholder(fits.study_task(scenario) if best.done else quick, height=480)
        background.end_page()
    with st.container(key="results"):
        yield current
    if current.outdated:
        with st.container(key="outdated"):
            st.text("Updating")
    elif current.fit.quick and background.request(fits.fit_task(scenario)).state == "failed":
        background.placeholder(fits.fit_task(scenario))


def describe(current: Current) -> None:
    """One line on what is compared with what, and on which data."""
    domain, study = current.domain, current.study
    control, treated = (plain(arm) for arm in domain.arms)
    unit_is_said = not domain.outcome_unit or domain.outcome_unit in domain.outcome.split()
    outcome = plain(domain.outcome + ("" if unit_is_said else f", in {domain.outcome_unit}"))
    st.caption(
        f"An effect is **{treated}** minus **{control}**, on **{outcome}**; {domain.better} is better. Models learn "
        f"from {len(study.train):,} units, and are shown here on {len(study.test):,} others."
    )
