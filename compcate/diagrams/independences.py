"""The conditional independences that a diagram implies among its observed variables."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import networkx as nx

from compcate.diagrams.diagram import Diagram, Edge, Names
from compcate.errors import listed, quoted


@dataclass(frozen=True)
class Independence:
    """`first` comes before `second` in the diagram's order."""

    first: str
    second: str
    given: Names

    def holds_in(self, diagram: Diagram) -> bool:
        return diagram.separated([self.first], [self.second], self.given)

    def __str__(self) -> str:
        given = f" given {listed(self.given)}" if self.given else ""
        return f"{quoted(self.first)} and {quoted(self.second)} are independent{given}"


def implied(diagram: Diagram, focus: Collection[str] = ()) -> Iterator[Independence]:
    """One for each pair that can be separated, given as little as will do. Pairs in or near `focus` come first."""
    graph = nx.DiGraph(diagram.edges)
    graph.add_nodes_from(diagram.parents)
    for first, second in _unjoined(diagram, graph.to_undirected(as_view=True), focus):
        given = nx.find_minimal_d_separator(graph, first, second, restricted=set(diagram.observed) - {first, second})
        if given is not None:
            yield Independence(first, second, diagram.ordered(given))


def _unjoined(diagram: Diagram, graph: nx.Graph, focus: Collection[str]) -> Iterator[Edge]:
    projection, position = diagram.projection, {name: i for i, name in enumerate(diagram.observed)}
    steps = nx.multi_source_dijkstra_path_length(graph, set(focus)) if focus else {}
    nearest = sorted(diagram.observed, key=lambda name: steps.get(name, len(graph)))
    for i, name in enumerate(nearest):
        for other in nearest[:i]:
            first, second = sorted((name, other), key=position.__getitem__)
            if first not in projection.parents[second] and first not in projection.siblings[second]:
                yield first, second
