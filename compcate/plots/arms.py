"""One unit under each of several arms, and the classes in which an arm gains."""

import pandas as pd
import plotly.graph_objects as go

from compcate.analysis.wording import Terms
from compcate.plots.palette import NEUTRAL, model_colour
from compcate.plots.text import plain, shortened

_CLASSES = 8  # those that gain or lose most
_LETTERS = 36


def arms_figure(outcomes: pd.DataFrame, chosen: str, terms: Terms, true: str = "True") -> go.Figure:
    """`outcomes` has a row for each arm's name, with `predicted` and perhaps `true`."""
    names = [plain(shortened(name, _LETTERS)) for name in outcomes.index]
    names = [f"<b>{name}</b>" if arm == chosen else name for arm, name in zip(outcomes.index, names, strict=True)]
    title = terms.labelled(terms.outcome[:1].upper() + terms.outcome[1:])
    return _bars(names, outcomes["predicted"], outcomes.get("true"), title, true)


def gains_figure(gains: pd.DataFrame, terms: Terms, true: str = "True") -> go.Figure:
    """From the table of `where_the_gain_is`."""
    shown = gains[gains.index.isin(gains["gain"].abs().nlargest(_CLASSES).index)]
    names = [plain(shortened(name, _LETTERS)) for name in shown["component"]]
    return _bars(names, shown["gain"], shown.get("true_gain"), terms.labelled("Gain"), true)


def _bars(names: list[str], predicted: pd.Series, truth: pd.Series | None, title: str, true: str) -> go.Figure:
    series = [("Predicted", predicted, model_colour("compositional")), (true, truth, NEUTRAL)]
    places = list(range(len(names)))
    bars = [
        go.Bar(x=values, y=places, name=name, orientation="h", marker_color=colour, hovertemplate="%{x:.3~g}")
        for name, values, colour in series
        if values is not None
    ]
    layout = {
        "xaxis": {"title": plain(title)},
        "yaxis": {"tickvals": places, "ticktext": names, "autorange": "reversed"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "margin": {"l": 10, "r": 10, "t": 28, "b": 10},
        "height": max(290, 110 + 24 * len(names)),
        "showlegend": True,
    }
    return go.Figure(bars, layout)
