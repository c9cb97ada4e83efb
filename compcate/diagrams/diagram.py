"""Causal diagrams, and the graph of observed variables that identification works on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx

from compcate.errors import InputError, LimitError, listed, quoted

MAX_VARIABLES = 2_000
MAX_EDGES = 20_000

Names = tuple[str, ...]
Edge = tuple[str, str]


def reachable(start: Iterable[str], neighbours: Mapping[str, Iterable[str]], within: Collection[str]) -> set[str]:
    """The start, and whatever can be reached from it without leaving `within`."""
    found = set(start)
    waiting = list(found)
    while waiting:
        for name in neighbours[waiting.pop()]:
            if name in within and name not in found:
                found.add(name)
                waiting.append(name)
    return found


@dataclass(frozen=True)
class Diagram:
    """A directed acyclic graph. `parents` lists every variable after its parents."""

    parents: dict[str, Names]
    latents: Names = ()
    exposures: Names = ()  # as marked in the file: a default for the query
    outcomes: Names = ()
    states: dict[str, Names] = field(default_factory=dict, compare=False)  # as the file declares them
    aliases: dict[str, str] = field(default_factory=dict, compare=False)  # a second name, such as DOT's label

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[Edge],
        confounded: Iterable[Edge] = (),
        latents: Iterable[str] = (),
        variables: Iterable[str] = (),
    ) -> "Diagram":
        """Build and check a diagram. Each `confounded` pair gets a latent parent of its own."""
        hidden = set(latents)
        pairs = list(dict.fromkeys((min(pair), max(pair)) for pair in confounded))
        graph = nx.DiGraph()
        graph.add_nodes_from(variables)
        graph.add_edges_from(edges)
        graph.add_nodes_from(name for pair in pairs for name in pair)
        if unknown := sorted(hidden - set(graph)):
            raise InputError(f"{listed(unknown)} is called latent, but is not in the diagram.")
        for first, second in pairs:
            if first == second:
                raise InputError(f"{quoted(first)} is joined to itself by <->.")
            latent = f"U_{first}_{second}"
            while latent in graph:
                latent += "_"
            hidden.add(latent)
            graph.add_edges_from([(latent, first), (latent, second)])
        if len(graph) > MAX_VARIABLES or graph.number_of_edges() > MAX_EDGES:
            raise LimitError(f"The diagram is past the limit of {MAX_VARIABLES:,} variables and {MAX_EDGES:,} edges.")
        if len(graph) == len(hidden):
            raise InputError("The diagram has no observed variable.")
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [tail for tail, _ in nx.find_cycle(graph)]
            raise InputError(f"The diagram has a cycle: {' -> '.join(map(quoted, [*cycle, cycle[0]]))}.")
        # Sorting by name makes results independent of the order of the file's lines.
        order = list(nx.lexicographical_topological_sort(graph, key=lambda name: (len(name), name)))
        position = {name: i for i, name in enumerate(order)}
        parents = {name: tuple(sorted(graph.pred[name], key=position.__getitem__)) for name in order}
        return cls(parents, tuple(name for name in order if name in hidden))

    @cached_property
    def observed(self) -> Names:
        hidden = set(self.latents)
        return tuple(name for name in self.parents if name not in hidden)

    @cached_property
    def edges(self) -> list[Edge]:
        return [(parent, name) for name, parents in self.parents.items() for parent in parents]

    @cached_property
    def children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {name: [] for name in self.parents}
        for parent, name in self.edges:
            children[parent].append(name)
        return children

    def ordered(self, names: Collection[str]) -> Names:
        return tuple(name for name in self.parents if name in names)

    def ancestors(self, names: Iterable[str], cut: Collection[str] = ()) -> set[str]:
        """The names and their ancestors, along paths that avoid `cut`."""
        return reachable(names, self.parents, self.parents.keys() - cut)

    def descendants(self, names: Iterable[str]) -> set[str]:
        return reachable(names, self.children, self.parents)

    def ancestral(self, names: Iterable[str]) -> "Diagram":
        """The part of the diagram that determines the distribution of `names`."""
        kept = self.ancestors(names)
        parents = {name: self.parents[name] for name in self.ordered(kept)}
        latents = tuple(name for name in self.latents if name in kept)
        return Diagram(parents, latents, states=self.states, aliases=self.aliases)

    def changed(self, edges: Iterable[Edge] = (), latents: Iterable[str] = ()) -> "Diagram":
        """With more edges, or with more of its variables hidden."""
        made = Diagram.from_edges([*self.edges, *edges], (), [*self.latents, *latents], self.parents)
        return replace(self, parents=made.parents, latents=made.latents)

    def renamed(self, names: Mapping[str, str]) -> "Diagram":
        """Each old name becomes an alias, unless another variable takes it."""

        def new(old: Iterable[str]) -> Names:
            return tuple(names.get(name, name) for name in old)

        if len(set(new(self.parents))) < len(self.parents):
            raise InputError(f"Two variables would have one name among {listed(names.values())}.")
        edges = [(names.get(tail, tail), names.get(head, head)) for tail, head in self.edges]
        made = Diagram.from_edges(edges, (), new(self.latents), new(self.parents))
        aliases = {name: alias for name, alias in self.aliases.items() if name not in names}
        aliases |= {name: old for old, name in names.items() if old not in made.parents}
        states = dict(zip(new(self.states), self.states.values(), strict=True))
        return Diagram(made.parents, made.latents, new(self.exposures), new(self.outcomes), states, aliases)

    def called(self, names: Collection[str]) -> "Diagram":
        """The diagram in a user's words: a variable whose alias is among `names` takes that name."""
        wanted = {name: alias for name, alias in self.aliases.items() if alias in names and name in self.parents}
        return self.renamed(wanted) if wanted else self

    @cached_property
    def projection(self) -> "Projection":
        hidden = set(self.latents)
        parents: dict[str, set[str]] = {name: set() for name in self.observed}
        siblings: dict[str, set[str]] = {name: set() for name in self.observed}
        for name in self.parents:
            through = reachable([name], self.children, hidden)
            reached = {child for step in through for child in self.children[step]} - hidden
            for child in reached:
                if name in hidden:
                    siblings[child] |= reached - {child}
                else:
                    parents[child].add(name)
        return Projection(parents, siblings)

    def separated(
        self,
        first: Iterable[str],
        second: Iterable[str],
        given: Iterable[str] = (),
        no_arrows_into: Collection[str] = (),
        no_arrows_from: Collection[str] = (),
    ) -> bool:
        """d-separation, after removing the arrows into and out of some variables."""
        graph = nx.DiGraph([(a, b) for a, b in self.edges if a not in no_arrows_from and b not in no_arrows_into])
        graph.add_nodes_from(self.parents)
        return nx.is_d_separator(graph, set(first), set(second), set(given))

    def __str__(self) -> str:
        """The diagram in DAGitty's syntax."""

        def word(name: str) -> str:
            return name if name.isidentifier() else '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

        lines = [f"{word(name)} [latent]" for name in self.latents]
        lines += [word(name) for name in self.observed if not self.parents[name] and not self.children[name]]
        lines += [f"{word(parent)} -> {word(name)}" for parent, name in self.edges]
        return "dag {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


@dataclass(frozen=True)
class Projection:
    """The observed variables alone: paths through latents become arrows, and siblings share a hidden cause."""

    parents: dict[str, set[str]]
    siblings: dict[str, set[str]]

    def district(self, name: str, within: Collection[str]) -> set[str]:
        """The c-component of `name` in the subgraph on `within`."""
        return reachable([name], self.siblings, within)

    def districts(self, within: Collection[str]) -> list[set[str]]:
        found: list[set[str]] = []
        placed: set[str] = set()
        for name in self.parents:
            if name in within and name not in placed:
                found.append(self.district(name, within))
                placed |= found[-1]
        return found

    def blanket(self, name: str, earlier: Collection[str]) -> set[str]:
        """Those of the `earlier` variables of a topological order that P(name | earlier) depends on."""
        district = self.district(name, earlier)
        return district.union(*(self.parents[member] for member in district)) - {name}
