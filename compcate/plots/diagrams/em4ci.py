"""EM4CI's figures: an answer beside its baselines, a k_hyp sweep, and the restarts' climb."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from compcate.diagrams import Query
from compcate.em4ci.answer import LEVEL
from compcate.experiments.em4ci.problem import Baseline, KPoint
from compcate.plots.palette import NEUTRAL, model_colour, model_marker, translucent
from compcate.plots.text import plain, shortened

MAX_CELLS_DRAWN = 32
Measure = Literal["mad", "mrd", "likelihood", "seconds"]
_AXES = {
    "mad": "mad (probability)",
    "mrd": "mrd (share of the true probability)",
    "likelihood": "log-likelihood (nats per sample)",
    "seconds": "time (seconds)",
}
_STEP_TICKS = (1, 3, 10, 30, 100, 300, 1000)
_DASHES = {"naive": "dot", "plug-in": "dash", "WERM": "dashdot"}


def empty_figure(height: int, **layout: Any) -> go.Figure:
    legend = {"orientation": "h", "yanchor": "bottom", "y": 1.02, "x": 0}
    margin = {"l": 0, "r": 10, "t": 50, "b": 0}
    return go.Figure(layout={"height": height, "legend": legend, "margin": margin, "showlegend": True} | layout)


def marker(name: str, size: int = 10) -> dict[str, Any]:
    return {"color": model_colour(name.lower()), "symbol": model_marker(name.lower()), "size": size}


def drawn_cells(table: pd.DataFrame, query: Query) -> pd.DataFrame:
    """Of an outcome with two states only the second is drawn, since the first is one minus it."""
    if query.outcome[0] not in table:  # its mean
        return table.head(MAX_CELLS_DRAWN)
    states = table[query.outcome[0]].unique()
    binary = len(query.outcome) == 1 and len(states) == 2
    return (table[table[query.outcome[0]] == states[1]] if binary else table).head(MAX_CELLS_DRAWN)


def answer_figure(
    table: pd.DataFrame, query: Query, others: Mapping[str, pd.Series], method: str = "EM4CI", level: float = LEVEL
) -> go.Figure:
    """`table` has probabilities or means; `others` has the truth and the baselines by name, with the table's index."""
    table, is_mean = drawn_cells(table, query), query.outcome[0] not in table
    outcome, unsupported = plain(shortened(query.outcome[0], 30)), table["note"].str.startswith("unsupported")

    def settings(row: pd.Series, names: Sequence[str]) -> str:
        return ", ".join(plain(shortened(f"{name}={row[name]}", 30)) for name in names)

    labels = [
        (f"mean({outcome} | " if is_mean else f"P({settings(row, query.outcome)} | ")
        + ", ".join(filter(None, [f"do({settings(row, query.do)})" * bool(query.do), settings(row, query.given)]))
        + (")<br><i>unsupported</i>" if unsupported[place] else ")")
        for place, row in table.iterrows()
    ]
    scale = {"title": f"mean {outcome}"} if is_mean else {"title": "probability", "range": [-0.02, 1.02]}
    rows = np.arange(len(table))
    figure = empty_figure(
        max(260, 110 + 46 * len(table)),
        xaxis=scale | {"showgrid": True},
        yaxis={
            "tickvals": rows,
            "ticktext": labels,
            "range": [len(rows) - 0.5, -0.5],
            "showgrid": False,
            "zeroline": False,
        },
    )
    for row in rows[::2]:
        figure.add_hrect(y0=row - 0.5, y1=row + 0.5, fillcolor=translucent(NEUTRAL, 0.08), line_width=0, layer="below")
    point: dict[str, Any] = {"mode": "markers", "hovertemplate": "%{x:.3f}"}
    estimate = table["mean" if is_mean else "probability"]
    figure.add_scatter(
        x=estimate,
        y=rows - 0.25 * bool(others),
        name=f"{method}, with its {100 * level:g}% interval",
        marker=marker("em4ci", 14) | {"symbol": np.where(unsupported, "star-open", "star")},
        error_x={"array": table["upper"] - estimate, "arrayminus": estimate - table["lower"]},
        **point,
    )
    for place, name in enumerate(name for name in others if name != "truth"):
        figure.add_scatter(
            x=others[name][table.index], y=rows - 0.03 + 0.17 * place, name=name, marker=marker(name), **point
        )
    if "truth" in others:
        x = np.repeat(others["truth"][table.index].to_numpy(), 3)
        y = np.add.outer(rows, [-0.45, 0.45, np.nan]).ravel()
        figure.add_scatter(
            x=x, y=y, name="truth", line={"color": NEUTRAL, "width": 3}, zorder=-1, **point | {"mode": "lines"}
        )
    return figure


