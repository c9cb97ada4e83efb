"""The average effect: every family's estimate beside the truth, and EM4CI's as k_hyp varies."""

from collections.abc import Mapping
from math import isfinite

import numpy as np
import plotly.graph_objects as go

from compcate.experiments.em4ci.average_effect import AverageEffect
from compcate.experiments.em4ci.problem import DEFAULT_KS
from compcate.models import MODELS
from compcate.plots.diagrams.em4ci import k_hyp_axes, marker
from compcate.plots.effects import WILD
from compcate.plots.palette import NEUTRAL, model_colour
from compcate.plots.text import number, plain


def _axis_title(unit: str) -> str:
    return f"average effect ({plain(unit)})" if unit else "average effect"


def _tame_range(values: list[float]) -> tuple[float, float]:
    """Around the middle estimate, and wide enough for all but a wild one."""
    known = np.array([value for value in values if isfinite(value)] or [0.0])
    middle = float(np.median(known))
    reach = max(WILD * float(np.median(abs(known - middle))), abs(middle))
    return middle - reach, middle + reach


def averages_figure(result: AverageEffect, others: Mapping[str, float], unit: str = "") -> go.Figure:
    """`others` has the average effect of models in `MODELS`, by name."""
    rows = [(name, MODELS[name].label, value) for name, value in others.items()]
    rows += [("em4ci", "EM4CI", result.effect), ("naive", "Naive difference", result.naive)]
    figure = go.Figure(
        layout={
            "height": 100 + 40 * len(rows),
            "showlegend": False,
            "margin": {"l": 0, "r": 10, "t": 40, "b": 0},
            "xaxis": {"title": _axis_title(unit), "showgrid": True, "zeroline": False},
            "yaxis": {"categoryarray": [label for _, label, _ in reversed(rows)], "range": [-0.5, len(rows) - 0.5]},
        }
    )
    low, high = _tame_range([result.truth, *(value for _, _, value in rows)])
    for name, label, value in rows:
        interval = {"array": [result.margin]} if name == "em4ci" else None
        shown, text = float(np.clip(value, low, high)), number(value, signed=True)
        figure.add_scatter(
            x=[shown],
            y=[label],
            mode="markers+text",
            text=[f"{text}, off the scale" if isfinite(value) and shown != value else ""],
            textposition="middle left" if value > high else "middle right",
            marker=marker(name, 14),
            error_x=interval,
            hovertemplate=f"{text}<extra>{label}</extra>",
        )
    if isfinite(result.truth):
        figure.add_vline(result.truth, line={"color": NEUTRAL, "width": 3}, layer="below")
        figure.add_annotation(x=result.truth, y=1, yref="paper", yanchor="bottom", text="truth", showarrow=False)
    return figure


def average_sweep_figure(result: AverageEffect, unit: str = "") -> go.Figure:
    """EM4CI's estimate at each k_hyp so far, between the naive difference and where exact tables would put it."""
    figure = k_hyp_axes(DEFAULT_KS, result.chosen, {"title": _axis_title(unit), "zeroline": False})
    figure.add_scatter(
        x=[point.k_hyp for point in result.points],
        y=result.effects,
        name="EM4CI",
        mode="lines+markers",
        marker=marker("em4ci", 11),
        hovertemplate="k_hyp %{x}: %{y:.4g}",
    )
    for name, level, line in (
        ("truth", result.truth, {"color": NEUTRAL, "width": 3}),
        ("truth + binning", result.truth + result.binning_error, {"color": NEUTRAL, "dash": "dash"}),
        ("naive", result.naive, {"color": model_colour("naive"), "dash": "dot"}),
    ):
        if isfinite(level):
            span = [10**end for end in figure.layout.xaxis.range]
            figure.add_scatter(x=span, y=[level] * 2, name=name, mode="lines", line=line, zorder=-1)
    return figure
