"""Causal Bayesian networks, and FM4CI: truncate, then infer exactly."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.diagrams.formats.reading import read_tabulated
from compcate.diagrams.query import Query, States, Variables
from compcate.diagrams.tabulated import Tabulated
from compcate.em4ci.inference.elimination import BATCH, Order, Sizes, elimination_order, refuse_if_too_wide, sum_product
from compcate.io.files import Source

_CELLS_AT_ONCE = 4_000_000


def _truncated(diagram: Diagram, query: Query) -> dict[str, Names]:
    """The scopes of the tables that matter once the do variables have lost theirs."""
    needed = diagram.ancestors(query.outcome + query.given, cut=query.do)
    return {name: (*diagram.parents[name], name) for name in diagram.ordered(needed)}


def _order(diagram: Diagram, sizes: Sizes, query: Query) -> Order:
    return elimination_order(_truncated(diagram, query).values(), sizes, query.variables)


def check_inference_fits(diagram: Diagram, states: States, query: Query, k: int) -> None:
    """Refuse a query that is too wide before anything is learned for it."""
    query.shape(states)

    def needs(k_hyp: int) -> tuple[int, int]:
        sizes = {name: len(states[name]) for name in diagram.observed} | dict.fromkeys(diagram.latents, k_hyp)
        order = _order(diagram, sizes, query)
        return 24 * order.cells, order.width

    refuse_if_too_wide(f"Computing {query}", k, needs)


@dataclass(frozen=True)
class Network(Tabulated):
    """A full model, or several with one diagram, that can be asked and drawn from."""

    @property
    def members(self) -> int:
        return len(next(iter(self.tables.values())))

    def effects(self, query: Query) -> FloatArray:
        """Each member's answer, with axes (member, *query.variables)."""
        k = max((self.sizes[name] for name in self.diagram.latents), default=1)
        order = _order(self.diagram, self.sizes, query)
        shape = query.shape(self.states)
        if order.cells > _CELLS_AT_ONCE:
            check_inference_fits(self.diagram, self.states, query, k)
        scopes, step = _truncated(self.diagram, query), max(1, _CELLS_AT_ONCE // order.cells)
        answers = []
        for start in range(0, self.members, step):
            factors = [((BATCH, *scope), self.tables[name][start : start + step]) for name, scope in scopes.items()]
            answers.append(query.normalised(sum_product(factors, order.names, (BATCH, *query.variables))))
        return np.broadcast_to(np.concatenate(answers), (self.members, *shape))

    def query(self, outcome: Variables, do: Variables = (), given: Variables = ()) -> pd.DataFrame:
        """P(outcome | do(...), given) in the full model, averaged over members. No identification is needed."""
        query = Query.of(self.diagram, outcome, do, given)
        return query.table(self.states, probability=self.effects(query).mean(axis=0))

    def draw(self, rows: int, rng: np.random.Generator, fixed: Mapping[str, IntArray]) -> dict[str, IntArray]:
        """State codes drawn from the first member, with the `fixed` variables set from outside."""
        codes = dict(fixed)
        for name, parents in self.diagram.parents.items():
            if name not in fixed:
                below = self.tables[name][0][tuple(codes[parent] for parent in parents)].cumsum(axis=-1)[..., :-1]
                codes[name] = (rng.random((rows, 1)) >= below).sum(axis=-1)
        return codes

    def sample(self, rows: int, random_state: int | None = None) -> pd.DataFrame:
        """Observational samples: latents are left out."""
        codes = self.draw(rows, np.random.default_rng(random_state), {})
        return pd.DataFrame({name: np.array(self.states[name])[codes[name]] for name in self.diagram.observed})


def read_network(source: Source, latent: Iterable[str] = ()) -> Network:
    """A full model, with its tables, from a BIF or XDSL file."""
    read = read_tabulated(source, latent)
    return Network(read.diagram, read.states, read.tables)