def k_hyp_axes(ks: Sequence[int], chosen: int | None, yaxis: Mapping[str, Any]) -> go.Figure:
    """An empty sweep, with the chosen k_hyp marked. The axis spans all of `ks`, so it stands still as points arrive."""
    span = [np.log10(min(ks)) - 0.1, np.log10(max(ks)) + 0.1]
    xaxis = {"title": "k_hyp (states assumed for each latent)", "type": "log", "tickvals": list(ks), "range": span}
    figure = empty_figure(300, xaxis=xaxis, yaxis=yaxis)
    if chosen:
        band = {"fillcolor": translucent(NEUTRAL, 0.2), "line_width": 0, "layer": "below"}
        band |= {"name": "chosen", "showlegend": True}
        figure.add_shape(type="rect", x0=chosen / 1.12, x1=chosen * 1.12, y0=0, y1=1, yref="paper", **band)
    return figure


def sweep_figure(
    points: Sequence[KPoint],
    ks: Sequence[int],
    measure: Measure,
    chosen: int | None,
    baselines: Sequence[Baseline] = (),
) -> go.Figure:
    """One measure against k_hyp, for the points so far."""
    yaxis = {"title": _AXES[measure], "rangemode": "normal" if measure == "likelihood" else "tozero"}
    figure = k_hyp_axes(ks, chosen, yaxis)
    span = figure.layout.xaxis.range
    series = {"log_likelihood": "training", "held_out": "held out"} if measure == "likelihood" else {measure: "EM4CI"}
    for field, name in series.items():
        training = field == "log_likelihood"
        figure.add_scatter(
            x=[point.k_hyp for point in points],
            y=[getattr(point, field) for point in points],
            name=name,
            mode="lines+markers",
            marker=marker("em4ci", 11) | ({"symbol": "circle-open", "size": 8} if training else {}),
            line={"dash": "dot" if training else "solid"},
            hovertemplate="k_hyp %{x}: %{y:.4f}",
        )
    for other in baselines:
        if measure != "likelihood" and other.answer is not None:
            line = {"color": model_colour(other.name.lower()), "dash": _DASHES[other.name]}
            level = [getattr(other, measure)] * 2
            figure.add_scatter(x=10 ** np.array(span), y=level, name=other.name, mode="lines", line=line)
    return figure


def trace_figure(traces: pd.DataFrame) -> go.Figure:
    """Each restart's log-likelihood as EM goes on. The one with the best objective is drawn heavy."""
    best = traces.groupby("restart")["objective"].last().idxmax()
    figure = empty_figure(
        300, xaxis={"title": "E-steps", "type": "log", "tickvals": _STEP_TICKS}, yaxis={"title": _AXES["likelihood"]}
    )
    others = [restart for restart in traces["restart"].unique() if restart != best]
    for restart in [*others, best]:
        trace = traces[traces["restart"] == restart]
        line = {"color": model_colour("em4ci"), "width": 3} if restart == best else {"color": NEUTRAL, "width": 1}
        figure.add_scatter(
            x=trace["iteration"],
            y=trace["log_likelihood"],
            mode="lines" if len(trace) > 1 else "markers",
            line=line,
            name="best restart" if restart == best else "other restarts",
            legendgroup=str(restart == best),
            showlegend=bool(restart in (best, *others[:1])),
            hovertemplate=f"restart {restart}: %{{y:.4f}}<extra></extra>",
        )
    return figure
