"""A unit's tree as a pyvis network, coloured by a value on each node."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyvis.network import Network

from compcate.arrays import FloatArray, IntArray
from compcate.plots.palette import NEUTRAL, effect_colours, ink_on
from compcate.plots.text import shortened
from compcate.plots.trees import layout
from compcate.units import trees

HEIGHTS = (280, 640)  # of a drawing, in pixels
_MARGIN = 50
_SMALLEST_READABLE = 0.62  # of a box's full size
_LINE, _LETTER = 15.5, 7.0  # of a box's text, in pixels
_NAME_LETTERS = 15
_NAMED_DOTS = 5
_LEAST_GAP = 12  # between dots, in pixels


@dataclass(frozen=True, eq=False)
class _Places:
    x: FloatArray
    y: FloatArray
    height: int
    dot: float = 0.0  # the radius of nodes that are too many to be boxes


def tree_network(nodes: pd.DataFrame, limit: float, width: int = 700, height: int = HEIGHTS[1]) -> Network:
    """One tree, laid out for a drawing of about `width` by at most `height` pixels.

    `nodes` has `node_id`, `parent_id` (empty at the root), `component`, `value` (coloured from -limit to limit),
    `caption` (lines under the class) and optionally `dashed`. Small trees are labelled boxes. Large ones are dots,
    which show their labels on hover and when zoomed, and always for the largest values.
    """
    ids = nodes["node_id"].tolist()
    parent = pd.Index(ids).get_indexer(nodes["parent_id"])
    labels = [
        "\n".join([*textwrap.wrap(shortened(name, 2 * _NAME_LETTERS), _NAME_LETTERS), *caption.splitlines()])
        for name, caption in zip(nodes["component"], nodes["caption"], strict=True)
    ]
    places = _place(parent, labels, width, height)
    values = nodes["value"].to_numpy(float)
    colours = effect_colours(values, limit)
    dashed = nodes["dashed"].tolist() if "dashed" in nodes else [False] * len(nodes)
    named = _largest_apart(values, places)

    net = Network(height=f"{places.height}px", directed=True, cdn_resources="in_line")
    for row, (name, caption) in enumerate(zip(nodes["component"], nodes["caption"], strict=True)):
        look: dict[str, Any]
        shape = "dot" if parent[row] >= 0 else "square"
        if not places.dot:
            look = {"shape": "box", "margin": 6, "font": {"size": 14, "color": ink_on(colours[row])}}
        elif row in named:
            font = {"size": 12, "color": ink_on(colours[row]), "background": colours[row]}
            look = {"shape": shape, "size": places.dot * 1.4, "font": font}
            labels[row] = " ".join(["", shortened(name, _NAME_LETTERS), *caption.splitlines()[:1], ""])
        else:
            look = {"shape": shape, "size": places.dot, "font": {"size": 3}}
        net.add_node(
            ids[row],
            labels[row],
            title=f"{name} ({ids[row]})\n{caption}",
            x=round(float(places.x[row]), 1),
            y=round(float(places.y[row]), 1),
            color={"background": colours[row], "border": NEUTRAL},
            borderWidth=2.5 if dashed[row] and not places.dot else 1,
            shapeProperties={"borderDashes": [5, 4] if dashed[row] else False},
            **look,
        )
    for row in np.flatnonzero(parent >= 0).tolist():
        net.add_edge(ids[row], ids[parent[row]], arrows={"to": {"enabled": not places.dot, "scaleFactor": 0.45}})
    net.options = {
        "physics": {"enabled": False},
        "interaction": {"dragNodes": False},
        "nodes": {"scaling": {"label": {"drawThreshold": 8 if places.dot else 3}}},
        "edges": {"smooth": False, "width": 1 if places.dot else 1.4, "color": {"color": NEUTRAL, "inherit": False}},
    }
    return net


def _place(parent: IntArray, labels: list[str], width: int, height: int) -> _Places:
    across, level = layout.tidy(parent), trees.depths(parent) - 1.0
    breadth, levels = across.max() + 1, level.max() + 1
    box_width = _LETTER * max(len(line) for label in labels for line in label.split("\n")) + 16
    box_height = _LINE * max(label.count("\n") + 1 for label in labels) + 10
    room, heights = (width - _MARGIN, height - _MARGIN), (min(HEIGHTS[0], height), height)

    def scale(x: FloatArray, y: FloatArray) -> float:
        return min(room[0] / float(np.ptp(x) + box_width), room[1] / float(np.ptp(y) + box_height), 1.0)

    upright = (across * (box_width + 8), level * (box_height + 20))
    sideways = (-level * (box_width + 22), across * (box_height + 6))
    x, y = upright if 1.15 * scale(*upright) >= scale(*sideways) else sideways
    if scale(x, y) >= _SMALLEST_READABLE:
        return _Places(x, y, int(np.clip(scale(x, y) * (np.ptp(y) + box_height) + _MARGIN + 20, *heights)))
    is_tall = levels > breadth or room[1] / levels < _LEAST_GAP
    if room[1] / levels < _LEAST_GAP:
        across, level = layout.folded(across, level)
        breadth, levels = across.max() + 1, level.max() + 1
    gap = min(room[0] / breadth, room[1] / levels)
    if gap >= _LEAST_GAP or is_tall:
        gap = max(gap, _LEAST_GAP)
        x, y = across * np.clip(room[0] / breadth, gap, 90), level * np.clip(room[1] / levels, gap, 70)
        return _Places(x, y, int(np.clip(np.ptp(y) + 2 * _MARGIN, *heights)), min(0.4 * gap, 11))
    x, y = layout.radial(parent)
    leaves = len(parent) - len(np.unique(parent)) + 1
    radius = min(room) / 2
    return _Places(x * radius, y * radius, height, float(np.clip(2.7 * radius / leaves, 2, 8)))


def _largest_apart(values: FloatArray, places: _Places) -> list[int]:
    """The rows of the largest values whose labels would not cover each other."""
    chosen: list[int] = []
    for row in np.argsort(-np.abs(values))[: 2 * _NAMED_DOTS]:
        near = (abs(places.x[chosen] - places.x[row]) < 130) & (abs(places.y[chosen] - places.y[row]) < 28)
        if not near.any() and not np.isnan(values[row]):
            chosen.append(int(row))
    return chosen[:_NAMED_DOTS]
