"""A sweep on the Compare page. Each point is a job of its own, so a long sweep takes turns with other visitors."""

import streamlit as st

from compcate.analysis.metrics import METRICS
from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.widgets.charts import chart
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.experiments import Scenario
from compcate.experiments.sweeps import Axis, Sweep, points_table
from compcate.experiments.trials import Point, Trial, cached_point, run_trial
from compcate.models import MODELS
from compcate.plots.sweeps import sweep_figure

_AXES: dict[Axis, tuple[str, str]] = {
    "bias": ("Bias", "Treatment goes from a fair coin to almost fixed by the unit."),
    "depth": ("Depth", "Models learn from shallow units only, and are tested on the deepest."),
    "classes": ("Classes", "Models learn from units that combine few classes, and are tested on those with most."),
    "size": ("Units", "Models learn from more and more units."),
    "access": ("Data access", "The compositional model loses its components' covariates, their outcomes, or both."),
}
_SEEDS = "Each seed draws new data and fits every model again."


def _point(trial: Trial, report: Report) -> Point:
    fits.load_models((trial.model,))
    return run_trial(trial, report)


def point_task(trial: Trial) -> Task[Point]:
    """Points have a disk cache of their own, which `compcate sweep` shares."""
    label = f"{MODELS[trial.model].label}, seed {trial.scenario.seed}"
    return Task(label, _point, (trial,), public=fits.is_public(trial.scenario), stored=False)


def sweep_view(scenario: Scenario, models: list[str]) -> None:
    if scenario.system.truth == "unknown":
        st.info("A sweep scores models against true effects, which needs units that were measured under both arms.")
        return
    row = st.container(horizontal=True, gap="medium")
    axis = row.segmented_control(
        "What varies",
        _AXES,
        default="bias",
        required=True,
        format_func=lambda axis: _AXES[axis][0],
        key="axis",
        bind="query-params",
    )
    metric = row.selectbox(
        "Measure", METRICS, format_func=METRICS.__getitem__, width=240, key="metric", bind="query-params"
    )
    seeds = row.number_input("Seeds", 1, 10, 3, help=_SEEDS, width=130, key="seeds", bind="query-params")
    st.caption(f"{_AXES[axis][1]} The other settings are the sidebar's. **{METRICS[metric]}:** {GLOSSARY[metric]}")

    sweep = Sweep(axis, scenario, models, seeds=seeds)
    trials = sweep.trials()
    found = {trial: cached_point(trial) or background.request(point_task(trial)).value for trial in trials}
    points = [point for point in found.values() if point]
    failed = [
        task
        for task in (point_task(trial) for trial in trials if not found[trial])
        if background.request(task).state == "failed"
    ]
    finished = len(points) + len(failed)
    with st.container():
        if finished < len(trials):
            st.progress(finished / len(trials), f"{finished} of {len(trials)} fits finished")
    if points:
        figure = sweep_figure(sweep, points, metric).update_layout(height=480)
        chart(figure, f"sweep-{axis}", data=points_table(points))
    elif finished < len(trials):
        st.skeleton(height=480)
    for problem in dict.fromkeys(point.problem for point in points if point.problem):
        st.warning(f"Some points are left out. {plain(problem)}")
    if failed:
        background.placeholder(failed[0])
