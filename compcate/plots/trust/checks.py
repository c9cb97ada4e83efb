"""The evidence behind each check's verdict, as the dashboard and the report show it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from compcate.analysis.trust import Checks, Policy
from compcate.analysis.trust.questions.average import Average
from compcate.analysis.trust.questions.factual import Factual
from compcate.analysis.trust.questions.placebo import Placebo
from compcate.analysis.trust.questions.ranking import Ranking
from compcate.analysis.trust.questions.sensitivity import Sensitivity
from compcate.analysis.trust.results import FOR_EACH_ARM
from compcate.analysis.wording import Terms, number, percent
from compcate.plots.effects import effect_range
from compcate.plots.palette import ARM_COLOURS, NEUTRAL, WARNING, model_colour, translucent
from compcate.plots.text import plain, shortened
from compcate.plots.trust.overlap import class_overlap_figure, unit_overlap_figure

_FRAME = {
    "margin": {"l": 10, "r": 10, "t": 40, "b": 10},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    "height": 340,
}
_MOST_CLASSES = 25
_LINE = model_colour("compositional")


@dataclass(frozen=True, eq=False)
class Exhibit:
    name: str  # for its files
    title: str
    figure: go.Figure
    data: pd.DataFrame


def exhibits(checks: Checks, name: str) -> list[Exhibit]:
    """The charts of one check, by its name in `QUESTIONS`, for the arm `checks.treated`."""
    shown = _exhibits(checks, name)
    if len(checks.by_arm) > 1 and name in FOR_EACH_ARM:
        return [replace(each, name=f"{each.name}-{checks.treated}") for each in shown]
    return shown


def _exhibits(checks: Checks, name: str) -> list[Exhibit]:
    result, terms = getattr(checks, name), checks.pair_terms
    if name == "overlap":
        by_unit, by_class = unit_overlap_figure(result, terms.arms), class_overlap_figure(result, terms.arms)
        return [
            Exhibit("overlap-of-units", "How likely was each unit to be treated?", by_unit, result.units),
            Exhibit("overlap-of-classes", "Is each class in both arms?", by_class, result.classes),
        ]
    match result:
        case Factual() if len(result.classes):
            return [_class_errors(result, terms)]
        case Ranking():
            return [_ranking(result, terms)]
        case Average():
            return [_averages(result, terms)]
        case Sensitivity() if result.effect.excludes_zero:
            return [_sensitivity(result, terms)]
        case Placebo():
            return [_placebo(result, terms)]
    return []


def _bars(names: list[str], values: list[float], colours: list[str], texts: list[str], axis: str) -> go.Figure:
    rows = list(range(len(names)))
    bars = go.Bar(
        x=values, y=rows, orientation="h", marker_color=colours, text=texts, textposition="outside", hoverinfo="skip"
    )
    layout = {
        "xaxis": {"title": plain(axis), "range": [0, 1.45 * max(values) or 1]},
        "yaxis": {"tickvals": rows, "ticktext": names, "range": [len(rows) - 0.5, -0.5], "showgrid": False},
        "margin": {"l": 10, "r": 10, "t": 28, "b": 10},
        "height": 110 + 28 * len(rows),
    }
    return go.Figure(bars.update(cliponaxis=False), _FRAME | layout)


def _class_errors(factual: Factual, terms: Terms) -> Exhibit:
    shown = factual.classes.head(_MOST_CLASSES)
    figure = _bars(
        [plain(shortened(name, 24)) for name in shown.index],
        shown["error"].tolist(),
        [WARNING if poor else _LINE for poor in shown["poor"]],
        [f"{percent(share)} explained" for share in shown["explained"]],
        terms.labelled("Typical error on held-out components"),
    )
    return Exhibit("class-errors", "How far off is each class?", figure, factual.classes)


def _ranking(ranking: Ranking, terms: Terms) -> Exhibit:
    table, scored = ranking.table, np.isfinite(ranking.constant_score)
    values = [*table["score"], ranking.constant_score] if scored else table["factual_error"].tolist()
    figure = _bars(
        [*(ranking.labels[name] for name in table.index), "One average for all"][: len(values)],
        values,
        [*map(model_colour, table.index), NEUTRAL][: len(values)],
        [number(value) for value in values],
        terms.labelled("Doubly robust score" if scored else "Error on held-out units") + "; less is better",
    )
    return Exhibit("ranking", "Which model comes closest?", figure, table)


def _averages(average: Average, terms: Terms) -> Exhibit:
    estimates = {"All units": average.effect}
    if average.unsupported and average.with_overlap:
        estimates["Units with overlap"] = average.with_overlap
    rows = {name: (each.value, each.lower, each.upper) for name, each in estimates.items()}
    rows["Plain difference"] = (average.naive, np.nan, np.nan)
    data = pd.DataFrame.from_dict(rows, "index", columns=["effect", "lower", "upper"]).rename_axis("estimate")
    points = go.Scatter(
        x=data["effect"],
        y=data.index,
        mode="markers",
        marker={"size": 11, "color": [*[_LINE] * len(estimates), NEUTRAL]},
        error_x={"array": data["upper"] - data["effect"], "arrayminus": data["effect"] - data["lower"], "color": _LINE},
        hovertemplate="%{x:.3~g}<extra></extra>",
    )
    layout = {
        "xaxis": {"title": plain(terms.labelled("Average effect") + ", with its 90% interval"), "rangemode": "tozero"},
        "yaxis": {"range": [len(data) - 0.5, -0.5]},
        "shapes": [_zero("x")],
        "height": 220,
    }
    return Exhibit("average", "What does adjusting change?", go.Figure(points, _FRAME | layout), data)


def _zero(axis: str) -> dict[str, object]:
    other = "y" if axis == "x" else "x"
    ends = {f"{axis}0": 0, f"{axis}1": 0, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    return {"type": "line", "line": {"color": NEUTRAL, "width": 1.5, "dash": "dash"}} | ends


def _band(x: pd.Index, lower: pd.Series, upper: pd.Series, name: str, opacity: float) -> go.Scatter:
    return go.Scatter(
        x=[*x, *x[::-1]],
        y=[*lower, *upper[::-1]],
        name=name,
        mode="lines",
        line_width=0,
        fill="toself",
        fillcolor=translucent(_LINE, opacity),
        hoverinfo="skip",
    )


def _sensitivity(sensitivity: Sensitivity, terms: Terms) -> Exhibit:
    effect, erase = sensitivity.effect, min(sensitivity.to_erase, 0.999)
    strength = np.linspace(0, min(1.5 * erase, (3 * erase + 1) / 4), 50)
    bias = sensitivity.bias(strength)
    columns = {"least": effect.value - bias, "most": effect.value + bias}
    data = pd.DataFrame(columns | {"lower": effect.lower - bias, "upper": effect.upper + bias})
    data.index = pd.Index(strength, name="strength")
    traces = [
        _band(data.index, data["least"], data["most"], "Possible average", 0.4),
        _band(data.index, data["lower"], data["upper"], "With its 90% interval", 0.18),
        go.Scatter(x=[erase], y=[0], mode="markers", marker={"color": WARNING, "size": 11}, name="Could be erased"),
    ]
    layout = {
        "xaxis": {"title": "Share of the unexplained that a hidden cause explains", "tickformat": ".1~%"},
        "yaxis": {"title": plain(terms.labelled("Average effect"))},
        "shapes": [_zero("y")],
    }
    title = "How far could a hidden confounder move the average?"
    return Exhibit("sensitivity", title, go.Figure(traces, _FRAME | layout), data)


def _placebo(placebo: Placebo, terms: Terms) -> Exhibit:
    low, high = effect_range(pd.Series(np.concatenate([placebo.effects, placebo.real_effects])))
    edges = np.linspace(low, high, 41)
    sides = {"real": placebo.real_effects, "placebo": placebo.effects}
    counts = {name: np.histogram(values.clip(low, high), edges)[0] for name, values in sides.items()}
    data = pd.DataFrame(counts, pd.Index((edges[1:] + edges[:-1]) / 2, name="effect"))
    bars = [
        go.Bar(x=data.index, y=data[column], name=name, marker_color=colour, opacity=0.75)
        for column, name, colour in (("real", plain(terms.arms[1]), ARM_COLOURS[1]), ("placebo", "Placebo", NEUTRAL))
    ]
    layout = {
        "xaxis": {"title": plain(terms.labelled("Estimated effect on a held-out unit"))},
        "yaxis": {"title": "Units"},
        "barmode": "overlay",
        "bargap": 0.05,
    }
    return Exhibit("placebo", "Do the real effects stand out from a placebo's?", go.Figure(bars, _FRAME | layout), data)


def policy_exhibit(policy: Policy, terms: Terms) -> Exhibit:
    curve, hover = policy.curve, "%{x:.0%} treated: %{y:.3~g}<extra></extra>"
    chosen = {"x": [policy.decisions["treat"].mean()], "y": [policy.over_none.value], "hovertemplate": hover}
    by_chance = {"x": [0, 1], "y": [0, curve["gain"].iloc[-1]], "line": {"color": NEUTRAL, "dash": "dash"}}
    traces = [
        _band(curve.index, curve["lower"], curve["upper"], "90% interval", 0.18),
        go.Scatter(
            x=curve.index, y=curve["gain"], mode="lines", line_color=_LINE, name="Best first", hovertemplate=hover
        ),
        go.Scatter(by_chance, mode="lines", name="By chance", hoverinfo="skip"),
        go.Scatter(chosen, mode="markers", marker={"color": WARNING, "size": 11}, name="This choice", cliponaxis=False),
    ]
    layout = {
        "xaxis": {"title": "Share of units treated", "tickformat": ".0%", "range": [0, 1]},
        "yaxis": {"title": plain(terms.labelled("Mean gain over treating none"))},
        "margin": {"l": 10, "r": 25, "t": 40, "b": 10},
    }
    return Exhibit("policy", "What does treating more units gain?", go.Figure(traces, _FRAME | layout), curve)
