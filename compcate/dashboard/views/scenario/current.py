"""The study that a page draws from: the sidebar's scenario, its data, and the best fit so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import streamlit as st

from compcate.analysis.whatif import WhatIf
from compcate.analysis.wording import note_text
from compcate.dashboard.runtime import background, fits, visit
from compcate.dashboard.runtime.fits import Fit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.sidebar import Chosen, choose_scenario, setting_prefix
from compcate.dashboard.widgets import downloads
from compcate.domains.base import Domain
from compcate.experiments import Scenario, Study
from compcate.experiments.whatif import what_if_in
from compcate.models import MODELS
from compcate.units import Units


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

    @property
    def arms(self) -> tuple[str, str]:
        """The control and the treated arm, in words."""
        control, treated = (self.domain.arms[arm] for arm in self.scenario.pair)
        return control, treated

    @property
    def has_many_arms(self) -> bool:
        return len(self.domain.arms) > 2

    def what_if(self, unit: Units) -> WhatIf:
        scenario = self.scenario
        return what_if_in(self.domain, self.fit.estimator, unit, control=scenario.control, treated=scenario.treated)

    def setting(self, name: str) -> str:
        """The setting for an arm, a unit, a node or an edit."""
        return setting_prefix(self.scenario) + name


@contextmanager
def current_study(chosen: Chosen | None = None, *, with_parts: bool = True) -> Iterator[Current]:
    """Draw inside this. While a new scenario is fitted, the last one stays on the page, dimmed, to compare with.

    Ask for no further work while it is `outdated`. With nothing to show, the page ends at a placeholder or an error.
    """
    chosen = chosen or choose_scenario()
    scenario, with_parts = chosen.scenario, with_parts and chosen.has_part_runs
    # The fit needs the data too, and finds it ready.
    data = background.request(fits.study_task(scenario), patience=0.5)
    best = fits.best_so_far(scenario, with_parts=with_parts)
    last: dict[str, tuple[Chosen, Current]] = visit.scratch("last-study", dict)
    was_chosen, was = last.get(visit.current().page.name, (chosen, None))
    if best.value and data.value:
        current = Current(scenario, data.value, best.value)
        last.clear()
        last[visit.current().page.name] = (chosen, current)
    elif was and was.scenario.domain == scenario.domain and "failed" not in (best.state, data.state):
        chosen, current = was_chosen, replace(was, outdated=True)
    else:
        quick = fits.fit_task(scenario, quick=True, with_parts=with_parts)
        background.placeholder(fits.study_task(scenario) if best.done else quick, height=480)
        _load_tables()
        background.end_page()
    downloads.made_from(chosen.facts | {"model": model_name(current.fit)}, chosen.tag, outdated=current.outdated)
    with background.results(outdated=current.outdated):
        yield current
    if current.fit.quick and not current.outdated:
        full = fits.fit_task(scenario, with_parts=with_parts)
        if background.request(full).state == "failed":
            background.placeholder(full)


def _load_tables() -> None:
    """While it waits, the browser fetches the megabyte of script for tables, which would hold up the first result."""
    with st.container(key="unseen-tables"):
        st.table([[""]])
        st.dataframe([[""]])


def model_name(fit: Fit) -> str:
    return MODELS[fit.model].label + " (a quick first fit)" * fit.quick + ", with part-treated runs" * fit.with_parts


def describe(current: Current) -> None:
    """One line on what is compared with what, and on which data."""
    domain, study = current.domain, current.study
    control, treated = (plain(arm) for arm in current.arms)
    unit_is_said = not domain.outcome_unit or domain.outcome_unit in domain.outcome.split()
    outcome = plain(domain.outcome + ("" if unit_is_said else f", in {domain.outcome_unit}"))
    runs = ", some of whose runs treat some parts only" * current.fit.with_parts
    st.caption(
        f"An effect is **{treated}** minus **{control}**, on **{outcome}**; {domain.better} is better. Models learn "
        f"from {len(study.train):,} units{runs}, and are shown here on {len(study.test):,} others."
    )


def say_if_no_estimates(current: Current) -> bool:
    """Whether the default model has an estimate for no test unit. If so, the page says why and what to change."""
    predictions, scenario = current.fit.predictions, current.scenario
    if predictions["effect"].notna().any():
        return False
    remedies = [
        *["raise **Training depth**"] * (scenario.depth is not None),
        *["set **Test units** to similar"] * (scenario.split != "within"),
        *["lower **Bias strength**"] * (scenario.bias > 0),
    ]
    st.warning(
        "**The compositional model has no estimate for any test unit,** since they hold what training never showed. "
        f"For the first: {plain(note_text(predictions['note'].iloc[0], current.domain.arm_labels))} "
        f"In the sidebar, {' or '.join(remedies) or 'raise **Training units**'}.",
        icon=":material/warning:",
    )
    return True
