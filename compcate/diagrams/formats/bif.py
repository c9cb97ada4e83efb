"""Bayesian networks in the BIF format. `property latent;` marks a latent.

Programs write names with spaces, brackets and even commas without quotes. So a list is split in the way that gives the
number of states that it declares, and a row's condition is matched against the declared states.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Names
from compcate.diagrams.formats.tables import Node, numbers, shape_of, tabulated
from compcate.diagrams.tabulated import Tabulated
from compcate.errors import InputError, quoted

_TEXT = r'"[^"\n]*+"'
_COMMENT = re.compile(rf"({_TEXT})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TYPE = re.compile(r"type\s*+discrete\s*+(?:\[\s*+([0-9]{1,9})\s*+\]\s*+)?\{(.*)\}", re.DOTALL)
_INTERVAL = r"[(\[\]][^()\[\],]*+,[^()\[\],]*+[)\]\[]"  # (0,5] or [5, 10)
_SPLITS = (rf"(?:{_TEXT}|[^,])++", rf"(?:{_TEXT}|{_INTERVAL}|[^,])++", rf'{_TEXT}|[^\s,"]++')


def parse_bif(text: str, latent: Iterable[str] = ()) -> Tabulated:
    nodes: dict[str, Node] = {}
    latents, blocks = list(latent), list(_blocks(_COMMENT.sub(lambda match: match[1] or " ", text)))
    for kind, head, statements in blocks:
        if kind == "variable" and (name := _name(head)):
            if name in nodes:
                raise InputError(f"the variable {quoted(name)} is declared twice.")
            nodes[name] = Node(_states(name, statements))
            latents += [name] * any(statement.split() == ["property", "latent"] for statement in statements)
        elif kind not in ("network", "probability"):
            raise InputError(f"expected variable or probability, but found {quoted(f'{kind} {head}')}.")
    for kind, head, statements in blocks:
        if kind == "probability":
            name, *parents = _family(head, nodes) or ("",)
            if name not in nodes:
                raise InputError(f"{quoted(name)} has a table, but is not declared as a variable.")
            nodes[name].parents = tuple(parents)
            nodes[name].values = _table(nodes, name, statements)
    return tabulated(nodes, latents)


def _blocks(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each `kind head { statement; ... }`."""
    statements: list[str] = []
    head, depth, start = "", 0, 0
    for match in re.finditer(rf"{_TEXT}|[{{}};]", text):
        mark, before = match[0], text[start : match.start()].strip()
        depth += (mark == "{") - (mark == "}")
        if (mark, depth) == ("{", 1):
            head, statements, start = before.lstrip("; \n\r\t"), [], match.end()
        elif (mark, depth) in ((";", 1), ("}", 0)):
            statements += [before] * bool(before)
            start = match.end()
            if not depth:
                kind = re.split(r"\W", head, maxsplit=1)[0]
                yield kind, head[len(kind) :].strip(), statements
    if depth or text[start:].strip("; \n\r\t"):
        place = head if depth > 0 else text[start:].strip()
        raise InputError(f"the braces after {quoted(place)} do not match. Is the file cut short?")


def _name(text: str) -> str:
    return text.strip().strip('"').strip()


def _split(text: str, pattern: str) -> Names:
    return tuple(name for part in re.findall(pattern, text) if (name := _name(part)))


def _states(name: str, statements: list[str]) -> Names:
    typed = next(filter(None, map(_TYPE.match, statements)), None)
    if not typed:
        raise InputError(f"the variable {quoted(name)} has no `type discrete` with its states.")
    ways = [_split(typed[2], pattern) for pattern in _SPLITS]
    fitting = [states for states in ways if (len(states) == int(typed[1]) if typed[1] else len(states) > 1)]
    if not fitting or len(set(fitting[0])) < len(fitting[0]):
        raise InputError(f"the variable {quoted(name)} does not list {typed[1] or 'several'} different states.")
    return fitting[0]


def _family(head: str, nodes: dict[str, Node]) -> Names:
    """From `( y | a, b )`, or the older `( y a b )`."""
    parts = _split(head.removeprefix("(").removesuffix(")"), rf"(?:{_TEXT}|[^,|])++")
    return tuple(
        name for part in parts for name in ((part,) if part in nodes else _split(part.replace('"', " "), _SPLITS[2]))
    )


def _table(nodes: dict[str, Node], name: str, statements: list[str]) -> FloatArray:
    shape = shape_of(nodes, name)
    table = np.full(shape, np.nan)
    parents = [nodes[parent].states for parent in nodes[name].parents]
    choices = ('"?(' + "|".join(map(re.escape, states)) + ')"?' for states in parents)
    condition = re.compile(r"\(\s*+" + r"[\s,]++".join(choices) + r"\s*+\)([^()]*+)")

    def values(text: str) -> FloatArray:
        return numbers(text.replace(",", " ").split(), name)

    for statement in sorted(statements, key=lambda statement: not statement.startswith("default")):
        try:
            if statement.startswith("table"):  # the variable's own state varies slowest
                table[:] = np.moveaxis(values(statement[5:]).reshape(shape[-1], *shape[:-1]), 0, -1)
            elif statement.startswith("default"):
                table[:] = values(statement[7:]).reshape(shape[-1])
            elif row := condition.fullmatch(statement):
                *states, rest = row.groups()
                table[tuple(map(tuple.index, parents, states))] = values(rest).reshape(shape[-1])
            elif not statement.startswith("property"):
                raise ValueError
        except ValueError:
            raise InputError(f"{quoted(statement)} does not fit the table of {quoted(name)}.") from None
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
