"""A what-if's results: its trees, a waterfall of contributions, a covariate's curve, and the gain from a budget."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from pyvis.network import Network

from compcate.analysis.wording import Terms, covariate_name, note_text, number
from compcate.plots.palette import EFFECT_SCALE, NEUTRAL, WARNING, model_colour, translucent
from compcate.plots.text import plain, shortened
from compcate.plots.trees.network import tree_network
from compcate.units.editable import Tree

if TYPE_CHECKING:
    from compcate.analysis.whatif import Attribution, Choice, Curve, WhatIf

_FRAME = {"margin": {"l": 10, "r": 10, "t": 28, "b": 10}, "height": 360, "showlegend": False}
_BARS = 12
_SHORT_ID = 5  # characters
_COLOUR = model_colour("compositional")


def _rows(tree: Tree, table: pd.DataFrame) -> pd.DataFrame:
    """The table's row for each node of the tree. Edits and charts name nodes by id, so a short one joins the class."""
    nodes = pd.DataFrame(
        [(name, component, parent or "") for name, (component, parent) in tree.shape.items()],
        columns=["node_id", "component", "parent_id"],
    )
    nodes = nodes.merge(table, how="left", on=["node_id", "component"])
    short = nodes["node_id"].str.len() <= _SHORT_ID
    return nodes.assign(component=nodes["component"].mask(short, nodes["component"] + " " + nodes["node_id"]))


def shown_values(what_if: "WhatIf", quantity: str) -> pd.Series:
    """What colours each row of `Answer.components`: the change that the edits made, or without any the value."""
    table = what_if.answer().components
    before, after = table[f"{quantity}_before"], table[f"{quantity}_after"]
    if not what_if.edits:
        return after
    return after - (before if what_if.assembly.hierarchical else before.mask(table["status"] == "added", 0))


def change_network(
    what_if: "WhatIf", quantity: str = "effect", arm: int = 0, width: int = 700, height: int = 640
) -> Network:
    """One arm's edited tree, with each node's own `y0`, `y1` or `effect` before beside after.

    A node with a note has a warning sign and border. One that is new, or that only this arm has, is dashed.
    """
    values, partly = shown_values(what_if, quantity), not what_if.treats_all
    nodes = _rows(what_if.arms[arm], what_if.answer().components.assign(value=values))
    captions = []
    for row in nodes.to_dict("records"):
        before, after = (number(row[f"{quantity}_{at}"], signed=quantity == "effect") for at in ("before", "after"))
        before = "new" if row["status"] == "added" else before
        marks = ["treated"] * (partly and row["treated"]) + ["⚠ unsupported"] * bool(row["note"])
        captions.append("\n".join([after if before == after else f"{before} → {after}", *marks]))
    dashed = (nodes["status"] == "added") | ~nodes["node_id"].isin(list(what_if.arms.shared))
    net = tree_network(nodes.assign(caption=captions, dashed=dashed), largest(values), width, height)
    for node, note in zip(net.nodes, nodes["note"], strict=True):
        if note:
            node["color"]["border"], node["borderWidth"] = WARNING, 3
            node["title"] += f"\n{note_text(note, what_if.model.arm_labels)}"
    return net


def largest(values: pd.Series) -> float:
    """The end of a colour scale."""
    return float(np.nan_to_num(values.abs().max()))


def contribution_network(
    what_if: "WhatIf", attribution: "Attribution", arm: int = 0, width: int = 700, height: int = 640
) -> Network:
    """One arm's tree, coloured by contribution. In a hierarchy the effect on a node's own outcome stands under it."""
    nodes = _rows(what_if.arms[arm], attribution.nodes)
    limit = largest(attribution.nodes["contribution"])
    shown = partial(number, signed=True, beside=limit)
    captions = [
        shown(share) + ("" if attribution.method == "additive" else f"\nown {shown(own)}")
        for share, own in zip(nodes["contribution"], nodes["own_effect"], strict=True)
    ]
    dashed = ~nodes["node_id"].isin(list(what_if.arms.shared))
    table = nodes.assign(value=nodes["contribution"], caption=captions, dashed=dashed)
    return tree_network(table, limit, width, height)


