"""The measured change in the mean and the quantiles, and where it arises."""

import pandas as pd
import streamlit as st

from compcate.analysis.changes import Changes, changes
from compcate.analysis.changes.sentences import span
from compcate.analysis.wording import Terms
from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.scenario.reading import QUICK_ROWS
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.listing import Column, amounts, listing, shares
from compcate.domains.base import Domain
from compcate.experiments import Scenario
from compcate.plots.changes import quantile_figure, roll_up_figure
from compcate.units import CompositionLike, Units

_MIX = "Both arms are weighted to the same mix of units, so that a change in the mix is not taken for an effect."
_PERCENTILES = "p95 is the outcome that 95% of runs stay at or under. These are measured, and rest on no fitted model."
_FIGURES = {
    "control": amounts("Control"),
    "treated": amounts("Treated"),
    "change": amounts("Change", _MIX, signed=True),
    "interval": Column("90% interval", "An interval for p95 needs about 60 runs in each arm, and one for p99 300."),
    "unadjusted": amounts("Unadjusted", "The plain difference, which a change in the mix also moves.", signed=True),
}
_ENDPOINTS = {
    "endpoint": Column("Endpoint", "The request's first span."),
    **{name: column for name, column in _FIGURES.items() if name != "unadjusted"},
    "share_control": shares("Share, control", "Of the control's requests."),
    "share_treated": shares("Share, treated", "Of the treated requests."),
    "mostly_in": Column("Mostly in", "The service with the largest part of the change in this endpoint's mean."),
}
_COUNTS = {
    "count_control": amounts("Count, control", "How many there are in one run, on average."),
    "count_treated": amounts("Count, treated", "How many there are in one run, on average."),
}


def _terms(domain: Domain, pair: tuple[int, int]) -> Terms:
    return Terms(domain.outcome, domain.outcome_unit, tuple(domain.arms[arm] for arm in pair))


def _measure(
    units: Units, composition: CompositionLike, pair: tuple[int, int], terms: Terms, report: Report
) -> Changes:
    control, treated = (units.arm_labels[arm] for arm in pair)
    return changes(units, composition, control=control, treated=treated, terms=terms)


def _measure_study(scenario: Scenario, report: Report) -> Changes:
    domain, pair = scenario.system, scenario.pair
    return _measure(scenario.study().train, domain.composition, pair, _terms(domain, pair), report)


def changes_task(units: Units, composition: CompositionLike, pair: tuple[int, int], terms: Terms) -> Task[Changes]:
    return Task("Comparing the arms", _measure, (units, composition, pair, terms), quick=len(units.tree) < QUICK_ROWS)


def own_changes(units: Units, domain: Domain, key: str) -> None:
    """For a visitor's units, of any number of arms."""
    others = {arm: name for arm, name in enumerate(domain.arms) if arm}
    pair = (0, controls.select(f"{key}-changes-arm", "Beside the control", others) if len(others) > 1 else 1)
    _when_ready(changes_task(units, domain.composition, pair, _terms(domain, pair)))


def study_changes(current: Current) -> None:
    """For the units that a scenario's models learn from. It is worked out when its section is opened."""
    if section := controls.section("quantiles", "How do the median, p95 and p99 change in the training units?"):
        with section:
            if current.outdated:
                st.skeleton(height=420)
            else:
                public = fits.is_public(current.scenario)
                _when_ready(Task("Comparing the arms", _measure_study, (current.scenario,), public=public))


def _when_ready(task: Task[Changes]) -> None:
    if found := background.request(task, 0.5).value:
        changes_view(found)
    else:
        background.placeholder(task, height=420)


def changes_view(found: Changes) -> None:
    st.markdown(plain(found.headline))
    left, right = st.columns(2, gap="large") if len(found.groups) else (None, st.container())
    if left:
        with left:
            title = f"Which {'service' if found.traced else 'part'} changed?"
            about = "The bars add up to the change in the mean. " + _MIX
            chart(kept_with(found, "groups", lambda: roll_up_figure(found)), "roll-up", title=title, help=about)
    with right:
        title = "Did the slow requests change more?" if found.traced else "Did the extremes change more?"
        chart(kept_with(found, "levels", lambda: quantile_figure(found)), "quantiles", title=title, help=_PERCENTILES)
    listing(_flat(found.overall), "changes-overall", {"statistic": Column("Statistic", _PERCENTILES), **_FIGURES})
    control, treated = (plain(found.terms.arm(side)) for side in (0, 1))
    runs = f"This compares {found.runs[0]:,} control runs ({control}) with {found.runs[1]:,} treated ones ({treated})."
    st.caption(" ".join([runs, *map(plain, found.notes)]))
    if len(found.endpoints):
        st.subheader("For which requests?", anchor=False)
        statistic = controls.segments("changes-statistic", "Statistic", found.overall.index.tolist())
        listing(_flat(found.endpoints.xs(statistic, level="statistic")), "changes-endpoints", _ENDPOINTS)
    if len(found.classes) > len(found.groups):
        st.subheader("In which spans?" if found.traced else "In which classes?", anchor=False)
        listing(_flat(found.classes), "changes-classes", {"class": Column("Class"), **_FIGURES, **_COUNTS}, rows=6)
    download(found.to_pandas, "changes")


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(interval=[span(row) for _, row in table.iterrows()]).reset_index()
