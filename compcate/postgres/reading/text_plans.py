"""Plans in EXPLAIN's text format, among whatever else was copied with them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from compcate.errors import InputError, LimitError, quoted
from compcate.postgres.operators import FEWEST_INPUTS
from compcate.postgres.plan import MAX_OPERATORS, Plan, plan_from_explain
from compcate.postgres.reading.entries import Entry, attempt
from compcate.postgres.reading.text_checks import check_whole
from compcate.postgres.reading.text_nodes import METRICS, add_detail, is_heading, node_fields

_SUBPLAN = re.compile(r"(?:InitPlan|SubPlan)(?: \w+)?(?: \(returns [^)]*\))?|CTE (?!Scan on )(?:\S+|[^(]+)")
# Citus prints the plans of its workers under these, each with a summary of its own.
_REMOTE = re.compile(r"-> +(?:Task|MapMergeJob|Distributed Subplan \S+)")
_DETAIL = re.compile(r"[A-Z][\w /-]{0,40}:(?: |$)")
_SUMMARY = re.compile(
    r"(?:Planning(?: time)?|Execution time|Total runtime|Settings|Serialization|Query Identifier):|Trigger .*: time",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?:Execution time|Total runtime):\s*(\d+(?:\.\d+)?)\s*ms", re.IGNORECASE)
_IDENTIFIER = re.compile(r"Query Identifier: (-?\d+)")
_PROMPT = re.compile(r"^\S{0,200}[-=(][*!]?[#>] ", re.MULTILINE)
_AFTER_PLAN = re.compile(r"\(\d+ \w+\)$|Time: |Query Text:|(?i:explain)\b|--|\S{0,200}=[*!]?[#>](?: |$)")
_EXPLAIN = re.compile(r"^[ \t]*explain\b\s*(?:\([^()]*\)|(?:(?:analy[sz]e|verbose)\s+)*)", re.IGNORECASE | re.MULTILINE)


@dataclass
class _Line:
    """A line as PostgreSQL printed it, from the pieces that wrapping cut it into."""

    kind: str  # "node", "subplan", "remote", "detail" or "summary"
    number: int
    indent: int
    pieces: list[str] = field(default_factory=list)
    open_brackets: int = 0
    has_metrics: bool = False

    def add(self, piece: str) -> None:
        self.pieces.append(piece)
        self.open_brackets += piece.count("(") - piece.count(")")
        self.has_metrics |= bool(METRICS.search("".join(self.pieces[-2:])))

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()


def text_plans(lines: Sequence[str], name: str, first_line: int = 1) -> list[Entry]:
    entries: list[Entry] = []
    for before, body in _blocks(lines, name, first_line):
        if body[0].text.startswith("->") and (entries or any(METRICS.search(line) for line in before)):
            entries.append(InputError(f"{name}, line {body[0].number}: the start of this plan is damaged."))
        else:
            entries.append(attempt(_plan, body, before, name))
    return entries


def query_before(lines: Sequence[str]) -> str:
    """The query that a log or a psql session shows ahead of its plan."""
    text = _PROMPT.sub("", "\n".join(lines))
    if "Query Text:" in text:
        return text.partition("Query Text:")[2].strip()
    explains = list(_EXPLAIN.finditer(text))
    return text[explains[-1].end() :].strip() if explains else ""


def _blocks(lines: Sequence[str], name: str, first_line: int) -> Iterator[tuple[list[str], list[_Line]]]:
    """Each plan's lines, with the lines that came before it."""
    before: list[str] = []
    body: list[_Line] = []
    operators, margin, after_gap = 0, "", False
    remote_indent = math.inf
    widest = max(map(len, lines), default=0)
    for index, raw in enumerate(lines):
        line, margin = (margin + raw).expandtabs(), ""
        text = line.strip()
        if not text:
            # A terminal can wrap a deep node's line while still inside its indentation.
            margin, after_gap = (line, False) if raw and len(raw) == widest else ("", True)
            continue
        kind = _kind_in_plan(text, body[-1], after_gap) if body else "outside"
        after_gap, indent = False, len(line) - len(line.lstrip())
        if kind == "remote":
            remote_indent = min(remote_indent, indent)
        elif kind == "summary" and indent > remote_indent:
            kind = "detail"
        if kind == "outside":
            if body:
                yield before, body
                before, body, operators, remote_indent = [], [], 0, math.inf
            if not _starts_plan(line, lines[index + 1] if index + 1 < len(lines) else ""):
                before.append(line)
                continue
            kind = "node"
        if kind == "rest":
            body[-1].add(line)
            continue
        operators += kind == "node"
        if operators > MAX_OPERATORS:
            place = f"{name}, line {body[0].number}"
            raise LimitError(f"{place}: the plan has more than the limit of {MAX_OPERATORS:,} operators.")
        body.append(_Line(kind, first_line + index, indent))
        body[-1].add(line)
    if body:
        yield before, body


