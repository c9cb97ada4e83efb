"""The figures that only the lessons have, and larger type for any figure on a projector."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from compcate.experiments.hidden_confounding import METHODS
from compcate.experiments.lessons.identifiability import WITH, WITHOUT, Ranges
from compcate.plots.palette import ARM_COLOURS, NEUTRAL, WARNING, model_colour, model_marker, translucent

_FRAME: dict[str, Any] = {
    "margin": {"l": 0, "r": 10, "t": 40, "b": 0},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
}
_TRUTH = {"color": translucent(NEUTRAL, 0.6), "width": 7}
_TYPE = 17
_SECOND_BAR = 0.1625  # the middle of the second of two bars, at a bargap of .35


def projected(figure: go.Figure, height: int) -> go.Figure:
    """The figure with type that reads from the back of a room."""
    axes = {"tickfont_size": _TYPE - 1, "title_font_size": _TYPE}
    figure.update_layout(font_size=_TYPE, legend_font_size=_TYPE, height=height)
    return figure.update_annotations(font_size=_TYPE).update_xaxes(**axes).update_yaxes(**axes)


def arms_figure(arms: pd.DataFrame) -> go.Figure:
    """From the counts of `control` and `treated` units, by number of parts."""
    bars = [go.Bar(x=arms.index, y=arms[name], name=name, marker_color=ARM_COLOURS[i]) for i, name in enumerate(arms)]
    axes = {"xaxis": {"title": "Parts in the chain", "dtick": 1}, "yaxis": {"title": "Units"}}
    return go.Figure(bars, _FRAME | axes | {"barmode": "stack"})


def gap_figure(effects: pd.DataFrame, widest: float) -> go.Figure:
    """The true and the predicted effect against the gap between two parts."""
    axes = {
        "xaxis": {"title": "Gap between the two parts' x", "range": [-0.05 * widest, 1.05 * widest], "zeroline": False},
        "yaxis": {"title": "Effect on the unit", "rangemode": "tozero"},
    }
    figure = go.Figure(layout=_FRAME | axes)
    point = {"color": _TRUTH["color"], "size": 22}
    figure.add_scatter(
        x=effects.index, y=effects["truth"], name="Truth", mode="lines+markers", line=_TRUTH, marker=point
    )
    for model in effects.columns.drop("truth"):
        point = {"color": model_colour(model), "symbol": model_marker(model), "size": 12}
        figure.add_scatter(x=effects.index, y=effects[model], name=METHODS[model], mode="lines+markers", marker=point)
    return figure


def responses_figure(parts: pd.DataFrame, classes: Sequence[str]) -> go.Figure:
    """For some classes, the true and the learned effect on a single part, against its x."""
    figure = make_subplots(1, len(classes), shared_yaxes=True, subplot_titles=classes)
    for column, name in enumerate(classes, 1):
        own = parts[parts["component"] == name].sort_values("x")
        own = own[own["x"].between(*own["x"].quantile([0.02, 0.98]))]
        for values, label, line in (
            ("truth", "Truth", _TRUTH),
            ("effect", "Learned from totals", {"color": model_colour("hidden-outcomes"), "width": 3}),
        ):
            style = {"name": label, "mode": "lines", "line": line, "showlegend": column == 1, "legendgroup": label}
            figure.add_scatter(x=own["x"], y=own[values], row=1, col=column, **style)
    figure.update_xaxes(title="The part's x", zeroline=False).update_yaxes(title="Effect on the part", col=1)
    return figure.update_layout(margin=_FRAME["margin"] | {"t": 80}, legend=_FRAME["legend"] | {"y": 1.1})


def advice_figure(gains: pd.DataFrame, best: float) -> go.Figure:
    """For each way to choose, the gain that it `promised` beside the `real` one, under the best that is possible."""
    axes = {
        "yaxis": {"title": "Extra sales for a shelf"},
        "xaxis": {"type": "category", "range": [-0.5, len(gains) - 0.5]},
    }
    figure = go.Figure(layout=_FRAME | axes | {"bargap": 0.4})
    for name, colour in (("promised", translucent(NEUTRAL, 0.5)), ("real", model_colour("compositional"))):
        style = {"marker_color": colour, "texttemplate": "%{y:+.1f}", "textposition": "auto", "textangle": 0}
        figure.add_bar(x=gains.index, y=gains[name], name=name.capitalize(), **style)
    for way in gains.index[gains["real"].isna()]:
        figure.add_annotation(x=way, y=0, text="No advice", showarrow=False, yanchor="bottom")
    line = {"color": NEUTRAL, "width": 2, "dash": "dash"}
    return figure.add_hline(best, line=line, name="Best possible", showlegend=True)


def ranges_figure(ranges: Ranges, sizes: Sequence[float]) -> go.Figure:
    """The answers that fit the samples so far. The axis spans all `sizes`, so it stands still."""
    ticks = {"tickvals": list(range(len(sizes))), "ticktext": [f"{size:,}" for size in sizes]}
    axes = {
        "xaxis": {"title": "Shops observed", "range": [-0.5, len(sizes) - 0.5], "zeroline": False} | ticks,
        "yaxis": {"title": "Effect of an advert", "range": [-0.5, 0.9], "tickformat": "+.0%"},
    }
    figure = go.Figure(layout=_FRAME | axes | {"bargap": 0.35, "bargroupgap": 0.1})
    for name, colour in ((WITH, model_colour("em4ci")), (WITHOUT, WARNING)):
        rows = ranges.table[ranges.table["records"] == name]
        figure.add_bar(
            x=[sizes.index(size) for size in rows["shops"]],
            y=rows["upper"] - rows["lower"],
            base=rows["lower"],
            name=name,
            marker_color=colour,
            customdata=rows[["lower", "upper"]],
            hovertemplate="%{customdata[0]:.1%} to %{customdata[1]:.1%}",
        )
    dots = rows.explode("restarts").dropna()
    figure.add_scatter(
        x=[sizes.index(size) + _SECOND_BAR for size in dots["shops"]],
        y=dots["restarts"],
        name="EM's restarts",
        mode="markers",
        marker={"color": "white", "size": 7, "line": {"color": NEUTRAL, "width": 1}},
        hovertemplate="%{y:.1%}",
    )
    line = {"color": NEUTRAL, "width": 2, "dash": "dash"}
    return figure.add_scatter(x=figure.layout.xaxis.range, y=[ranges.truth] * 2, name="Truth", mode="lines", line=line)
