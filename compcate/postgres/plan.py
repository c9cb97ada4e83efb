"""A query plan, checked once, with what the planner said kept apart from what was measured."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from compcate.errors import InputError, LimitError, quoted
from compcate.postgres.operators import MANY_INPUTS, Operator
from compcate.postgres.penalty import without_penalties

MAX_OPERATORS = 20_000
MAX_DEPTH = 1_000
LARGEST_NUMBER = 1e100  # where the planner caps its row estimates

# The allow-list. A plain EXPLAIN prints these, with or without VERBOSE, as text and as JSON.
FILTERS = ("Filter", "Join Filter", "One-Time Filter", "Run Condition")
MATCHES = ("Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "TID Cond", "Order By", "Cache Key")
KEYS = ("Sort Key", "Group Key")
VARIANTS = ("Join Type", "Command", "Strategy", "Operation", "Scan Direction")

PARAMETERS_LABEL = "Query Parameters:"  # in a query's text, before the values of $1, $2, ...

_LITERAL = re.compile(r"'[^']*'")
_CONSTANT = re.compile(r"""'((?:[^']|'')*+)'|"[^"]*"|Plan \d+|[\w ]\(\d+(?:,\d+)?\)|(?<![\w$.])(\d+(?:\.\d+)?)""")
_PLACEHOLDER = re.compile(r"\$\d+")


@dataclass(frozen=True)
class Measurement:
    """What EXPLAIN ANALYZE adds to a node. Time and rows are averages over the loops."""

    ms: float
    first_row_ms: float
    loops: float
    rows: float
    rows_read: float
    output: str  # shown only by VERBOSE, so it may place an InitPlan's time but is never a covariate
    evaluates: str  # the parameters that a Gather computes for its workers


@dataclass(frozen=True)
class Plan:
    """One query's operators, each before its inputs. `query_id` is the user's; `identifier` is the server's hash."""

    operators: tuple[Operator, ...]
    has_estimates: bool
    measurements: tuple[Measurement, ...] | None = None
    total_ms: float | None = None
    at_least_ms: float | None = None
    query_id: str = ""
    text: str = ""
    identifier: str = ""
    constants: frozenset[str] = frozenset()  # in its conditions, where a plan that is not generic shows $1's value

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.operators]
        for node, operator in enumerate(self.operators[1:], 1):
            children[operator.parent].append(node)
        return children

    @cached_property
    def inputs(self) -> list[list[int]]:
        """Each node's children without its InitPlans and SubPlans; a join's outer side comes first."""
        return [[child for child in children if self.operators[child].role == "Input"] for children in self.children]

    @cached_property
    def ends(self) -> list[int]:
        """A node's subtree is `range(node, ends[node])`."""
        ends = list(range(1, len(self.operators) + 1))
        for node in range(len(ends) - 1, 0, -1):
            parent = self.operators[node].parent
            ends[parent] = max(ends[parent], ends[node])
        return ends

    @cached_property
    def input_roles(self) -> list[str]:
        """What each node is to its parent: JSON's "Parent Relationship", worked out so that text gives it too."""
        roles = ["", *(operator.role.lower() for operator in self.operators[1:])]
        for operator, inputs in zip(self.operators, self.inputs, strict=True):
            for position, child in enumerate(inputs):
                if operator.kind in MANY_INPUTS or operator.kind.startswith("Custom Scan") or len(inputs) > 2:
                    roles[child] = "member"
                else:
                    roles[child] = "subquery" if operator.kind == "Subquery Scan" else ("outer", "inner")[position]
        return roles

    @property
    def shape(self) -> list[tuple[str, str, str, int]]:
        return [(operator.kind, operator.variant, operator.relation, operator.parent) for operator in self.operators]

    @cached_property
    def unknown_parameters(self) -> int:
        """How many of $1, $2, ... its text has, if it does not give their values."""
        return 0 if PARAMETERS_LABEL in self.text else len(set(_PLACEHOLDER.findall(_LITERAL.sub("", self.text))))

    def with_parameters(self, values: str) -> Self:
        is_new = values and PARAMETERS_LABEL not in self.text
        return replace(self, text=f"{self.text}\n{PARAMETERS_LABEL} {values}") if is_new else self

    def unmeasured(self) -> Self:
        return replace(self, measurements=None, total_ms=None, at_least_ms=None)


class PlanFile(list[Plan]):
    """The plans of one file, with the place and cause of each entry that could not be read."""

    def __init__(self, plans: Iterable[Plan], skipped: Iterable[str] = ()) -> None:
        super().__init__(plans)
        self.skipped = tuple(skipped)


def constants_in(sql: str) -> frozenset[str]:
    return frozenset(text or digits for text, digits in _CONSTANT.findall(sql)) - {""}


def plan_from_explain(explained: dict[str, Any], place: str) -> Plan:
    """The plan in one object of EXPLAIN's JSON: the one that holds "Plan"."""
    nodes, parents = _walk(explained["Plan"], place)
    timed = "Actual Total Time" in nodes[0]
    totals = [key for key in ("Execution Time", "Total Runtime") if key in explained]
    identifier, parameters = _text(explained, "Query Identifier"), _text(explained, "Query Parameters")
    conditions = [_text(node, key) for node in nodes for key in (*FILTERS, *MATCHES) if key in node]
    return Plan(
        operators=without_penalties([_operator(*each, place) for each in zip(nodes, parents, strict=True)]),
        has_estimates="Total Cost" in nodes[0],
        measurements=tuple(_measurement(node, place) for node in nodes) if timed else None,
        total_ms=number(explained, totals[0], place) if totals else None,
        text=_text(explained, "Query Text"),
        identifier="" if identifier == "0" else identifier,
        constants=constants_in(" ".join(conditions)),
    ).with_parameters(parameters)


