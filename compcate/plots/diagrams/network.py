"""A causal diagram as a pyvis network, with the variables of a query marked."""

from functools import lru_cache
from typing import Any

import networkx as nx
import numpy as np
from pyvis.network import Network

from compcate.diagrams import Diagram, Hedge, Query
from compcate.diagrams.diagram import Edge, Names
from compcate.errors import LimitError
from compcate.plots.palette import NEUTRAL, UNKNOWN, WARNING, ink_on
from compcate.plots.text import shortened

MAX_DRAWN = 200
ROLE_COLOURS = {"do": "#1f66ac", "outcome": "#c2540a", "given": "#6cc5b4", "observed": "#eceef1"}
_NAME_LETTERS = 18


def diagram_network(diagram: Diagram, query: Query | None = None, hedge: Hedge | None = None) -> Network:
    """Latents are grey ovals with dashed edges. The edges that make up `hedge` are drawn heavy."""
    if len(diagram.parents) > MAX_DRAWN:
        raise LimitError(f"A diagram of more than {MAX_DRAWN} variables is not drawn.")
    roles = {name: role for role in ("do", "outcome", "given") for name in getattr(query, role, ())}
    ends = (query.conditions[0], query.outcome[0]) if query and query.conditions else None
    places = _layout(tuple(diagram.parents), tuple(diagram.edges), ends)
    # A latent that stands for a <-> edge has a long made-up name, which says nothing that the drawing does not.
    labels = {
        name: "U" if name in diagram.latents and name.startswith("U_") else shortened(name, _NAME_LETTERS)
        for name in diagram.parents
    }
    spacing = _spacing(places, np.array([len(label) for label in labels.values()]))
    net = Network(directed=True, cdn_resources="in_line")
    for name, place in zip(diagram.parents, places * spacing, strict=True):
        role = "latent" if name in diagram.latents else roles.get(name, "observed")
        look: dict[str, Any]
        if role == "latent":
            look = {"color": {"background": UNKNOWN, "border": NEUTRAL}, "shape": "ellipse", "borderWidth": 2}
            look["font"] = {"size": 16, "color": ink_on(UNKNOWN)}
            look["shapeProperties"] = {"borderDashes": [4, 3]}
        else:
            fill = ROLE_COLOURS[role]
            look = {"color": {"background": fill, "border": NEUTRAL}, "shape": "box", "margin": 9}
            look["font"] = {"size": 18, "color": ink_on(fill)}
        net.add_node(name, labels[name], title=f"{name} ({role})", x=round(place.real), y=round(place.imag), **look)
    blocked = set(hedge.larger if hedge else ())
    blocked |= {name for name in diagram.latents if len(blocked.intersection(diagram.children[name])) > 1}
    for parent, name in diagram.edges:
        heavy = {"color": WARNING, "width": 3} if {parent, name} <= blocked else {}
        net.add_edge(parent, name, dashes=parent in diagram.latents, **heavy)
    net.options = {
        "physics": {"enabled": False},
        "nodes": {"scaling": {"label": {"drawThreshold": 3}}},
        "edges": {"smooth": False, "width": 1.6, "arrows": {"to": {"scaleFactor": 0.7}}},
    }
    return net


def _spacing(places: np.ndarray, letters: np.ndarray) -> float:
    """Pixels for an edge of length 1: more where boxes would overlap, up to twice the usual."""
    usual = 75 + 6 * letters.max()
    one, other = np.triu_indices(len(places), 1)
    gaps, widths = places[one] - places[other], 30 + 5 * (letters[one] + letters[other])
    room = np.maximum(np.abs(gaps.real) / widths, np.abs(gaps.imag) / 50).min(initial=1)
    return float(max(usual, 1 / max(room, 0.5 / usual)))


@lru_cache(maxsize=16)
def _layout(names: Names, edges: tuple[Edge, ...], ends: Edge | None) -> np.ndarray:
    """Places as complex numbers, with edges about 1 long, lying along the page with the cause left of the outcome."""
    if len(names) == 1:
        return np.zeros(1, complex)
    graph = nx.Graph(edges)
    graph.add_nodes_from(names)
    steps = nx.floyd_warshall_numpy(graph, names)
    steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() + 1
    steps **= 0.85  # lets long chains bend to fill the drawing
    distances = {name: dict(zip(names, row, strict=True)) for name, row in zip(names, steps, strict=True)}

    def attempt(seed: int) -> tuple[float, np.ndarray]:
        found = nx.kamada_kawai_layout(graph, distances, nx.spring_layout(graph, seed=seed))
        places = np.array([complex(*found[name]) for name in names])
        ratio = (np.abs(places[:, None] - places) / (steps + np.eye(len(names))))[steps > 0]
        return ratio.std() / ratio.mean(), places / ratio.mean()

    places = min(map(attempt, range(5 if len(names) < 30 else 1)), key=lambda found: round(found[0], 4))[1]
    places = places - places.mean()
    onward = places[names.index(ends[1])] - places[names.index(ends[0])] if ends else 1
    long_axis = np.sqrt((places**2).sum() / (np.abs(places) ** 2).sum())  # of length 0 for a round layout, 1 for a line
    level = long_axis if abs(long_axis) > 0.5 else onward
    return places * np.exp(-1j * np.angle(level if (onward / level).real >= 0 else -level))
