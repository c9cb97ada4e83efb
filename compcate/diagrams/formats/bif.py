"""Bayesian networks in the BIF and XDSL formats. BIF marks a latent by `property latent;`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from xml.etree import ElementTree

import numpy as np

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.diagrams.tabulated import Tabulated
from compcate.errors import InputError, LimitError, quoted

_MAX_CELLS = 20_000_000
_TOKEN = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("[^"\n]*"|[{}()\[\]|;]|[^\s{}()\[\]|;,"]+)', re.DOTALL)


@dataclass
class _Node:
    states: Names
    parents: Names = ()
    values: FloatArray | None = None  # in the order (*parents, own state)


def _network(nodes: dict[str, _Node], latents: Iterable[str]) -> Tabulated:
    edges = [(parent, name) for name, node in nodes.items() for parent in node.parents]
    diagram = Diagram.from_edges(edges, latents=latents, variables=nodes)
    tables = {}
    for name, node in nodes.items():
        shape = _shape(nodes, name)
        if node.values is None or node.values.size != prod(shape):
            raise InputError(f"the table of {quoted(name)} should have {prod(shape):,} probabilities.")
        table = node.values.reshape(shape)
        totals = table.sum(axis=-1, keepdims=True)
        if not ((table >= 0).all() and np.allclose(totals, 1, atol=0.02)):
            raise InputError(f"a row of the table of {quoted(name)} is missing, negative or does not sum to 1.")
        order = [node.parents.index(parent) for parent in diagram.parents[name]]
        tables[name] = (table / totals).transpose(*order, -1)[None]
    return Tabulated(diagram, {name: node.states for name, node in nodes.items()}, tables)


def _shape(nodes: dict[str, _Node], name: str) -> list[int]:
    family = (*nodes[name].parents, name)
    for member in family:
        if member not in nodes or not nodes[member].states or family.count(member) > 1:
            raise InputError(f"{quoted(member)}, in the table of {quoted(name)}, has no states or is listed twice.")
    shape = [len(nodes[member].states) for member in family]
    if prod(shape) > _MAX_CELLS or len(shape) > 30:
        raise LimitError(f"the table of {quoted(name)} is past the limit of {_MAX_CELLS:,} cells.")
    return shape


def _numbers(words: Sequence[str], name: str) -> FloatArray:
    try:
        return np.array(words, float)
    except ValueError:
        raise InputError(f"the table of {quoted(name)} holds something that is not a number.") from None


def parse_xdsl(text: str, latent: Iterable[str] = ()) -> Tabulated:
    """GeNIe's format, with `cpt` and `deterministic` nodes."""
    if "<!ENTITY" in text:
        raise InputError("XML entities are not allowed.")
    try:
        root = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"is not well-formed XML: {error}.") from None
    nodes = {}
    for element in root.findall("nodes/*"):
        name, states = element.get("id", ""), tuple(state.get("id", "") for state in element.findall("state"))
        if element.tag not in ("cpt", "deterministic") or not name or name in nodes:
            raise InputError(f"the {element.tag} node {quoted(name)} is not a chance node with an id of its own.")
        values = _numbers(element.findtext("probabilities", "").split(), name)
        if element.tag == "deterministic":
            values = np.array(
                [[r == s for s in states] for r in element.findtext("resultingstates", "").split()], float
            )
        nodes[name] = _Node(states, tuple(element.findtext("parents", "").split()), values)
    return _network(nodes, latent)


def parse_bif(text: str, latent: Iterable[str] = ()) -> Tabulated:
    nodes: dict[str, _Node] = {}
    latents, blocks = list(latent), list(_blocks([token for token in _TOKEN.findall(text) if token]))
    for head, statements in blocks:
        if head[0] == "variable" and len(head) == 2:
            (name,), typed = _words(head[1:]), [words for words in statements if words[0] == "type" and "{" in words]
            nodes[name] = _Node(_words(typed[0][typed[0].index("{") :]) if typed else ())
            latents += [name] * (["property", "latent"] in statements)
        elif head[0] not in ("network", "probability"):
            raise InputError(f"expected variable or probability, but found {quoted(' '.join(head))}.")
    for head, statements in blocks:
        if head[0] == "probability":
            name, *parents = _words(head[1:]) or ("",)
            if name not in nodes:
                raise InputError(f"{quoted(name)} has a table, but is not declared as a variable.")
            nodes[name].parents = tuple(parents)
            nodes[name].values = _bif_table(nodes, name, statements)
    return _network(nodes, latents)


def _words(tokens: Sequence[str]) -> Names:
    return tuple(token.strip('"') for token in tokens if token not in "{}()|" and token != '""')


def _blocks(tokens: list[str]) -> Iterable[tuple[list[str], list[list[str]]]]:
    """Each `head { statement; ... }`."""
    head: list[str] = []
    statements: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "{") - (token == "}")
        if depth == 0 and token == "}":
            yield head or [""], [words for words in statements if words]
            head, statements = [], [[]]
        elif depth <= 0:
            head.append(token)
        elif token == ";":
            statements.append([])
        elif depth > 1 or token != "{":
            statements[-1].append(token)
    if head or depth:
        raise InputError(f"the braces after {quoted(' '.join(head[:6]))} do not match. Is the file cut short?")


def _bif_table(nodes: dict[str, _Node], name: str, statements: list[list[str]]) -> FloatArray:
    shape = _shape(nodes, name)
    table = np.full(shape, np.nan)
    for words in sorted(statements, key=lambda words: words[0] != "default"):
        try:
            if words[0] == "table":  # the variable's own state varies slowest
                table[:] = np.moveaxis(_numbers(words[1:], name).reshape(shape[-1], *shape[:-1]), 0, -1)
            elif words[0] == "default":
                table[:] = _numbers(words[1:], name).reshape(shape[-1])
            elif words[0] != "property":
                end = words.index(")")
                pairs = zip(nodes[name].parents, _words(words[:end]), strict=True)
                place = tuple(nodes[parent].states.index(state) for parent, state in pairs)
                table[place] = _numbers(words[end + 1 :], name).reshape(shape[-1])
        except ValueError:
            raise InputError(f"{quoted(' '.join(words))} does not fit the table of {quoted(name)}.") from None
    return table


def bif_text(network: Tabulated) -> str:
    """The network's first member."""

    def words(names: Iterable[str]) -> str:
        if bad := [name for name in names if re.search(r'["\n]', name)]:
            raise InputError(f"BIF cannot hold the name {quoted(bad[0])}, which has a double quote or a line break.")
        return ", ".join(name if re.fullmatch(r"[\w.-]+", name) else f'"{name}"' for name in names)

    lines = ["network learned {", "}"]
    for name in network.diagram.parents:
        states = network.states[name]
        lines += [f"variable {words([name])} {{", f"  type discrete [ {len(states)} ] {{ {words(states)} }};"]
        lines += ["  property latent;"] * (name in network.diagram.latents) + ["}"]
    for name, parents in network.diagram.parents.items():
        lines.append(f"probability ( {words([name])}{' | ' * bool(parents)}{words(parents)} ) {{")
        rows = network.tables[name][0].reshape(-1, network.sizes[name]).astype(float)
        for context, row in zip(product(*(network.states[parent] for parent in parents)), rows, strict=True):
            numbers = ", ".join(f"{value:.9g}" for value in row / row.sum())
            lines.append(f"  ({words(context)}) {numbers};" if parents else f"  table {numbers};")
        lines.append("}")
    return "\n".join(lines) + "\n"
