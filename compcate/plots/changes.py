"""What changed between two arms, and one request in time."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from compcate.analysis.changes import Changes
from compcate.analysis.changes.requests import span_table
from compcate.analysis.retiming import Retimed
from compcate.plots.palette import ARM_COLOURS, EFFECT_SCALE, NEUTRAL, effect_colours
from compcate.plots.text import plain, shortened

MOST_BARS = 10
MOST_SPANS = 60  # of a timeline
_FRAME = {"margin": {"l": 10, "r": 10, "t": 28, "b": 10}, "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"}}
_HEIGHT = 340
_LETTERS = 44


def quantile_figure(changes: Changes) -> go.Figure:
    """Each arm's outcome at every percentile, under one mix of units."""
    table = changes.distribution
    lines = [
        go.Scatter(
            x=100 * table.index,
            y=table[side],
            name=plain(shortened(name, _LETTERS)),
            mode="lines",
            line={"color": colour, "width": 2.5},
            hovertemplate="p%{x:.0f}: %{y:.3~g}<extra></extra>",
        )
        for side, name, colour in zip(table, changes.terms.arms, ARM_COLOURS, strict=False)
    ]
    marks = [1, 25, 50, 75, 95]
    outcome = changes.terms.labelled(changes.terms.outcome)
    axes = {
        "xaxis": {"title": "Percentile", "tickvals": marks, "ticktext": [f"p{mark}" for mark in marks]},
        "yaxis": {"title": plain(outcome[:1].upper() + outcome[1:])},
    }
    return go.Figure(lines, _FRAME | axes | {"height": _HEIGHT})


def roll_up_figure(changes: Changes) -> go.Figure:
    """The groups that changed most, with 90% intervals, beside what plain means would say."""
    table = changes.groups
    table = table[table.index.isin(table["change"].abs().nlargest(MOST_BARS).index)]
    places, names = list(range(len(table))), [plain(shortened(name, _LETTERS)) for name in table.index]
    bars = go.Bar(
        x=table["change"],
        y=places,
        orientation="h",
        name="For the same mix",
        marker_color=np.where(table["change"] > 0, EFFECT_SCALE[-2], EFFECT_SCALE[1]),
        error_x={
            "array": table["upper"] - table["change"],
            "arrayminus": table["change"] - table["lower"],
            "color": NEUTRAL,
        },
        hovertemplate="%{x:+.3~g}<extra></extra>",
    )
    unadjusted = go.Scatter(
        x=table["unadjusted"],
        y=places,
        mode="markers",
        name="Plain means",
        marker={"color": NEUTRAL, "symbol": "diamond-open", "size": 8},
        hovertemplate="plain means: %{x:+.3~g}<extra></extra>",
    )
    axes = {
        "xaxis": {"title": plain(changes.terms.labelled("Change in the mean")), "zeroline": True},
        "yaxis": {"tickvals": places, "ticktext": names, "autorange": "reversed"},
    }
    return go.Figure([bars, unadjusted], _FRAME | axes | {"height": _HEIGHT})


def timeline_figure(spans: pd.DataFrame, limit: float) -> go.Figure:
    """One request's spans, each under its parent. Of a large request, the longest.

    `spans` has `node_id`, `parent_id`, `component`, `start`, `end` and `value`, which is coloured as in its tree.
    """
    timed = spans.dropna(subset="end").sort_values("start", kind="stable")
    timed = timed[(timed["end"] - timed["start"]).rank(method="first", ascending=False) <= MOST_SPANS]
    children = timed.groupby("parent_id", sort=False)["node_id"].agg(list)
    order, pending = [], timed["node_id"][~timed["parent_id"].isin(timed["node_id"])].tolist()[::-1]
    while pending:
        order.append(pending.pop())
        pending += children.get(order[-1], [])[::-1]
    timed, places = timed.set_index("node_id").loc[order], list(range(len(order)))
    bars = go.Bar(
        x=timed["end"] - timed["start"],
        base=timed["start"],
        y=places,
        orientation="h",
        marker={"color": effect_colours(timed["value"].to_numpy(float), limit), "line": {"color": NEUTRAL, "width": 1}},
        hovertemplate="%{base:.4~g} to %{x:.4~g} ms<extra></extra>",
    )
    names = [plain(shortened(name, _LETTERS)) for name in timed["component"]]
    axes = {
        "xaxis": {"title": "Time since the request began (ms)", "rangemode": "tozero"},
        "yaxis": {"tickvals": places, "ticktext": names, "autorange": "reversed"},
    }
    return go.Figure(bars, _FRAME | axes | {"height": 110 + 19 * len(order)})


def retimed_figure(played: Retimed) -> go.Figure:
    """One request as it would run, with the spans that changed in colour, and a line where it ended before."""
    spans = span_table(played.after).astype({"component": "str"}).assign(value=np.sign(played.own_change) / 2)
    figure, was = timeline_figure(spans, 1.0), float(played.requests["before"].iloc[0])
    figure.add_vline(was, line={"color": NEUTRAL, "dash": "dash"})
    figure.add_annotation(
        x=was, y=1, yref="paper", yanchor="bottom", xanchor="right", text="its end as measured", showarrow=False
    )
    return figure.update_xaxes(range=[0, 1.02 * max(was, float(spans["end"].max())) or 1])
