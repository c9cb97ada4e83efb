"""What each lesson draws from its result."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.network import network
from compcate.experiments.hidden_confounding import UNITARY
from compcate.experiments.lessons import (
    confounding,
    depth,
    flattening,
    front_door,
    identifiability,
    k_hyp,
    matrices,
    sharing,
    totals,
)
from compcate.experiments.lessons.contest import Contest
from compcate.models import MODELS
from compcate.plots.diagrams.em4ci import sweep_figure
from compcate.plots.effects import effect_range, predicted_against_true
from compcate.plots.teaching import lessons as figures
from compcate.plots.teaching.confounding import bars_against_truth, estimates_figure, estimates_table, shops_network
from compcate.plots.teaching.lessons import projected

_HEIGHT = 290  # so that a lesson with its closing idea fits 720 pixels


def _confounding(found: confounding.Comparison) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        figure = projected(figures.arms_figure(found.arms), _HEIGHT)
        chart(figure, "arms", title="Who is treated?", help=GLOSSARY["overlap"], data=found.arms)
    with right:
        rows = [("naive", "Plain<br>comparison", found.naive), (UNITARY, "Regression", found.adjusted)]
        figure = projected(bars_against_truth(rows, found.truth, "Average effect", confounding.CLOSE), _HEIGHT)
        data = pd.DataFrame({"plain": [found.naive], "regression": found.adjusted, "truth": found.truth})
        tip = "Regression is an X-learner on random forests. The grey band counts as about right."
        chart(figure, "averages", title="What effect do we find?", help=tip, data=data)


def _flattening(found: flattening.Spread) -> None:
    left, right = st.columns([2, 5], gap="medium")
    with left:
        st.subheader("The unit", anchor=False)
        st.table(pd.DataFrame({"x": [f"{x:.1f}" for x in found.x]}, ["First part", "Second part"]))
        st.subheader("Its one row", anchor=False)
        mean, count = found.flat.values()
        st.table(pd.DataFrame({"value": [f"{mean:.1f}", f"{count:.0f}"]}, ["Average x", "Parts"]))
    with right:
        figure = projected(figures.gap_figure(found.effects, flattening.LESSON.control.values[-1]), _HEIGHT)
        chart(figure, "gap", title="What does treatment do to this unit?", data=found.effects)


def _contest(unit: str) -> Callable[[Contest], None]:
    def draw(found: Contest) -> None:
        limits = effect_range(found.effects["truth"])
        for column, model in zip(st.columns(2, gap="medium"), found.models, strict=True):
            with column:
                figure = predicted_against_true(found.predictions(model), model, unit, limits)
                figure.update_traces(marker_size=8)
                entry = MODELS[model]
                tip = f"{GLOSSARY[entry.family]} {entry.summary} **R²:** {GLOSSARY['r2']}"
                chart(projected(figure, _HEIGHT), model, title=f"How close is the {entry.family} model?", help=tip)
        download(found.effects, "effects")

    return draw


def _totals(found: totals.Recovered) -> None:
    figure = projected(figures.responses_figure(found.parts, ("Line", "Bowl", "Wave", "Bump")), _HEIGHT)
    tip = f"Four of the kinds are drawn. **R²:** {GLOSSARY['r2']}"
    chart(figure, "responses", title="How does each kind of part respond to treatment?", help=tip, data=found.parts)


def _front_door(found: front_door.Answers) -> None:
    left, right = st.columns([3, 5], gap="medium")
    with left:
        st.subheader("What causes what?", anchor=False, help=GLOSSARY["latent"])
        network(shops_network(found.world.assumed.diagram()), "lesson-diagram", height=_HEIGHT - 10)
    with right:
        figure, data = projected(estimates_figure(found.estimates), _HEIGHT), estimates_table(found.estimates)
        chart(figure, "averages", title="What does the advert do to sales?", help=GLOSSARY["front door"], data=data)


def _identifiability(found: identifiability.Ranges) -> None:
    figure = projected(figures.ranges_figure(found, identifiability.LESSON.control.values), _HEIGHT)
    tip = "With busy days: EM4CI's 90% interval. Without: Manski's bounds, which assume nothing, with a 90% margin."
    chart(figure, "ranges", title="Which answers fit the data?", help=tip, data=found.table)


def _k_hyp(found: k_hyp.Tried) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        figure = sweep_figure(found.points, k_hyp.KS, "mad", found.chosen)
        figure.update_layout(xaxis_title="k_hyp", yaxis_title="Error (probability)")
        chart(projected(figure, _HEIGHT), "error", title="How wrong is the answer?", help=GLOSSARY["mad"])
    with right:
        figure = sweep_figure(found.points, k_hyp.KS, "likelihood", found.chosen)
        figure.update_layout(xaxis_title="k_hyp", yaxis_title="Log-likelihood (nats)")
        figure.update_annotations(y=0, yanchor="bottom")
        tip = "Higher is better. Held-out samples are ones that the model did not learn from."
        chart(projected(figure, _HEIGHT), "fit", title="How well does the model fit?", help=tip)
    columns = ("k_hyp", "mad", "log_likelihood", "held_out")
    download(pd.DataFrame({name: [getattr(point, name) for point in found.points] for name in columns}), "k-hyp")


def _sharing(found: sharing.Advice) -> None:
    figure = projected(figures.advice_figure(found.gains, found.best), _HEIGHT)
    tip = "One by one takes the products whose own sales rose most. The model's advice looks at the whole shelf."
    chart(
        figure, "advice", title="Does the advice keep its promise?", help=tip, data=found.gains.assign(best=found.best)
    )


CHARTS: dict[str, Callable[[Any], None]] = {
    confounding.LESSON.name: _confounding,
    flattening.LESSON.name: _flattening,
    depth.LESSON.name: _contest(""),
    totals.LESSON.name: _totals,
    matrices.LESSON.name: _contest("ms"),
    front_door.LESSON.name: _front_door,
    identifiability.LESSON.name: _identifiability,
    k_hyp.LESSON.name: _k_hyp,
    sharing.LESSON.name: _sharing,
}
