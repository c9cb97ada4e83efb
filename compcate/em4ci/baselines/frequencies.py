"""Answers that skip learning a model: the estimand with frequencies plugged in, and the naive P(Y | X)."""

from collections.abc import Callable
from math import prod

import numpy as np

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Names
from compcate.diagrams.estimand import Probability, Product, Ratio, Term, free_in
from compcate.diagrams.identification import Estimand
from compcate.diagrams.query import Query, States
from compcate.em4ci.inference.elimination import Factor, elimination_order, sum_product
from compcate.em4ci.samples import Samples
from compcate.errors import LimitError

MAX_PLUG_IN_CELLS = 20_000_000


def naive(query: Query, samples: Samples) -> FloatArray:
    """P(outcome | the do variables were seen at their states), which ignores confounding."""
    query.shape(samples.states)
    return query.normalised(samples.tally(query.variables))


def plug_in(estimand: Estimand, samples: Samples) -> FloatArray:
    """The estimand at the samples' frequencies. A conditional on something never seen is taken as uniform."""
    return evaluate(estimand, samples.states, samples.tally)


def evaluate(estimand: Estimand, states: States, margin: Callable[[Names], FloatArray]) -> FloatArray:
    """The estimand's value in any distribution, where `margin(names)` is proportional to P(names)."""
    sizes = {name: len(values) for name, values in states.items()}
    known: dict[Term, Factor] = {}

    def check(cells: int) -> None:
        if cells > MAX_PLUG_IN_CELLS:
            raise LimitError(
                f"The plug-in estimate of {estimand.query} needs a table of about 10^{len(str(cells)) - 1} cells; "
                f"the limit is {MAX_PLUG_IN_CELLS:,}."
            )

    def product(factors: Product, keep: Names) -> FloatArray:
        order = elimination_order([sorted(factor.free) for factor in factors], sizes, keep)
        check(order.cells)
        return sum_product([value(factor) for factor in factors], order.names, keep)

    def value(term: Term) -> Factor:
        if term not in known:
            axes = term.given + term.names if isinstance(term, Probability) else tuple(sorted(term.free))
            if isinstance(term, Probability):
                values = Query(term.names).normalised(margin(axes))
            elif isinstance(term, Ratio):
                values = product(term.top, axes) / (product(term.bottom, axes) + 1e-300)
            else:
                values = product(term.factors, axes) * prod(sizes[n] for n in set(term.over) - free_in(term.factors))
            known[term] = axes, values
        return known[term]

    query = estimand.query
    shape = query.shape(states)
    return query.normalised(np.broadcast_to(product(estimand.factors, query.variables), shape))
