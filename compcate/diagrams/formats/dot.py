"""Graphviz's DOT, read by pydot. `latent=true` or `observed=no` marks a latent, and `dir=both` a hidden cause."""

import re
import threading
from collections.abc import Iterable, Mapping
from itertools import accumulate, product
from typing import Any

import pydot
from pydot.dot_parser import GraphParser
from pyparsing import ParseBaseException

from compcate.diagrams.diagram import Diagram, Edge
from compcate.errors import InputError, LimitError, quoted

MAX_CHARACTERS = 200_000
_MAX_NESTING = 4  # pydot's time doubles with each level
_PARSER_IN_USE = threading.Lock()


def _text(word: object) -> str:
    """An identifier without its quotes or its port."""
    if match := re.match(r'"((?:[^"\\]|\\.)*)"', str(word), re.DOTALL):
        return match[1].replace('\\"', '"')
    return str(word).split(":")[0]


def _settings(item: Mapping[str, Any], defaults: dict[str, str]) -> dict[str, str]:
    return defaults | {_text(key): _text(value).lower() for key, value in item["attributes"].items()}


class _Walk:
    def __init__(self) -> None:
        self.nodes: dict[str, dict[str, str]] = {}
        self.edges: list[Edge] = []
        self.confounded: list[Edge] = []

    def graph(self, graph: Mapping[str, Any], defaults: dict[str, dict[str, str]]) -> list[str]:
        """Read a graph or a subgraph in the file's order, and return the names in it."""
        defaults, names = dict(defaults), []
        items = [item for kind in ("nodes", "edges", "subgraphs") for same in graph[kind].values() for item in same]
        for item in sorted(items, key=lambda item: item["sequence"]):
            if item["type"] == "edge":
                tails, heads = (self.end(point, defaults) for point in item["points"])
                self.edge(tails, heads, _settings(item, defaults["edge"]).get("dir", "forward"))
                names += tails + heads
            elif item["type"] != "node":
                names += self.graph(item, defaults)
            elif item["name"] in defaults:
                defaults[item["name"]] = _settings(item, defaults[item["name"]])
            else:
                (name,) = self.end(item["name"], defaults)
                self.nodes[name] = _settings(item, self.nodes[name])
                names.append(name)
        return names

    def end(self, point: Any, defaults: dict[str, dict[str, str]]) -> list[str]:
        if isinstance(point, Mapping):
            return self.graph(point, defaults)
        if not _text(point):
            raise InputError("a variable's name is empty.")
        self.nodes.setdefault(_text(point), defaults["node"])
        return [_text(point)]

    def edge(self, tails: list[str], heads: list[str], direction: str) -> None:
        if direction == "none":
            raise InputError(f"the edge from {quoted(' '.join(tails))} to {quoted(' '.join(heads))} has no direction.")
        pairs = product(heads, tails) if direction == "back" else product(tails, heads)
        (self.confounded if direction == "both" else self.edges).extend(pairs)


def parse_dot(text: str, latent: Iterable[str] = ()) -> Diagram:
    depth = max(accumulate((sign in "{") - (sign in "}") for sign in text), default=0)
    if len(text) > MAX_CHARACTERS or depth > _MAX_NESTING:
        raise LimitError(f"past DOT's limit of {MAX_CHARACTERS:,} characters and {_MAX_NESTING} levels of braces.")
    try:
        with _PARSER_IN_USE:
            graphs = list(GraphParser.parser.parse_string(text, parse_all=True))
    except ParseBaseException as error:
        raise InputError(f"line {error.lineno}: is not valid DOT, at or after {quoted(error.line.strip())}.") from None
    except (pydot.Error, RecursionError, TypeError, ValueError, AttributeError):
        raise InputError("is not valid DOT.") from None
    if len(graphs) != 1:
        raise InputError(f"holds {len(graphs)} graphs, not one.")
    walk = _Walk()
    walk.graph(graphs[0].obj_dict, {"node": {}, "edge": {}, "graph": {}})
    no = ("false", "no", "0")
    marked = [
        n for n, about in walk.nodes.items() if about.get("latent", "no") not in no or about.get("observed") in no
    ]
    return Diagram.from_edges(walk.edges, walk.confounded, [*marked, *latent], walk.nodes)
