"""A sweep as a chart: a line for each model, with a band from its worst seed to its best."""

from collections.abc import Iterable, Mapping
from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from compcate.analysis.metrics import CHOICE_METRICS, METRICS
from compcate.domains.base import Domain
from compcate.experiments.sweeps import AXES, Sweep, summarise
from compcate.experiments.sweeps.trials import Point
from compcate.models import ModelEntry
from compcate.plots.palette import NEUTRAL, model_colour, model_marker, translucent

QUESTIONS = {
    "bias": "How much does biased treatment hurt?",
    "depth": "Do shallow units teach enough about the deepest?",
    "classes": "Do a few classes at a time teach enough about many at once?",
    "size": "How many units does each model need?",
    "access": "How much do components' own data matter?",
}
R2_FLOOR = -0.5  # one hopeless model would otherwise flatten the rest


def sweep_figure(sweep: Sweep, points: Iterable[Point], metric: str = "r2") -> go.Figure:
    """Draws whatever points there are so far."""
    summary, domain = summarise(points, metric), sweep.scenario.system
    floor = R2_FLOOR if metric == "r2" else -np.inf
    summary["shown"], summary["low"], summary["high"] = (
        summary[column].clip(lower=floor) for column in ("mean", "lowest", "highest")
    )
    figure = go.Figure()
    for model in sweep.entries.values():
        rows = summary[summary["model"] == model.name]
        if len(rows):
            figure.add_traces(_dot(model, rows) if sweep.axis == "access" else _curve(model, rows, sweep))

    notes = [escape(domain.label)]
    if sweep.seeds > 1:
        notes.append(f"mean and range of {sweep.seeds} seeds")
    if (summary["lowest"] < floor).any():
        notes.append(f"R² below {floor:g} is drawn at {floor:g}")
    logarithmic = metric in ("pehe", "root_pehe", "ate_error")
    scale = {"title": _metric_title(metric, domain), "type": "log" if logarithmic else "linear"}
    figure.update_layout(title={"text": QUESTIONS[sweep.axis], "subtitle": {"text": "; ".join(notes)}})
    if sweep.axis == "access":
        figure.update_layout(xaxis=scale, yaxis={"autorange": "reversed", "automargin": True}, showlegend=False)
    else:
        setting = {"title": AXES[sweep.axis], "type": "log" if sweep.axis == "size" else "linear"}
        figure.update_layout(xaxis=setting | {"tickvals": sweep.values}, yaxis=scale, showlegend=True)
    if metric == "coverage":
        (figure.add_vline if sweep.axis == "access" else figure.add_hline)(0.9, line_color=NEUTRAL, line_dash="dot")
    return figure


def figures_page(figures: Mapping[str, go.Figure]) -> str:
    """One HTML page that needs no network, with each figure under its heading."""
    sections = [
        f"<h2>{escape(heading)}</h2>"
        + go.Figure(figure)
        .update_layout(template="plotly_white", height=480)
        .to_html(full_html=False, include_plotlyjs=position == 0)
        for position, (heading, figure) in enumerate(figures.items())
    ]
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>compcate</title>'
    return f'{head}<body style="font-family:sans-serif;max-width:60rem;margin:auto">{"".join(sections)}</body></html>'


def _metric_title(metric: str, domain: Domain) -> str:
    if metric in CHOICE_METRICS:
        return f"{CHOICE_METRICS[metric]} (higher is better)"
    if metric in ("r2", "coverage"):
        return METRICS[metric] + " (higher is better)" * (metric == "r2")
    unit = domain.outcome_unit and escape(domain.outcome_unit) + "²" * (metric == "pehe") + "; "
    return f"{METRICS[metric]} ({unit}lower is better)"


def _style(model: ModelEntry, rows: pd.DataFrame) -> dict[str, object]:
    return {
        "name": escape(model.label),
        "legendgroup": model.name,
        "marker": {"color": model_colour(model.name), "symbol": model_marker(model.name), "size": 9},
        "customdata": rows[["mean", "lowest", "highest", "seeds"]].to_numpy(),
        "hovertemplate": "%{customdata[0]:.4g} (%{customdata[1]:.4g} to %{customdata[2]:.4g}; seeds: %{customdata[3]})",
    }


def _curve(model: ModelEntry, rows: pd.DataFrame, sweep: Sweep) -> list[go.Scatter]:
    x = rows["trained_on" if sweep.axis == "size" else "value"].tolist()
    band = go.Scatter(
        x=x + x[::-1],
        y=rows["high"].tolist() + rows["low"].tolist()[::-1],
        mode="none",
        fill="toself",
        fillcolor=translucent(model_colour(model.name), 0.15),
        hoverinfo="skip",
        showlegend=False,
        legendgroup=model.name,
    )
    line = {"color": model_colour(model.name), "dash": "solid" if model.family == "compositional" else "dash"}
    return [band, go.Scatter(x=x, y=rows["shown"].tolist(), mode="lines+markers", line=line, **_style(model, rows))]


def _dot(model: ModelEntry, rows: pd.DataFrame) -> list[go.Scatter]:
    bar = {"array": rows["high"] - rows["shown"], "arrayminus": rows["shown"] - rows["low"]}
    place = {"x": rows["shown"].tolist(), "y": [escape(model.label)]}
    return [
        go.Scatter(mode="markers", error_x=bar | {"color": model_colour(model.name)}, **place, **_style(model, rows))
    ]
