"""Whether the observed distribution determines a query, and by what formula.

ID is complete (Shpitser and Pearl, 2006). It is written here in Tian's form, one c-component at a time; Q[S] is the
distribution of S when everything else is set by intervention. IDC handles conditional queries.
"""

from dataclasses import dataclass, replace
from typing import Literal

import networkx as nx

from compcate.diagrams.diagram import Diagram, Names, reachable
from compcate.diagrams.estimand import Probability, Product, Sum, divided, free_in, latex, summed, symbols, terms_in
from compcate.diagrams.query import Query, Variables
from compcate.errors import CompcateError, listed, quoted

_MOST_TERMS_SHOWN = 300
_MOST_ADJUSTED_SHOWN = 3


@dataclass(frozen=True)
class Hedge:
    """Two sets, each held together by hidden causes, with the same roots. Only the larger holds do variables."""

    larger: Names
    smaller: Names
    do: Names
    chain: Names  # from a do variable to one that carries its effect; each two neighbours share a hidden cause

    @property
    def obstacle(self) -> str:
        """In plain words."""
        first, *between, last = map(quoted, self.chain)
        if not between:
            return f"{first} and {last} share a hidden cause, and nothing measured tells its influence from the effect."
        return (
            f"Hidden causes link {first} to {last} by way of {listed(self.chain[1:-1])}, and nothing measured tells "
            "their influence from the effect."
        )

    def __str__(self) -> str:
        return (
            f"The hedge is F = {{{listed(self.larger, 30)}}}, F' = {{{listed(self.smaller, 30)}}}: hidden causes join "
            f"{listed(self.do)} to the rest of F, and every variable of F leads to F', which carries the effect. "
            "Models that fit the samples equally well give different answers, however many samples there are."
        )


class NotIdentifiableError(CompcateError):
    exit_status = 3

    def __init__(self, query: Query, hedge: Hedge) -> None:
        super().__init__(query, hedge)
        self.query, self.hedge = query, hedge

    def __str__(self) -> str:
        return (
            f"{self.query} is not identifiable: {self.hedge.obstacle} `compcate bounds` gives the range that the "
            f"samples leave open, for one treatment and one outcome.\n{self.hedge}"
        )


@dataclass(frozen=True)
class Estimand:
    """`through` is the adjustment set of a back-door estimand, or the mediators of a front-door one."""

    query: Query
    factors: Product
    kind: Literal["no effect", "back-door", "front-door", "general"]
    through: Names = ()

    @property
    def brief(self) -> "Estimand":
        """For display, with one word in place of a long adjustment set."""
        if self.kind != "back-door" or len(self.through) <= _MOST_ADJUSTED_SHOWN:
            return self
        return replace(self, factors=_adjustment(self.query, ("confounders",)))

    @property
    def latex(self) -> str:
        query = self.query
        conditions = [rf"\mathrm{{do}}({symbols(query.do, {})})"] * bool(query.do)
        conditions += [symbols(query.given, {})] * bool(query.given)
        left = rf"P({symbols(query.outcome, {})}" + r" \mid " * bool(conditions) + ", ".join(conditions) + ")"
        if terms_in(self.factors) > _MOST_TERMS_SHOWN:
            return rf"{left} = \text{{a formula of {terms_in(self.factors):,} terms, too long to show}}"
        return f"{left} = {latex(self.factors, query.variables)}"


def identify(diagram: Diagram, outcome: Variables, do: Variables = (), given: Variables = ()) -> Estimand:
    """The estimand of P(outcome | do(...), given), or a NotIdentifiableError with its hedge."""
    query = Query.of(diagram, outcome, do, given)
    diagram = diagram.ancestral(query.variables)
    acted, seen = list(query.do), list(query.given)
    for name in query.given:  # rule 2 of the do-calculus turns an observation into an action
        others = [other for other in seen if other != name]
        if diagram.separated(query.outcome, [name], acted + others, no_arrows_into=acted, no_arrows_from=[name]):
            acted, seen = [*acted, name], others
    if simple := _named_case(diagram, query):
        return simple
    joint = _identify(diagram, query, {*query.outcome, *seen}, set(acted))
    return Estimand(query, divided(joint, summed(query.outcome, joint)) if seen else joint, "general")


