"""Editing a plan: which operators fit together, and how estimates follow an edit without asking the planner."""

import itertools
import math
from collections.abc import Collection

from compcate.postgres.operators import JOINS, MANY_INPUTS
from compcate.postgres.table import OVERHEAD
from compcate.postgres.table.covariates import ROW_HEADER_BYTES
from compcate.units.edit_rules import EditRules
from compcate.units.editable import Node, Tree

_SCANS = ("Seq", "Index", "Index Only", "Bitmap Index", "CTE", "Function", "Values", "WorkTable", "Tid", "Sample")
_KEEP_THEIR_ROWS = ("Aggregate", "Group", "Limit", "Unique", "SetOp", OVERHEAD)
_FLOWS = ("rows_in", "rows_outer", "rows_inner", "width_in", "bytes_in", "bytes_out", "rows_per_loop", "cost_per_loop")
_SUMS = ("subtree_cost", "operators", "joins", "filters")
_OVER_ALL_LOOPS = ("loops", "cost", "subtree_cost", "rows_out", "bytes_out", *_FLOWS[:3], "bytes_in")


def _imply(before: Tree, after: Tree, fresh: Collection[str]) -> Tree:
    nodes, side_plans, changed = dict(after.nodes), _side_plans(before), set[str]()
    for name, node in reversed(list(after.nodes.items())):
        if node == before.nodes.get(name) and changed.isdisjoint(node.inputs):
            continue
        changed.add(name)
        old = node if name in fresh else before.nodes.get(name, node)
        inputs = [source for source in node.inputs if source not in side_plans]
        values = _estimates(old, node, [nodes[source] for source in inputs])
        if node.component == "Nested Loop" and node.inputs == old.inputs and len(inputs) == 2 and name not in fresh:
            repeats = _ratio(values["rows_outer"], old.number("rows_outer"))
            _repeat(nodes, inputs[1], repeats)
            values |= _flows([nodes[source] for source in inputs])
        if node.component == OVERHEAD:
            values |= {"rows_outer": 0.0, "rows_inner": 0.0}
        below = [nodes[source] for source in node.inputs]
        operator = node.component != OVERHEAD
        own = (values["cost"], operator, node.component in JOINS, node.number("filter_terms"))
        values |= {key: part + sum(each.number(key) for each in below) for key, part in zip(_SUMS, own, strict=True)}
        known = {key: float(value) for key, value in values.items() if key in node.covariates and math.isfinite(value)}
        nodes[name] = node.with_values(known)
    return Tree(after.root, nodes)


def _side_plans(tree: Tree) -> set[str]:
    """InitPlans and SubPlans. A table does not mark them, so they are the nodes that an operator does not read."""
    found = set[str]()
    for node in tree.nodes.values():
        fewest, most = PLAN_RULES.inputs_of(node.component)
        count = most if node.number("rows_in") else fewest
        if len(node.inputs) > count and node.component not in MANY_INPUTS:
            choices = list(itertools.combinations(node.inputs, int(count)))
            flows = [_flows([tree.nodes[source] for source in choice]) for choice in choices]
            misfit = [sum(abs(value - node.number(name)) for name, value in each.items()) for each in flows]
            found |= set(node.inputs).difference(min(zip(choices, misfit, strict=True), key=lambda pair: pair[1])[0])
    return found


def _flows(inputs: list[Node]) -> dict[str, float]:
    rows, widths = ([source.number(name) for source in inputs] for name in ("rows_out", "width"))
    return {
        "rows_in": sum(rows),
        "rows_outer": sum(rows[:1]),
        "rows_inner": sum(rows[1:]),
        "width_in": max(widths, default=0.0),
        "bytes_in": sum(count * width for count, width in zip(rows, widths, strict=True)),
    }


def _estimates(old: Node, node: Node, inputs: list[Node]) -> dict[str, float]:
    """An operator keeps its cost for each row that it reads, and the share of rows that it passes on."""
    flows = _flows(inputs)
    work, outer, inner = (_ratio(flows[name], old.number(name)) for name in _FLOWS[:3])
    passed = 1.0 if node.component in _KEEP_THEIR_ROWS else outer * inner if node.component in JOINS else work
    if node.component == "Nested Loop":
        work = outer * inner
    rows, cost, width = node.number("rows_out") * passed, node.number("cost") * work, node.number("width")
    held = _ratio(rows * (width + ROW_HEADER_BYTES), old.number("rows_out") * (old.number("width") + ROW_HEADER_BYTES))
    loops = _ratio(*(each.number("loops") * each.number("run_fraction") for each in (old, node)))
    return flows | {
        "rows_out": rows,
        "cost": cost,
        "bytes_out": rows * width,
        "bytes_held": node.number("bytes_held") * (inner if node.component == "Hash Join" else held),
        "rows_per_loop": old.number("rows_per_loop") * _ratio(rows, old.number("rows_out")) * loops,
        "cost_per_loop": old.number("cost_per_loop") * _ratio(cost, old.number("cost")) * loops,
    }


def _repeat(nodes: dict[str, Node], name: str, factor: float) -> None:
    """A nested loop's inner side runs once for each outer row, down to where its rows are kept."""
    pending = [name] * (factor != 1)
    for each in pending:
        node = nodes[each]
        kept = node.component in ("Materialize", "Hash")
        scaled = ("loops", "cost", "rows_out", "bytes_out") if kept else _OVER_ALL_LOOPS
        nodes[each] = node.with_values({key: node.number(key) * factor for key in scaled if key in node.covariates})
        pending.extend(() if kept else node.inputs)


def _ratio(new: float, old: float) -> float:
    return new / old if old > 0 and not math.isclose(new, old, abs_tol=1e-5) else 1.0


PLAN_RULES = EditRules(
    inputs={f"{kind} Scan": (0, 0) for kind in _SCANS}
    | dict.fromkeys((*JOINS, "Recursive Union"), (2, 2))
    | dict.fromkeys(MANY_INPUTS, (1, math.inf))
    | {"Result": (0, 1)},
    other_inputs=(1, 1),
    leaf="Seq Scan",
    root=OVERHEAD,
    limits=dict.fromkeys(("cost", "loops", "rows_out", "width", "bytes_held", "table_cost"), (0, 1e24))
    | dict.fromkeys(("partitions", "filter_terms", "match_terms", "likes", "calls", "casts", "keys"), (0, 1e6))
    | {"workers": (0, 1024), "run_fraction": (0, 1)},
    implied=(*_FLOWS, *_SUMS),
    imply=_imply,
    on_editing=(
        "The planner is not asked again, so the plan stays as you edit it. Operators further up read the new number "
        "of rows; each keeps its cost per row and, unless it groups or limits, the share of rows that it passes on."
    ),
    on_treating=(
        "A treated operator runs as it does in the treated plan, with that plan's estimates. Operators that only one "
        "plan has count as one part, the change of tree, since a plan needs all of them or none."
    ),
)
