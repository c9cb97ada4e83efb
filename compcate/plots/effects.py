"""A model's effects on many units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from compcate.plots.palette import NEUTRAL, model_colour
from compcate.plots.text import plain, shortened

_FRAME = {"margin": {"l": 10, "r": 10, "t": 28, "b": 10}, "height": 310, "showlegend": False}
_TAIL = 0.005
WILD = 5  # times the usual spread; beyond that, the other models would share a fifth of the axis


def effect_range(effects: pd.Series) -> tuple[float, float]:
    """Limits that several figures can share, and that a few extreme units do not stretch."""
    low, high = effects.quantile([_TAIL, 1 - _TAIL]).fillna(0)
    margin = 0.1 * (high - low) or 1.0
    return low - margin, high + margin


def shared_range(effects: Sequence[pd.Series]) -> tuple[float, float]:
    """Limits for several models' effects, which one wild model does not stretch."""
    ranges = np.array([effect_range(each) for each in effects if each.notna().any()] or [(-1.0, 1.0)])
    widths = ranges[:, 1] - ranges[:, 0]
    tame = ranges[widths <= WILD * np.quantile(widths, 0.5, method="lower")]
    return float(tame.min()), float(tame.max())


def _axis(name: str, unit: str) -> str:
    return f"{name} ({plain(unit)})" if unit else name


def predicted_against_true(
    predictions: pd.DataFrame, model: str, unit: str = "", limits: tuple[float, float] | None = None
) -> go.Figure:
    """A point per unit, from the columns `effect` and `truth`. One beyond the limits is a cross at the edge."""
    known = predictions.dropna(subset=["effect", "truth"])
    low, high = limits or effect_range(known["truth"])
    values = known[["truth", "effect"]].to_numpy(float)
    shown = values.clip(low, high)
    beyond = (shown != values).any(axis=1)
    names = np.array([plain(shortened(name, 40)) for name in known.index], object)
    points = [
        go.Scatter(
            x=shown[which, 0],
            y=shown[which, 1],
            customdata=values[which],
            text=names[which],
            mode="markers",
            marker={"color": model_colour(model), "size": 5, "opacity": 0.55, "symbol": symbol},
            cliponaxis=False,
            hovertemplate="%{text}<br>true %{customdata[0]:.3~g}<br>predicted %{customdata[1]:.3~g}<extra></extra>",
        )
        for which, symbol in ((~beyond, "circle"), (beyond, "x"))
    ]
    diagonal = {"type": "line", "x0": low, "y0": low, "x1": high, "y1": high}
    layout = {
        "xaxis": {"title": _axis("True effect", unit), "range": [low, high], "zeroline": False},
        "yaxis": {"title": _axis("Predicted effect", unit), "range": [low, high], "zeroline": False},
        "shapes": [diagonal | {"line": {"color": NEUTRAL, "width": 1.5, "dash": "dash"}}],
    }
    return go.Figure(points, _FRAME | layout)


def effect_histogram(
    predictions: pd.DataFrame, model: str, unit: str = "", limits: tuple[float, float] | None = None
) -> go.Figure:
    """The spread of predicted effects, for data without truth. The outermost bars hold all that lies beyond them."""
    effects = predictions["effect"].dropna()
    low, high = limits or effect_range(effects)
    counts, edges = np.histogram(effects.clip(low, high), 30, (low, high))
    bars = go.Bar(x=(edges[:-1] + edges[1:]) / 2, y=counts, marker_color=model_colour(model))
    layout = {"xaxis": {"title": _axis("Predicted effect", unit)}, "yaxis": {"title": "Test units"}, "bargap": 0.05}
    return go.Figure(bars, _FRAME | layout)
