"""The shops' diagram, and each method's average effect under hidden confounding."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
from pyvis.network import Network

from compcate.diagrams import Diagram
from compcate.experiments.em4ci.problem import DEFAULT_KS
from compcate.experiments.hidden_confounding import METHODS, QUERY, TOLERANCE, MethodResult
from compcate.plots.diagrams.em4ci import k_hyp_axes, marker
from compcate.plots.diagrams.network import diagram_network
from compcate.plots.palette import NEUTRAL, model_colour, translucent
from compcate.plots.text import number

_SALES = "Average effect (euros a day)"
_TRUTH = {"color": NEUTRAL, "width": 3}


def shops_network(diagram: Diagram) -> Network:
    """Every variable keeps its place, so that two diagrams are easy to compare."""
    places = {"skill": (0, -75), "advert": (-125, 0), "sales": (125, 0), "visitors": (-65, 70)}
    places["baskets"] = (65 if "visitors" in diagram.parents else 0, 70)
    net = diagram_network(diagram, QUERY)
    for node in net.nodes:
        node["x"], node["y"] = places[node["id"]]
        node["label"] += " (hidden)" * (node["id"] in diagram.latents)
    return net


def bars_against_truth(rows: Sequence[tuple[str, str, float]], truth: float, axis: str, close: float) -> go.Figure:
    """A bar for each (model's name, label, value). The band lies within the share `close` of the truth."""
    names, labels, values = zip(*rows, strict=True)
    ends = pd.Series([0, *values, truth * (1 + close)])
    room = 0.12 * (ends.max() - ends.min())
    bars = go.Bar(
        x=pd.Series(values).fillna(0),
        y=labels,
        orientation="h",
        marker_color=[model_colour(name) for name in names],
        text=["refuses: not identifiable" if pd.isna(value) else f"<b>{number(value)}</b>" for value in values],
        textposition=["outside" if pd.isna(value) else "auto" for value in values],
        insidetextanchor="start",
        hovertemplate="%{y}: %{text}<extra></extra>",
    )
    layout = {
        "height": 110 + 52 * len(rows),
        "margin": {"l": 0, "r": 10, "t": 54, "b": 0},
        "xaxis": {"title": axis, "range": [ends.min() - room * (ends.min() < 0), ends.max() + room]},
        "yaxis": {"autorange": "reversed"},
        "bargap": 0.3,
    }
    figure = go.Figure(bars, layout)
    figure.add_vrect(
        truth * (1 - close), truth * (1 + close), fillcolor=translucent(NEUTRAL, 0.2), line_width=0, layer="below"
    )
    figure.add_vline(truth, line=_TRUTH)
    figure.add_annotation(x=truth, y=1, yref="paper", yanchor="bottom", text=f"truth: {number(truth)}", showarrow=False)
    return figure


def estimates_figure(estimates: Sequence[MethodResult]) -> go.Figure:
    rows = [(each.method, METHODS[each.method], each.average) for each in estimates]
    return bars_against_truth(rows, estimates[0].truth, _SALES, TOLERANCE)


def estimates_table(estimates: Sequence[MethodResult]) -> pd.DataFrame:
    rows = [(METHODS[each.method], each.average, each.truth, each.judgement, each.r2) for each in estimates]
    return pd.DataFrame(rows, columns=["method", "average_effect", "truth", "verdict", "r2"])


def k_hyp_figure(sweep: pd.DataFrame, truth: float) -> go.Figure:
    """From `MethodResult.sweep`."""
    figure = k_hyp_axes(DEFAULT_KS, int(sweep["chosen"].idxmax()), {"title": _SALES, "rangemode": "tozero"})
    figure.add_scatter(
        x=sweep.index,
        y=sweep["effect"],
        name="EM4CI",
        mode="lines+markers",
        marker=marker("em4ci", 11),
        hovertemplate="k_hyp %{x}: %{y:.1f}",
    )
    span = [10**end for end in figure.layout.xaxis.range]
    return figure.add_scatter(x=span, y=[truth] * 2, name="truth", mode="lines", line=_TRUTH, zorder=-1)
