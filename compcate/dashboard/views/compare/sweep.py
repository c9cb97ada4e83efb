"""A sweep on the Compare page. Each point is a job of its own, so a long sweep takes turns with other visitors."""

import streamlit as st

from compcate.analysis.metrics import CHOICE_METRICS, METRICS
from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.sidebar import Chosen
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.charts import chart
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.experiments.sweeps import Axis, Sweep, points_table
from compcate.experiments.sweeps.trials import Point, Trial, cached_point, run_trial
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
    """A point stores itself, so that `compcate sweep` finds it too."""
    label = f"{MODELS[trial.model].label}, seed {trial.scenario.seed}"
    public = fits.is_public(trial.scenario)
    return Task(label, _point, (trial,), public=public, stored=False, bulk=True, apart=trial.on_disk)


def sweep_view(chosen: Chosen, models: list[str]) -> None:
    scenario = chosen.scenario
    if scenario.system.truth == "unknown":
        st.info("A sweep scores models against true effects, which needs units that were measured under both arms.")
        return
    metrics = METRICS | (CHOICE_METRICS if len(scenario.system.arms) > 2 else {})
    with st.container(horizontal=True, gap="medium"):
        axis = controls.segments("axis", "What varies", {axis: label for axis, (label, _) in _AXES.items()})
        metric = controls.select("metric", "Measure", metrics, width=240)
        seeds = controls.number("seeds", "Seeds", 1, 10, 3, help=_SEEDS, width=130)
    facts = {"model": ", ".join(MODELS[model].label for model in models), "varied": _AXES[axis][0], "seeds": str(seeds)}
    downloads.made_from(chosen.facts | facts, chosen.tag)
    st.caption(f"{_AXES[axis][1]} The other settings are the sidebar's. **{metrics[metric]}:** {GLOSSARY[metric]}")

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