def _starts_plan(line: str, following: str) -> bool:
    text = line.strip()
    if text.startswith(("Query Text:", "#", "--")):
        return False
    if start := METRICS.search(text):
        return text.removeprefix("->").lstrip()[:1].isupper() and text.count("'", 0, start.start()) % 2 == 0
    if not text[0].isupper():
        return False
    joined, following = line + following, following.strip()
    if METRICS.search(joined) and not following.startswith("->"):  # a root line that was wrapped
        return is_heading(joined.partition("(")[0]) and not is_heading(following.partition("(")[0])
    # COSTS OFF prints bare names. So does SQL with Update or Limit alone on a line, but then more SQL follows.
    marks = (_DETAIL, _SUBPLAN, _AFTER_PLAN)
    return (following[:2] in ("", "->") or any(mark.match(following) for mark in marks)) and is_heading(text)


def _kind_in_plan(text: str, last: _Line, after_gap: bool) -> str:
    """What a line is to the plan above it: a kind of `_Line`, the "rest" of the last one, or "outside"."""
    if _SUMMARY.match(text):
        return "summary"
    if text.startswith("->") and text[2:].lstrip()[:1] not in ("'", ">"):
        return "outside" if last.kind == "summary" else "remote" if _REMOTE.fullmatch(text) else "node"
    if _AFTER_PLAN.match(text):
        return "outside"
    if _DETAIL.match(text):
        return "summary" if last.kind == "summary" else "detail"
    if _SUBPLAN.fullmatch(text):
        return "subplan"
    is_unfinished = last.open_brackets > 0 or (last.kind == "node" and not last.has_metrics)
    if METRICS.search(text):
        return "rest" if text.startswith("(") or (last.kind == "node" and is_unfinished) else "outside"
    if last.kind == "summary" and _TOTAL.match(last.pieces[0].strip()):
        return "outside"
    return "outside" if after_gap and not is_unfinished else "rest"


def _plan(body: list[_Line], before: list[str], name: str) -> Plan:
    place = f"{name}, line {body[0].number}"
    arrows = [line for line in body[1:] if line.kind == "node"]
    if body[0].text.startswith("->") and any(line.indent <= body[0].indent for line in arrows):
        raise InputError(f"{place}: the start of this plan is missing.")
    root = node = node_fields(body[0].text.removeprefix("->"), place, in_tree=bool(arrows))
    explained: dict[str, Any] = {"Plan": root, "Query Text": query_before(before)}
    # What a new node may hang from: its indent, the parent, and the subplan's name if it is under such a label.
    open_parents = [(-1, root, "")]
    nodes = [root]
    for line in body[1:]:
        if line.kind == "detail":
            add_detail(node, line.text)
        elif line.kind == "summary":
            if total := _TOTAL.match(line.text):
                explained["Execution Time"] = float(total[1])
            elif identifier := _IDENTIFIER.match(line.text):
                explained["Query Identifier"] = identifier[1]
        else:
            while open_parents[-1][0] >= line.indent:
                open_parents.pop()
            _, parent, subplan = open_parents[-1]
            if line.kind != "node":
                open_parents.append((line.indent, parent, line.text if line.kind == "subplan" else ""))
                continue
            node = node_fields(line.text.removeprefix("->"), f"{name}, line {line.number}", in_tree=True)
            if subplan:
                role = "SubPlan" if subplan.startswith("SubPlan") else "InitPlan"
                node |= {"Parent Relationship": role, "Subplan Name": subplan}
            parent.setdefault("Plans", []).append(node)
            open_parents.append((line.indent, node, ""))
            nodes.append(node)
    is_flat = len(root.get("Plans", [])) == len(nodes) - 1
    if is_flat and any(FEWEST_INPUTS.get(node["Node Type"]) and "Subplans Removed" not in node for node in nodes[1:-1]):
        raise InputError(
            f"{place}: the plan has lost its indentation, which shows its tree. Copy it again as plain text."
        )
    if body[-1].kind == "subplan":
        raise InputError(f"{place}: the plan is cut short after {quoted(body[-1].text)}.")
    check_whole(nodes, None if body[-1].kind == "summary" else body[-1].text, place)
    return plan_from_explain(explained, place)
