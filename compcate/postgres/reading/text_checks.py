"""Whether a text plan is whole. JSON that was cut does not parse, but any first lines of a text plan look like one."""

import re
from collections.abc import Sequence
from typing import Any

from compcate.errors import InputError, quoted
from compcate.postgres.operators import FEWEST_INPUTS
from compcate.postgres.plan import FILTERS, MATCHES

_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_SUBPLAN = re.compile(r"SubPlan \d+")
_TRUNCATED = re.compile(r"\[[^][]{0,80}truncated[^][]{0,80}\]$", re.IGNORECASE)
_ROUNDING = 1.01  # of an Append's row estimate, against the sum of its inputs'


def check_whole(nodes: Sequence[dict[str, Any]], last_line: str | None, place: str) -> None:
    """`nodes` are all the plan's, the root first. `last_line` is None where a summary follows, so the end is there."""
    if lack := _lack(nodes, last_line):
        raise InputError(f"{place}: the plan is cut short or damaged: {lack}.")


def _lack(nodes: Sequence[dict[str, Any]], last_line: str | None) -> str:
    subplans = {name for node in nodes for name in _SUBPLAN.findall(node.get("Subplan Name", ""))}
    for node in nodes:
        kind = node["Node Type"]
        inputs = [child for child in node.get("Plans", []) if "Subplan Name" not in child]
        if "Total Cost" in nodes[0] and "Total Cost" not in node:
            return f"{quoted(kind)} has no costs"
        # People shorten a plan by taking out all that is below a node. And what costs nothing hides nothing.
        is_free = node.get("Total Cost") == 0 and "Actual Loops" not in node
        is_shortened = "Plans" not in node and (last_line is None or is_free)
        is_short = len(inputs) < FEWEST_INPUTS.get(kind, 0) or _lacks_rows(node, inputs)
        if is_short and not is_shortened and not node.get("Subplans Removed"):
            return f"{quoted(kind)} lacks an input"
        conditions = _QUOTED.sub("", " ".join(node.get(key, "") for key in (*FILTERS, *MATCHES)))
        if missing := [name for name in _SUBPLAN.findall(conditions) if name not in subplans and not is_shortened]:
            return f"{missing[0]} is missing"
    if last_line is None:
        return ""
    bare = _QUOTED.sub("", last_line)
    if bare.count("(") > bare.count(")") or _TRUNCATED.search(last_line):
        return "its last line is unfinished"
    return ""


def _lacks_rows(node: dict[str, Any], inputs: list[dict[str, Any]]) -> bool:
    """An Append can have any number of inputs, but its rows all come from them."""
    if node["Node Type"] not in ("Append", "Merge Append"):
        return False
    expected = sum(child.get("Plan Rows", 0) + 1 for child in inputs)
    # Rows are printed as rounded averages over the loops.
    seen = sum((child.get("Actual Rows", 0) + 1) * child.get("Actual Loops", 0) for child in inputs)
    given = (node.get("Actual Rows", 0) - 1) * node.get("Actual Loops", 0)
    return bool(node.get("Plan Rows", 0) > expected * _ROUNDING or given > seen)