def waterfall(attribution: "Attribution", terms: Terms, *, by_class: bool = False) -> go.Figure:
    """Contributions, the largest first, as steps from 0 to the effect. The smallest of many share one bar."""
    table = attribution.classes if by_class else attribution.nodes
    table = table[table["contribution"] != 0].sort_values("contribution", key=abs, ascending=False, kind="stable")
    shown = table if len(table) <= _BARS + 1 else table.head(_BARS)
    names = shown["component"] if by_class else shown["component"] + " (" + shown["node_id"] + ")"
    labels, values = [plain(shortened(name, 34)) for name in names], shown["contribution"].tolist()
    details = [
        "" if np.isnan(low) else f"90%: {number(low, signed=True)} to {number(high, signed=True)}"
        for low, high in zip(shown["lower"], shown["upper"], strict=True)
    ]
    if rest := len(table) - len(shown):
        labels, details = [*labels, f"{rest:,} others"], [*details, ""]
        values.append(table["contribution"].iloc[_BARS:].sum())
    places = list(range(len(values) + 1))
    bars = go.Waterfall(
        orientation="h",
        y=places,
        x=[*values, 0],
        measure=["relative"] * len(values) + ["total"],
        text=[
            *(number(v, signed=True, beside=np.abs(values).max()) for v in values),
            number(attribution.effect, signed=True),
        ],
        hovertext=[*details, ""],
        hovertemplate="%{text}<br>%{hovertext}<extra></extra>",
        textposition="outside",
        cliponaxis=False,
        increasing={"marker": {"color": EFFECT_SCALE[-1]}},
        decreasing={"marker": {"color": EFFECT_SCALE[0]}},
        totals={"marker": {"color": NEUTRAL}},
        connector={"line": {"color": NEUTRAL, "width": 1}},
    )
    reach = np.cumsum([0, *values])
    margin = 0.3 * np.ptp(reach) or 1.0
    layout = {
        "xaxis": {
            "title": plain(terms.labelled("Contribution")),
            "range": [reach.min() - margin, reach.max() + margin],
        },
        "yaxis": {"tickvals": places, "ticktext": [*labels, "<b>The effect</b>"], "autorange": "reversed"},
        "height": 130 + 30 * len(places),
    }
    return go.Figure(bars, _FRAME | layout)


def _with_intervals(x: list[str] | list[int], table: pd.DataFrame, mode: str, text: list[str]) -> go.Scatter:
    return go.Scatter(
        x=x,
        y=table["effect"],
        error_y={"array": table["upper"] - table["effect"], "thickness": 1.2},
        mode=mode,
        text=text,
        marker={"color": _COLOUR, "size": 9},
        hovertemplate="%{text}<br>%{y:.3~g}<extra></extra>",
    )


def curve_figure(curve: "Curve", terms: Terms) -> go.Figure:
    """The unit's effect against the covariate, with its 90% band, the range seen in training and the present value."""
    points, seen = curve.points, curve.training
    now = points[points["value"] == curve.current]
    layout: dict[str, Any] = {
        "xaxis": {"title": plain(f"{covariate_name(curve.covariate)} of node {curve.node}"), "zeroline": False},
        "yaxis": {"title": plain(terms.labelled("The unit's effect"))},
    }
    if seen.levels:
        levels = [plain(level) for level in points["value"]]
        layout["xaxis"]["type"] = "category"
        traces = [_with_intervals(levels, points, "markers", levels)]
        now = now.assign(value=now["value"].map(plain))
    else:
        points = points[points["value"] > 0] if seen.long_tailed else points
        x, band = points["value"], {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
        traces = [
            go.Scatter(x=x, y=points["lower"], **band),
            go.Scatter(x=x, y=points["upper"], fill="tonexty", fillcolor=translucent(_COLOUR, 0.22), **band),
            go.Scatter(
                x=x,
                y=points["effect"],
                mode="lines",
                line={"color": _COLOUR},
                hovertemplate="%{x:.4~g}: %{y:.3~g}<extra></extra>",
            ),
        ]
        layout["xaxis"]["type"] = "log" if seen.long_tailed else "linear"
        shade = {"fillcolor": translucent(NEUTRAL, 0.15), "line": {"width": 0}, "layer": "below"}
        label = {"text": "seen in training", "textposition": "top center", "font": {"color": NEUTRAL}}
        span = {"x0": max(seen.low, x.min()), "x1": seen.high, "y0": 0, "y1": 1, "yref": "paper"}
        layout |= {"shapes": [{"type": "rect", "label": label} | span | shade]}
    marker = {"color": WARNING, "size": 12, "symbol": "diamond"}
    present = go.Scatter(
        x=now["value"], y=now["effect"], mode="markers+text", text="now", textposition="top center", marker=marker
    )
    return go.Figure([*traces, present.update(hoverinfo="skip")], _FRAME | layout)


def budget_figure(choice: "Choice", whole_effect: float, terms: Terms) -> go.Figure:
    """The effect of the best choice at each budget, beside that of treating everything."""
    budgets = choice.budgets
    text = [plain(shortened(", ".join(parts), 80)) or "nothing" for parts in budgets["parts"]]
    inward = "top" if whole_effect > 0 else "bottom"
    label = {"text": "treating everything", "textposition": "start", "yanchor": inward, "font": {"color": NEUTRAL}}
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": whole_effect, "y1": whole_effect, "label": label}
    layout = {
        "xaxis": {"title": "Budget (parts)", "dtick": 1 + len(budgets) // 12, "range": [0.5, len(budgets) + 0.5]},
        "yaxis": {"title": plain(terms.labelled("Effect of the best choice")), "rangemode": "tozero"},
        "shapes": [line | {"line": {"color": NEUTRAL, "dash": "dash", "width": 1.5}}],
    }
    return go.Figure(_with_intervals(budgets["budget"].tolist(), budgets, "lines+markers", text), _FRAME | layout)