def number(fields: dict[str, Any], key: str, place: str) -> float:
    """A count, cost or time; 0 where it is absent."""
    value = fields.get(key, 0)
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        shown = "a list or an object" if isinstance(value, list | dict) else quoted(value)
        raise InputError(f'{place}: "{key}" is {shown}, where PostgreSQL prints a number that is not negative.')
    return float(value) if value < LARGEST_NUMBER else LARGEST_NUMBER


def _walk(root: object, place: str) -> tuple[list[dict[str, Any]], list[int]]:
    nodes: list[dict[str, Any]] = []
    parents: list[int] = []
    pending = [(root, -1, 1)]
    while pending:
        node, parent, depth = pending.pop()
        if not isinstance(node, dict) or not isinstance(node.get("Node Type"), str) or not node["Node Type"].strip():
            raise InputError(f'{place}: operator {len(nodes) + 1} of the plan has no "Node Type".')
        children = node.get("Plans", [])
        if not isinstance(children, list):
            raise InputError(f'{place}: "Plans" of operator {len(nodes) + 1} is not a list.')
        children = children + _remote_plans(node)
        if depth > MAX_DEPTH:
            raise LimitError(f"{place}: the plan is deeper than the limit of {MAX_DEPTH:,} operators.")
        if len(nodes) == MAX_OPERATORS:
            raise LimitError(f"{place}: the plan has more than the limit of {MAX_OPERATORS:,} operators.")
        pending.extend((child, len(nodes), depth + 1) for child in reversed(children))
        nodes.append(node)
        parents.append(parent)
    return nodes, parents


def _remote_plans(node: dict[str, Any]) -> list[object]:
    """The plans that a Citus scan sends to its workers, which are its inputs."""
    plans, pending = [], [node.get("Distributed Query")]
    while pending:
        item = pending.pop()
        if isinstance(item, dict) and "Plan" in item:
            plans.append(item["Plan"])
        elif isinstance(item, dict | list):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))
    return plans


def _operator(node: dict[str, Any], parent: int, place: str) -> Operator:
    role = _text(node, "Parent Relationship")
    provider = _text(node, "Custom Plan Provider")
    return Operator(
        kind=_text(node, "Node Type").strip() + (provider and f" ({provider})"),
        parent=parent,
        role=role if role in ("InitPlan", "SubPlan") and parent >= 0 else "Input",
        subplan=_text(node, "Subplan Name"),
        relation=_text(node, "Relation Name"),
        alias=_text(node, "Alias"),
        cte=_text(node, "CTE Name"),
        variant=next((_text(node, key) for key in VARIANTS if key in node), ""),
        startup_cost=number(node, "Startup Cost", place),
        total_cost=number(node, "Total Cost", place),
        rows=number(node, "Plan Rows", place),
        width=number(node, "Plan Width", place),
        partitions=number(node, "Planned Partitions", place),
        workers=number(node, "Workers Planned", place),
        filters=" AND ".join(_expressions(node, FILTERS)),
        matches=" AND ".join(_expressions(node, MATCHES)),
        keys=tuple(_keys(node)),
    )


def _keys(node: dict[str, Any]) -> list[str]:
    keys = _expressions(node, KEYS)
    sets = node.get("Grouping Sets")
    for group in sets if isinstance(sets, list) else []:
        if isinstance(group, dict):
            keys += _expressions(group, KEYS)
            for lists in (group.get("Group Keys"), group.get("Hash Keys")):
                for columns in lists if isinstance(lists, list) else []:
                    keys += _expressions({"Group Key": columns}, KEYS)
    return keys


def _measurement(node: dict[str, Any], place: str) -> Measurement:
    if "Actual Loops" not in node or (node["Actual Loops"] and "Actual Total Time" not in node):
        raise InputError(
            f"{place}: {quoted(node['Node Type'])} has no measured time, though the plan's root has. "
            "The plan may have been cut or edited."
        )
    return Measurement(
        ms=number(node, "Actual Total Time", place),
        first_row_ms=number(node, "Actual Startup Time", place),
        loops=number(node, "Actual Loops", place),
        rows=number(node, "Actual Rows", place),
        rows_read=number(node, "Actual Rows", place) + number(node, "Rows Removed by Filter", place),
        output=" ".join(_expressions(node, ("Output", "Function Call"))),
        evaluates=" ".join(_expressions(node, ("Params Evaluated",))),
    )


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    # JSON can spell half of a surrogate pair, which no file can hold.
    return str(value).encode(errors="replace").decode() if isinstance(value, str | int) else ""


def _expressions(node: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    """The expressions under these keys, with string literals emptied so that their words are not counted."""
    values = [node[key] for key in keys if key in node]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [_LITERAL.sub("''", item) for item in items if isinstance(item, str)]
