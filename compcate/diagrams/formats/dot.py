"""Graphviz's DOT, read by pydot. `latent=true` or `observed=no` marks a latent, and `dir=both` a hidden cause."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import accumulate, product
from typing import Any

import pydot
from pydot.dot_parser import GraphParser
from pyparsing import ParseBaseException

from compcate.diagrams.diagram import Diagram, Edge
from compcate.diagrams.formats.marks import marked_diagram
from compcate.errors import InputError, LimitError, quoted

MAX_CHARACTERS = 200_000
_MAX_NESTING = 4  # pydot's time doubles with each level
_PARSER_IN_USE = threading.Lock()
_NO = ("false", "no", "0")
_HIDDEN_LABEL = re.compile(r"(unobserved|unmeasured|latent|hidden)( (confounder|variable|cause)s?)?", re.IGNORECASE)
_NUMBERED = re.compile(r"(n|node)?_?[0-9]+")  # what programs call a node that they name by its label


def _text(word: object) -> str:
    """An identifier without its quotes or its port."""
    if match := re.match(r'"((?:[^"\\]|\\.)*)"', str(word), re.DOTALL):
        return match[1].replace('\\"', '"')
    return str(word).split(":")[0]


def _settings(item: Mapping[str, Any], defaults: dict[str, str]) -> dict[str, str]:
    return defaults | {_text(key): _text(value) for key, value in item["attributes"].items()}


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
                self.edge(tails, heads, _settings(item, defaults["edge"]))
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

    def edge(self, tails: list[str], heads: list[str], settings: dict[str, str]) -> None:
        """An edge means what is drawn: `dir` says which ends have an arrow, and each end's shape may be none."""
        if "invis" in settings.get("style", ""):  # only there to steer the layout
            return
        direction = settings.get("dir", "forward").lower()
        tail = settings.get("arrowtail", "normal").lower() if direction in ("back", "both") else "none"
        head = settings.get("arrowhead", "normal").lower() if direction in ("forward", "both") else "none"
        edge = f"the edge from {quoted(' '.join(tails))} to {quoted(' '.join(heads))}"
        if tail == head == "none":
            raise InputError(f"{edge} has no direction.")
        if "odot" in (tail, head):
            raise InputError(f"{edge} ends in a circle, which leaves its direction open.")
        pairs = product(heads, tails) if head == "none" else product(tails, heads)
        (self.edges if "none" in (tail, head) else self.confounded).extend(pairs)

    def diagram(self, latent: Iterable[str]) -> Diagram:
        """A label is the variable's name where the identifier is a mere number or misleads, and else a second name."""
        labels = {name: _label(about.get("label", "")) or name for name, about in self.nodes.items()}
        marks = {name: _marks(about, labels[name]) for name, about in self.nodes.items()}
        uses = Counter(labels.values())
        labels = {name: label for name, label in labels.items() if label != name and uses[label] == 1}
        by_label = {label: name for name, label in labels.items() if label not in self.nodes}
        diagram = marked_diagram(self.edges, self.confounded, marks, [by_label.get(name, name) for name in latent])
        diagram = replace(diagram, aliases=labels)
        if len(by_label) < len(labels) or all(map(_NUMBERED.fullmatch, labels)):
            return diagram.renamed(labels)
        return diagram


def _label(text: str) -> str:
    """Without HTML's tags or the escapes that break lines. A label that stands for the identifier is none."""
    text = re.sub(r"<[^<>]*>", " ", text[1:-1]) if text.startswith("<") and text.endswith(">") else text
    return "" if "\\N" in text else " ".join(re.sub(r"\\[nlr]", " ", text).split())


def _marks(settings: dict[str, str], label: str) -> set[str]:
    marks = {key for key in ("latent", "exposure", "outcome", "selected") if settings.get(key, "0").lower() not in _NO}
    hidden = settings.get("observed", "").lower() in _NO or ("label" in settings and _HIDDEN_LABEL.fullmatch(label))
    return marks | {"latent"} if hidden else marks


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
    return walk.diagram(latent)
