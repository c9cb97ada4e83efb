"""Bounds as pictures: EM's restarts spread across the effect's range, and every quantity's range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from compcate.analysis.bounds import Bounds
from compcate.plots.diagrams.em4ci import empty_figure, k_hyp_axes
from compcate.plots.palette import NEUTRAL, WARNING, model_colour, translucent

_SPREAD = 0.06  # of the restarts at one k_hyp, sideways on the log axis, so that equal ones can be counted


def _range_name(kinds: pd.Series) -> str:
    return "outer range (guaranteed)" if (kinds == "outer").any() else "sharp bounds"


def restarts_figure(found: Bounds, restarts: pd.DataFrame, ks: Sequence[int], truth: float | None = None) -> go.Figure:
    """The effect of each restart, against k_hyp, over the bounds."""
    row = found.table.iloc[0]
    figure = k_hyp_axes(ks, None, {"title": "effect (difference in probability)", "zeroline": True})
    left, right = 10 ** np.array(figure.layout.xaxis.range)
    bands = (("interval_", f"{100 * found.level:g}% interval", 0.1), ("", _range_name(found.table["kind"][:1]), 0.2))
    for prefix, name, opacity in bands:
        lower, upper = row[f"{prefix}lower"], row[f"{prefix}upper"]
        figure.add_scatter(
            x=[left, right, right, left],
            y=[lower, lower, upper, upper],
            name=name,
            mode="none",
            fill="toself",
            fillcolor=translucent(WARNING, opacity),
            hoverinfo="name",
        )
    place = restarts.groupby("k_hyp")["effect"].transform(lambda same: np.linspace(-_SPREAD, _SPREAD, len(same)))
    fits, steered, green = restarts["fits"].astype(bool), restarts["steered"].astype(bool), model_colour("em4ci")
    kinds = {
        "a restart of EM": (fits & ~steered, {"color": green, "size": 9}),
        "one steered to an end": (fits & steered, {"color": green, "size": 10, "symbol": "diamond-open"}),
        "one that fits worse": (~fits, {"color": NEUTRAL, "size": 7, "symbol": "x"}),
    }
    for name, (which, marker) in kinds.items():
        x, y = (restarts["k_hyp"] * 10**place)[which], restarts["effect"][which]
        figure.add_scatter(x=x, y=y, name=name, mode="markers", marker=marker, hovertemplate="%{y:+.3f}")
    if truth is not None:
        figure.add_scatter(
            x=[left, right], y=[truth] * 2, name="truth", mode="lines", line={"color": NEUTRAL, "width": 3}
        )
    return figure.update_layout(height=380, legend_traceorder="normal")


def ranges_figure(found: Bounds) -> go.Figure:
    """A bar for each quantity, with its sampling interval and any inner range."""
    table = found.table
    figure = empty_figure(
        120 + 44 * len(table),
        barmode="overlay",
        xaxis={"title": "probability, or difference in probability", "showgrid": True},
        yaxis={"autorange": "reversed", "showgrid": False},
    )
    bars = (
        ("interval_", f"{100 * found.level:g}% interval", translucent(WARNING, 0.2), 0.7),
        ("", _range_name(table["kind"]), translucent(WARNING, 0.6), 0.7),
        ("inner_", "inner range (reached by EM)", model_colour("em4ci"), 0.25),
    )
    for prefix, name, colour, width in bars:
        lower, upper = table[f"{prefix}lower"], table[f"{prefix}upper"]
        if lower.notna().any():
            # The outline shows a range that is a single value.
            marker: dict[str, Any] = {"color": colour, "line": {"color": colour, "width": 2}}
            figure.add_bar(
                y=table["quantity"],
                x=np.maximum(upper - lower, 1e-4),
                base=lower,
                orientation="h",
                width=width,
                name=name,
                marker=marker,
                customdata=np.column_stack([lower, upper]),
                hovertemplate="%{customdata[0]:.3f} to %{customdata[1]:.3f}",
            )
    return figure
