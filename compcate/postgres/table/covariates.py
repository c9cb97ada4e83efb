"""Covariates of a plan's operators. They come from `Operator` alone, which holds nothing that was measured."""

import math
import re
from collections import defaultdict

from compcate.postgres.operators import JOINS, Operator
from compcate.postgres.plan import Plan
from compcate.postgres.table.work import Work, expected_work, is_blocking

Covariates = dict[str, float | str | None]

ESTIMATED = (
    "cost",
    "cost_per_loop",
    "subtree_cost",
    "loops",
    "run_fraction",
    "rows_in",
    "rows_outer",
    "rows_inner",
    "rows_out",
    "rows_per_loop",
    "width_in",
    "width",
    "bytes_in",
    "bytes_out",
    "bytes_held",
    "partitions",
    "table_cost",
)
COUNTED = ("filter_terms", "match_terms", "likes", "calls", "casts", "keys", "workers", "operators", "joins", "filters")
CATEGORIES = ("variant", "relation")
COLUMNS = (*ESTIMATED, *COUNTED, *CATEGORIES)

ROW_HEADER_BYTES = 24
_CONNECTIVE = re.compile(r" (?:AND|OR) ")
_PATTERN_MATCH = re.compile(r" !?~~?\*? ")
_CALL = re.compile(r"\w\(")


def operator_covariates(plan: Plan) -> list[Covariates]:
    """A row for the time outside the tree, then one for each operator."""
    operators, work = plan.operators, expected_work(plan)
    rows = [_counts(operator) for operator in operators]
    table_costs: dict[str, float] = defaultdict(float)
    for operator, expected in zip(operators, work, strict=True):
        if operator.kind == "Seq Scan":
            table_costs[operator.relation] = max(table_costs[operator.relation], expected.own_cost)
    for node, operator in enumerate(operators):
        rows[node] |= _volumes(plan, work, node) | {"table_cost": table_costs.get(operator.relation, 0.0)}
        if operator.role == "Input" and node:
            rows[node]["workers"] = operator.workers or rows[operator.parent]["workers"]
    for node in range(len(operators) - 1, 0, -1):
        for name in ("subtree_cost", "operators", "joins", "filters"):
            rows[operators[node].parent][name] += rows[node][name]

    root = rows[0]
    overhead = dict.fromkeys((*ESTIMATED, *COUNTED), 0.0) | {"loops": 1.0, "run_fraction": 1.0}
    overhead |= {name: root[name] for name in ("subtree_cost", "operators", "joins", "filters")}
    overhead |= {"rows_in": root["rows_out"], "width_in": root["width"], "bytes_in": root["bytes_out"]}
    labels = [("", ""), *((operator.variant, operator.relation) for operator in operators)]
    unknown = {} if plan.has_estimates else dict.fromkeys(ESTIMATED, math.nan)
    return [
        {**row, **unknown, "variant": variant or None, "relation": relation or None}
        for row, (variant, relation) in zip([overhead, *rows], labels, strict=True)
    ]


def _terms(condition: str) -> float:
    return len(_CONNECTIVE.findall(condition)) + 1.0 if condition else 0.0


def _counts(operator: Operator) -> dict[str, float]:
    expressions = operator.expressions
    return {
        "filter_terms": _terms(operator.filters),
        "match_terms": _terms(operator.matches),
        "likes": len(_PATTERN_MATCH.findall(expressions)),
        "calls": len(_CALL.findall(expressions)),
        "casts": expressions.count(")::"),
        "keys": len(operator.keys),
        "workers": operator.workers,
        "operators": 1.0,
        "joins": float(operator.kind in JOINS),
        "filters": _terms(operator.filters),
    }


def _volumes(plan: Plan, work: list[Work], node: int) -> dict[str, float]:
    operator, expected = plan.operators[node], work[node]
    sources = [plan.operators[child] for child in plan.inputs[node]]
    flows = [plan.operators[child].rows * work[child].loops * work[child].fraction for child in plan.inputs[node]]
    rows_out = operator.rows * expected.loops * expected.fraction
    cost = expected.own_cost * expected.loops * (1.0 if is_blocking(operator) else expected.fraction)
    return {
        "cost": cost,
        "cost_per_loop": expected.own_cost,
        "subtree_cost": cost,
        "loops": expected.loops,
        "run_fraction": expected.fraction,
        "rows_in": sum(flows),
        "rows_outer": sum(flows[:1]),
        "rows_inner": sum(flows[1:]),
        "rows_out": rows_out,
        "rows_per_loop": operator.rows,
        "width_in": max((source.width for source in sources), default=0.0),
        "width": operator.width,
        "bytes_in": sum(flow * source.width for flow, source in zip(flows, sources, strict=True)),
        "bytes_out": rows_out * operator.width,
        "bytes_held": _bytes_held(operator, sources, expected),
        "partitions": operator.partitions,
    }


def _bytes_held(operator: Operator, sources: list[Operator], expected: Work) -> float:
    """What the operator keeps at one time, and so what has to fit in work_mem."""
    held = sources[-1] if operator.kind in ("Hash Join", "Bitmap Heap Scan") and sources else operator
    size = held.rows * (held.width + ROW_HEADER_BYTES)
    if operator.kind == "Sort":  # under a Limit it keeps the top rows only
        return size * expected.fraction
    keeps_rows = ("Hash", "Hash Join", "Bitmap Heap Scan", "Materialize", "CTE Scan", "Function Scan", "WindowAgg")
    return size if operator.kind in keeps_rows or operator.variant in ("Hashed", "Mixed") else 0.0
