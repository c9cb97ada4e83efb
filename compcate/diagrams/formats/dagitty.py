"""DAGitty's syntax: `dag { U [latent]; U -> X -> Y; X <-> Z; W -> {X Y} }`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from urllib.parse import unquote

from compcate.diagrams.diagram import MAX_EDGES, Diagram, Edge
from compcate.diagrams.formats.marks import LATENT, marked_diagram
from compcate.errors import InputError, LimitError, quoted

_TOKEN = re.compile(
    r"""(?P<space>[^\S\n]+|(?:\#|//)[^\n]*)
    |(?P<end>[\n;])
    |(?P<arrow><->|->|<-|[→←↔])
    |(?P<undirected>@?-[-@]|@->?|<-@)
    |(?P<text>"(?:[^"\\\n]|\\.)*"|“[^”\n]*”)
    |(?P<name>\w(?:[\w.]|-(?=\w))*|-?\.?\d[\d.]*)
    |(?P<mark>[][{}=,])
    |(?P<other>.)""",
    re.VERBOSE,
)
_OTHER_GRAPHS = {"pdag", "mag", "pag", "graph"}
_MAX_NESTING = 20
_OLD_VARIABLE = re.compile(r"([^\s<>{}]++)\s++([01EOAUS]++)(?:\s++@\S++)?")


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    line: int


def _tokens(text: str) -> list[_Token]:
    tokens, line = [], 1
    for match in _TOKEN.finditer(text.replace("\r\n", "\n").replace("\r", "\n")):
        kind, word = str(match.lastgroup), match.group()
        if kind == "text":
            tokens.append(_Token("name", re.sub(r'\\(["\\])', r"\1", word[1:-1]).strip(), line))
        elif kind != "space":
            tokens.append(_Token(word if kind == "mark" else kind, word, line))
        line += word == "\n"
    return [*tokens, _Token("stop", "", line)]


class _Parser:
    def __init__(self, text: str) -> None:
        self.waiting = _tokens(text)[::-1]
        self.marks: dict[str, set[str]] = {}
        self.edges: list[Edge] = []
        self.confounded: list[Edge] = []

    def take(self, *kinds: str) -> _Token | None:
        return self.waiting.pop() if self.waiting[-1].kind in kinds else None

    def skip(self, *kinds: str) -> None:
        while self.take(*kinds):
            pass

    def need(self, kind: str, wanted: str) -> _Token:
        if token := self.take(kind):
            return token
        found = self.waiting[-1]
        if found.kind == "undirected":
            raise InputError(f"line {found.line}: the edge {found.text} has no direction. Use ->, <- or <->.")
        what = "the end" if found.kind in ("stop", "end") else quoted(found.text)
        hint = " Put a name with spaces or signs in double quotes." if found.kind == "other" else ""
        raise InputError(f"line {found.line}: expected {wanted}, but found {what}.{hint}")

    def graph(self) -> None:
        self.skip("end")
        if len(self.waiting) > 3 and [token.text.lower() for token in self.waiting[-2:]] == ["dag", "strict"]:
            self.take("name")  # it forbids repeated edges, which count once anyway
        ahead = [token for token in self.waiting[::-1] if token.kind != "end"][:3]
        kind, kinds = ahead[0].text.lower(), [token.kind for token in ahead]
        if (kind == "dag" or kind in _OTHER_GRAPHS) and (kinds[1] == "{" or kinds[1:] == ["name", "{"]):
            if kind != "dag":
                raise InputError(f"line {ahead[0].line}: a {kind} leaves some directions open. Give a dag.")
            self.skip("name", "end")
            self.group(0)
            self.skip("end")
        else:
            self.statements(0)
        self.need("stop", "the end of the diagram")

    def statements(self, depth: int) -> list[str]:
        names: list[str] = []
        while True:
            self.skip("end", ",")
            if self.waiting[-1].kind in ("}", "stop"):
                return list(dict.fromkeys(names))
            if self.waiting[-2].kind == "=":  # a setting of the drawing, such as bb="0,0,1,1"
                self.need("name", "a setting"), self.take("="), self.need("name", "a value")
            else:
                names += self.path(depth)

    def path(self, depth: int) -> list[str]:
        left = self.group(depth)
        names, marks = list(left), self.attributes()
        for name in left:
            self.marks[name] |= marks
        while arrow := self.take("arrow"):
            self.skip("end")
            right = self.group(depth)
            if len(self.edges) + len(self.confounded) + len(left) * len(right) > MAX_EDGES:
                raise LimitError(f"line {arrow.line}: the diagram is past the limit of {MAX_EDGES:,} edges.")
            if arrow.text in ("<->", "↔"):
                self.confounded += product(left, right)
            else:
                self.edges += product(left, right) if arrow.text in ("->", "→") else product(right, left)
            if self.attributes() & LATENT - {"l", "u"}:
                raise InputError(f"line {arrow.line}: [latent] follows an edge. Mark the variable alone: U [latent].")
            names += right
            left = right
        return names

    def group(self, depth: int) -> list[str]:
        if brace := self.take("{"):
            if depth > _MAX_NESTING:
                raise LimitError(f"line {brace.line}: braces are nested more than {_MAX_NESTING} deep.")
            names = self.statements(depth + 1)
            self.need("}", "a closing }")
            return names
        token = self.need("name", "a variable's name")
        if not token.text:
            raise InputError(f"line {token.line}: a variable's name is empty.")
        self.marks.setdefault(token.text, set())
        return [token.text]

    def attributes(self) -> set[str]:
        marks = set()
        if self.take("["):
            self.skip("end", ",")
            while not self.take("]"):
                key = self.need("name", "an attribute or a closing ]").text.lower()
                if not self.take("=") or self.need("name", "a value").text.lower() not in ("false", "no", "0"):
                    marks.add(key)
                self.skip("end", ",")
        return marks


def _older(lines: list[str], latent: Iterable[str]) -> Diagram:
    """Lines of `name status @x,y`; then, after an empty one, lines of `parent child child ...`."""
    gap = lines.index("")
    variables = [match.groups() for match in map(_OLD_VARIABLE.fullmatch, lines[:gap]) if match]
    marks = {unquote(name): set(status.lower()) for name, status in variables}
    edges: list[Edge] = []
    for line in filter(None, lines[gap:]):
        names = [unquote(word) for word in line.split() if not word.startswith("@")]
        if unknown := [name for name in names if name not in marks]:
            raise InputError(f"in DAGitty's older model code, {quoted(unknown[0])} has an edge but is not declared.")
        edges += product(names[:1], names[1:])
    both_ways = set(edges) & {(head, tail) for tail, head in edges}
    return marked_diagram([edge for edge in edges if edge not in both_ways], sorted(both_ways), marks, latent)


def parse_dagitty(text: str, latent: Iterable[str] = ()) -> Diagram:
    """The `dag { }` around the statements may be left out."""
    lines = [line.strip() for line in text.strip().splitlines()] + [""]
    if lines[0] and all(map(_OLD_VARIABLE.fullmatch, lines[: lines.index("")])):
        return _older(lines, latent)
    parser = _Parser(text)
    parser.graph()
    return marked_diagram(parser.edges, parser.confounded, parser.marks, latent)
