"""Overlap between the arms, for whole units and for each class."""

import numpy as np
import plotly.graph_objects as go

from compcate.analysis.overlap import LEAST_PROPENSITY, Overlap
from compcate.plots.palette import ARM_COLOURS, WARNING, ink_on, translucent
from compcate.plots.text import plain, shortened

_FRAME = {
    "margin": {"l": 10, "r": 10, "t": 40, "b": 10},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    "barmode": "stack",
}


def _height(overlap: Overlap) -> int:
    return int(np.clip(110 + 22 * len(overlap.classes), 340, 900))


def unit_overlap_figure(overlap: Overlap, arms: tuple[str, ...] = ("control", "treated")) -> go.Figure:
    """How many units of each arm have each chance of treatment."""
    edges = np.linspace(0, 1, round(1 / LEAST_PROPENSITY) + 1)
    bars = [
        go.Bar(
            x=(edges[:-1] + edges[1:]) / 2,
            y=np.histogram(overlap.units["propensity"][overlap.units["treatment"] == arm], edges)[0],
            name=plain(arms[arm]),
            marker_color=ARM_COLOURS[arm],
            hovertemplate="%{y:,} units",
        )
        for arm in (0, 1)
    ]
    zones = [(0, LEAST_PROPENSITY), (1 - LEAST_PROPENSITY, 1)]
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    layout = {
        "xaxis": {"title": "Estimated chance of treatment (shaded: no overlap)", "range": [0, 1], "tickformat": ".0%"},
        "yaxis": {"title": "Training units"},
        "shapes": [band | {"x0": low, "x1": high, "fillcolor": translucent(WARNING, 0.18)} for low, high in zones],
        "bargap": 0.08,
        "height": _height(overlap),
    }
    return go.Figure(bars, _FRAME | layout)


def class_overlap_figure(overlap: Overlap, arms: tuple[str, ...] = ("control", "treated")) -> go.Figure:
    """How each class's components divide between the arms, and how many of them lack overlap."""
    classes = overlap.classes.assign(seen=lambda frame: frame["control"] + frame["treated"])
    classes = classes.sort_values(["unsupported", "seen"], ascending=False, kind="stable").head(36)
    rows = list(range(len(classes)))
    bars = [
        go.Bar(
            x=classes[column] / classes["seen"],
            y=rows,
            orientation="h",
            name=plain(arms[arm]),
            marker_color=ARM_COLOURS[arm],
            text=[f"{count:,}" for count in classes[column]],
            textposition="inside",
            textangle=0,
            textfont_color=ink_on(ARM_COLOURS[arm]),
            insidetextanchor="end" if arm else "start",
            hovertemplate="%{text} components",
        )
        for arm, column in enumerate(["control", "treated"])
    ]
    beside = {"xref": "paper", "x": 1.01, "xanchor": "left", "showarrow": False}
    shares = [
        beside | {"y": row, "text": f"{share:.0%}", "font": {"color": WARNING} if share >= 0.005 else {}}
        for row, share in enumerate(classes["unsupported"])
    ]
    names = [plain(shortened(name, 24)) for name in classes.index]
    layout = {
        "xaxis": {"title": "Share of the class's training components", "range": [0, 1], "tickformat": ".0%"},
        "yaxis": {"tickvals": rows, "ticktext": names, "range": [len(rows) - 0.5, -1.4], "showgrid": False},
        "annotations": [*shares, beside | {"y": -1, "text": "No overlap"}],
        "margin": _FRAME["margin"] | {"r": 75},  # type: ignore[operator]
        "height": _height(overlap),
    }
    return go.Figure(bars, _FRAME | layout)
