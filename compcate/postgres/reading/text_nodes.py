"""One line of a text plan, as the fields that EXPLAIN's JSON would give it."""

import re
from typing import Any

from compcate.errors import InputError, quoted
from compcate.postgres.operators import FEWEST_INPUTS
from compcate.postgres.plan import FILTERS, MATCHES
from compcate.postgres.reading.entries import PREFIX_ADVICE

METRICS = re.compile(r"\((?:cost=|actual\s*(?:time|rows)=|never\s*executed)")

# Spaces are optional because a mail program drops the one at which it wraps a line.
_NUMBER = r"(\d+(?:\.\d+)?)"
_ESTIMATES = re.compile(rf"\(cost={_NUMBER}\.\.{_NUMBER}\s*rows={_NUMBER}\s*width={_NUMBER}\)")
_ACTUALS = re.compile(rf"\(actual\s*(?:time={_NUMBER}\.\.{_NUMBER}\s*)?rows={_NUMBER}\s*loops={_NUMBER}\)")
_NEVER = re.compile(r"\(never\s*executed\)")
_NAME = r'(?:"(?:[^"]|"")*+"|[^\s".]++)'
_HEADING = re.compile(
    r"(?:(?:Parallel|Async|Partial|Finalize) )*(?P<operator>.+?)(?P<backward> Backward)?"
    rf"(?: using {_NAME})?(?: on (?:{_NAME}\.)?(?P<target>{_NAME})(?: (?P<alias>{_NAME}))?)?"
)
_JOIN = re.compile(r"(Hash|Merge|Nested Loop)(?: (Left|Right|Full|Semi|Anti|Right Semi|Right Anti|IN))? Join")
_SET_OPERATION = re.compile(r"(?:Hash)?SetOp (.+)")
_STRATEGIES = {"Aggregate": "Plain", "GroupAggregate": "Sorted", "HashAggregate": "Hashed", "MixedAggregate": "Mixed"}
_WRITES = ("Insert", "Update", "Delete", "Merge")
_NOT_TABLES = ("Subquery Scan", "Function Scan", "Table Function Scan", "Values Scan", "Named Tuplestore Scan")
_COUNTS = ("Workers Planned", "Planned Partitions", "Rows Removed by Filter", "Subplans Removed")
_WITHOUT_SPACES = {kind.replace(" ", ""): kind for kind in FEWEST_INPUTS}
_CUSTOM = re.compile(r"Custom Scan ?\((.+)\)")
_LIKE_A_NAME = re.compile(r"[A-Z][A-Za-z-]*(?: [A-Z][A-Za-z-]*){0,5}(?: \d+:\d+)?(?: \([^()]*\))?")
_LONGEST_HEADING = 1_000  # four names of at most 63 bytes each


def is_heading(line: str) -> bool:
    """Whether a line without costs or times, as COSTS OFF prints it, names an operator."""
    kind = _heading_fields(line)["Node Type"]
    return kind in FEWEST_INPUTS and (not kind.endswith(" Scan") or " on " in line or "(" in line)


def node_fields(line: str, place: str, *, in_tree: bool) -> dict[str, Any]:
    """A name that is not PostgreSQL's own, as its forks have, is believed only on a line that is `in_tree`."""
    start = METRICS.search(line)
    heading = line[: start.start()] if start else line
    fields = _heading_fields(heading)
    if fields["Node Type"] not in FEWEST_INPUTS and not (in_tree and _LIKE_A_NAME.fullmatch(fields["Node Type"])):
        raise InputError(f"{place}: {quoted(heading.strip())} is not an operator of a plan. {PREFIX_ADVICE}")
    metrics = line[start.start() :] if start else ""
    estimates, actuals = _ESTIMATES.search(metrics), _ACTUALS.search(metrics)
    if estimates:
        names = ("Startup Cost", "Total Cost", "Plan Rows", "Plan Width")
        fields |= zip(names, map(float, estimates.groups()), strict=True)
    if actuals:
        fields |= {"Actual Rows": float(actuals[3]), "Actual Loops": float(actuals[4])}
        if actuals[2]:
            fields |= {"Actual Startup Time": float(actuals[1]), "Actual Total Time": float(actuals[2])}
    elif _NEVER.search(metrics):
        fields["Actual Loops"] = 0
    if (
        ("(cost" in line and not estimates)
        or ("(actual" in metrics and not actuals)
        or metrics.count("(") > metrics.count(")")
    ):
        raise InputError(f"{place}: the figures of {quoted(fields['Node Type'])} are cut short or damaged.")
    return fields


def add_detail(node: dict[str, Any], line: str) -> None:
    """Take a line such as `Filter: (score > 5)` into its node, if it is one that is used."""
    key, _, value = line.partition(":")
    value = value.strip()
    if key in (*FILTERS, *MATCHES, "Output", "Function Call", "Params Evaluated"):
        node[key] = value
    elif key in ("Sort Key", "Group Key", "Hash Key") and value != "()":
        node.setdefault("Sort Key" if key == "Sort Key" else "Group Key", []).extend(_list_items(value))
    elif key in _COUNTS and (n := re.match(_NUMBER, value)):
        node[key] = float(n[1])


def _heading_fields(heading: str) -> dict[str, Any]:
    heading = " ".join(heading[:_LONGEST_HEADING].split())
    heading = re.sub(r"^Subquery Scan (?!on )", "Subquery Scan on ", heading)  # as before PostgreSQL 9
    parts = _HEADING.fullmatch(heading)
    if not parts:
        return {"Node Type": heading}
    fields: dict[str, Any] = _operator_fields(parts["operator"])
    kind = fields["Node Type"]
    if kind in ("Index Scan", "Index Only Scan"):
        fields["Scan Direction"] = "Backward" if parts["backward"] else "Forward"
    if parts["target"] and kind != "Bitmap Index Scan":
        fields["Alias"] = _unquoted(parts["alias"] or parts["target"])
        if kind not in _NOT_TABLES:
            key = "CTE Name" if kind in ("CTE Scan", "WorkTable Scan") else "Relation Name"
            fields[key] = _unquoted(parts["target"])
    return fields


def _operator_fields(name: str) -> dict[str, str]:
    if name == "Nested Loop":
        return {"Node Type": name, "Join Type": "Inner"}
    if join := _JOIN.fullmatch(name):
        return {
            "Node Type": join[1] if join[1] == "Nested Loop" else f"{join[1]} Join",
            "Join Type": join[2] or "Inner",
        }
    if name in _STRATEGIES:
        return {"Node Type": "Aggregate", "Strategy": _STRATEGIES[name]}
    if operation := _SET_OPERATION.fullmatch(name):
        return {"Node Type": "SetOp", "Command": operation[1]}
    if name in _WRITES:
        return {"Node Type": "ModifyTable", "Operation": name}
    if name.removeprefix("Foreign ") in ("Scan", *_WRITES):
        return {"Node Type": "Foreign Scan", "Operation": name.removeprefix("Foreign ").replace("Scan", "Select")}
    if custom := _CUSTOM.fullmatch(name):
        return {"Node Type": "Custom Scan", "Custom Plan Provider": custom[1]}
    return {"Node Type": _WITHOUT_SPACES.get(name.replace(" ", ""), name)}


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def _list_items(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items, depth, start = [], 0, 0
    for token in re.finditer(r"""'[^']*'|"[^"]*"|[][(),]""", text):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if token[0] == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
    return [*items, text[start:].strip()]
