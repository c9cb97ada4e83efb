"""What BIF and XDSL files share: variables with states, parents and a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.diagrams.tabulated import Tabulated
from compcate.errors import InputError, LimitError, quoted

_MAX_CELLS = 20_000_000


@dataclass
class Node:
    states: Names
    parents: Names = ()
    values: FloatArray | None = None  # in the order (*parents, own state)


def tabulated(nodes: dict[str, Node], latents: Iterable[str]) -> Tabulated:
    edges = [(parent, name) for name, node in nodes.items() for parent in node.parents]
    diagram = Diagram.from_edges(edges, latents=latents, variables=nodes)
    tables = {}
    for name, node in nodes.items():
        shape = shape_of(nodes, name)
        if node.values is None or node.values.size != prod(shape):
            raise InputError(f"the table of {quoted(name)} should have {prod(shape):,} probabilities.")
        table = node.values.reshape(shape)
        totals = table.sum(axis=-1, keepdims=True)
        if not ((table >= 0).all() and np.allclose(totals, 1, atol=0.02)):
            raise InputError(f"a row of the table of {quoted(name)} is missing, negative or does not sum to 1.")
        order = [node.parents.index(parent) for parent in diagram.parents[name]]
        tables[name] = (table / totals).transpose(*order, -1)[None]
    states = {name: node.states for name, node in nodes.items()}
    return Tabulated(replace(diagram, states=states), states, tables)


def shape_of(nodes: dict[str, Node], name: str) -> list[int]:
    family = (*nodes[name].parents, name)
    for member in family:
        if member not in nodes or not nodes[member].states or family.count(member) > 1:
            raise InputError(f"{quoted(member)}, in the table of {quoted(name)}, has no states or is listed twice.")
    shape = [len(nodes[member].states) for member in family]
    if prod(shape) > _MAX_CELLS or len(shape) > 30:
        raise LimitError(f"the table of {quoted(name)} is past the limit of {_MAX_CELLS:,} cells.")
    return shape


def numbers(words: Sequence[str], name: str) -> FloatArray:
    try:
        return np.array(words, float)
    except ValueError:
        raise InputError(f"the table of {quoted(name)} holds something that is not a number.") from None
