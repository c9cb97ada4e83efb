"""Bayesian networks in GeNIe's XDSL format, with chance, deterministic and noisy-max nodes."""

from collections.abc import Iterable
from xml.etree import ElementTree

import numpy as np

from compcate.arrays import FloatArray
from compcate.diagrams.formats.tables import Node, numbers, shape_of, tabulated
from compcate.diagrams.tabulated import Tabulated
from compcate.errors import InputError, quoted

_KINDS = ("cpt", "deterministic", "noisymax")


def parse_xdsl(text: str, latent: Iterable[str] = ()) -> Tabulated:
    if "<!ENTITY" in text:
        raise InputError("XML entities are not allowed.")
    try:
        root = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"is not well-formed XML: {error}.") from None
    if root.tag != "smile":
        raise InputError(f"is XML that begins with {quoted(root.tag)}, not GeNIe's XDSL.")
    if root.find("dynamic") is not None:
        raise InputError("is a dynamic network, with arrows between time steps. Unroll it in GeNIe first.")
    nodes: dict[str, Node] = {}
    elements = root.findall("nodes/*")
    for element in elements:
        name, states = element.get("id", ""), tuple(state.get("id", "") for state in element.findall("state"))
        if not name or name in nodes:
            raise InputError(f"the node {quoted(name)} has no id of its own.")
        if element.tag not in _KINDS:
            raise InputError(f"{quoted(name)} is a node of type {element.tag}; the types read are {', '.join(_KINDS)}.")
        nodes[name] = Node(states, tuple(_words(element, "parents")))
    for element, (name, node) in zip(elements, nodes.items(), strict=True):
        if element.tag == "noisymax":
            node.values = _noisy_max(element, name, shape_of(nodes, name))
        elif element.tag == "deterministic":
            node.values = np.array([[r == s for s in node.states] for r in _words(element, "resultingstates")], float)
        else:
            node.values = numbers(_words(element, "probabilities"), name)
    return tabulated(nodes, latent)


def _words(element: ElementTree.Element, tag: str) -> list[str]:
    return element.findtext(tag, "").split()


def _noisy_max(element: ElementTree.Element, name: str, shape: list[int]) -> FloatArray:
    """Each parent, and the leak, draws a state by itself, and the earliest of those is the node's.

    `parameters` has a row for each state of each parent, in the order that `strengths` gives, and then the leak's.
    """
    *sizes, states = shape
    rows, strengths = (numbers(_words(element, tag), name) for tag in ("parameters", "strengths"))
    orders = np.split(strengths, np.cumsum(sizes))[:-1]
    if len(rows) != (sum(sizes) + 1) * states or [sorted(order) for order in orders] != [[*range(n)] for n in sizes]:
        raise InputError(f"the strengths and parameters of the noisy-max node {quoted(name)} do not fit its parents.")
    *of_parents, leak = np.split(rows.reshape(-1, states)[:, ::-1].cumsum(axis=1)[:, ::-1], np.cumsum(sizes))
    no_earlier = leak[0]
    for order, chances in zip(orders, of_parents, strict=True):
        no_earlier = no_earlier[..., None, :] * chances[np.argsort(order)]
    return np.maximum(-np.diff(no_earlier, append=0), 0)