def _identify(diagram: Diagram, query: Query, outcome: set[str], do: set[str]) -> Product:
    relevant = diagram.ancestors(outcome).intersection(diagram.observed)
    causes = diagram.ancestors(outcome, cut=do) & relevant
    factors: Product = ()
    for district in diagram.projection.districts(causes):
        factors += _district_factor(diagram, query, district, relevant, do)
    factors = summed(diagram.ordered(causes - outcome), factors)
    # The formula holds for any value of a variable that is left over, so it may be averaged over them.
    if spare := diagram.ordered(free_in(factors) - outcome - do):
        return (Sum(spare, (Probability(spare), *factors)),)
    return factors


def _district_factor(diagram: Diagram, query: Query, target: set[str], relevant: set[str], do: set[str]) -> Product:
    """Q[target], by narrowing Q of the c-component that holds it."""
    graph, member = diagram.projection, next(iter(target))
    current = graph.district(member, relevant)
    factors: Product = ()
    earlier: set[str] = set()
    for name in diagram.ordered(relevant):
        if name in current:
            factors += (Probability((name,), diagram.ordered(graph.blanket(name, earlier))),)
        earlier.add(name)
    while current != target:
        ancestors = reachable(target, graph.parents, current)
        if ancestors == current:
            raise NotIdentifiableError(query, _hedge(diagram, current, target, current & do))
        factors = summed(diagram.ordered(current - ancestors), factors)
        current = graph.district(member, ancestors)
        if current != ancestors:
            factors = _split(factors, diagram.ordered(ancestors), current)
    return factors


def _hedge(diagram: Diagram, larger: set[str], smaller: set[str], do: set[str]) -> Hedge:
    siblings = nx.Graph({name: diagram.ordered(diagram.projection.siblings[name] & larger) for name in sorted(larger)})
    paths = nx.multi_source_dijkstra_path(siblings, sorted(do))
    chain = min((paths[name] for name in diagram.ordered(smaller)), key=len)
    return Hedge(diagram.ordered(larger), diagram.ordered(smaller), diagram.ordered(do), tuple(chain))


def _split(factors: Product, order: Names, district: set[str]) -> Product:
    """Q[district] from Q[order]: the product of each member's conditional on the variables before it."""
    margins = [factors]
    for name in reversed(order[1:]):
        margins.append(summed((name,), margins[-1]))
    margins = [(), *reversed(margins)]  # margins[i] is Q of the first i variables
    places = [i for i, name in enumerate(order) if name in district]
    return divided(sum((margins[i + 1] for i in places), ()), sum((margins[i] for i in places), ()))


def _named_case(diagram: Diagram, query: Query) -> Estimand | None:
    """The textbook formula, where one applies."""
    outcome, do, given = query.outcome, query.do, query.given
    affected = diagram.descendants(do)
    if affected.isdisjoint(outcome + given):
        return Estimand(query, (Probability(outcome, given),), "no effect" if do else "general")
    if affected.isdisjoint(given):
        graph = nx.DiGraph([edge for edge in diagram.edges if edge[0] not in do])
        graph.add_nodes_from(diagram.parents)
        allowed = set(diagram.observed) - affected - set(outcome)
        found = nx.find_minimal_d_separator(graph, set(do), set(outcome), included=set(given), restricted=allowed)
        if found is not None:
            adjusted = diagram.ordered(found - set(given))
            return Estimand(query, _adjustment(query, adjusted), "back-door", adjusted)
    if given:
        return None
    on_paths = diagram.ancestors(outcome, cut=do) & affected
    first_steps = {name for name in on_paths - set(diagram.latents) if diagram.projection.parents[name] & set(do)}
    for mediators in (diagram.ordered(first_steps), diagram.ordered(on_paths - {*outcome, *diagram.latents})):
        if mediators and set(mediators).isdisjoint(outcome) and _is_front_door(diagram, query, mediators):
            inner = Sum(do, (Probability(outcome, do + mediators), Probability(do)))
            return Estimand(query, (Sum(mediators, (Probability(mediators, do), inner)),), "front-door", mediators)
    return None


def _adjustment(query: Query, adjusted: Names) -> Product:
    within = Probability(query.outcome, query.do + adjusted + query.given)
    return (Sum(adjusted, (within, Probability(adjusted, query.given))),) if adjusted else (within,)


def _is_front_door(diagram: Diagram, query: Query, mediators: Names) -> bool:
    return (
        diagram.ancestors(query.outcome, cut=mediators).isdisjoint(query.do)
        and diagram.descendants(mediators).isdisjoint(query.do)
        and diagram.separated(query.do, mediators, no_arrows_from=query.do)
        and diagram.separated(mediators, query.outcome, query.do, no_arrows_from=mediators)
    )
