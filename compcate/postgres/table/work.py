"""How much of each operator the planner expects to run.

EXPLAIN prints the cost and rows of one full run, inputs included. How often a node runs, how far it gets before a
Limit or a join stops it, and which part of the cost is its own all have to be worked back from the tree.
"""

import re
from dataclasses import dataclass

from compcate.postgres.operators import Operator
from compcate.postgres.plan import Plan

# The planner's default constants.
TUPLE_COST = 0.01
OPERATOR_COST = 0.0025
EQUALITY_SELECTIVITY = 0.005
RANGE_SELECTIVITY = 1 / 3
TEST_SELECTIVITY = 0.5

_QUALIFIER = re.compile(r'(?<![\w"])(\w+|"[^"]+")\.')
_SUBPLAN = re.compile(r"([=<>] )?\(?(hashed )?(SubPlan \w+)\)?( [=<>])?")


@dataclass(frozen=True)
class Work:
    """What one operator is expected to do in the whole query."""

    loops: float
    fraction: float  # of its rows, on each loop
    own_cost: float  # of one full run, without its inputs


@dataclass(frozen=True)
class _Demand:
    """What one full run of a node asks of one of its children."""

    runs: float = 1.0
    fraction: float = 1.0


def expected_work(plan: Plan) -> list[Work]:
    operators = plan.operators
    correlated = _correlated(plan)
    demands = [_Demand()] * len(operators)
    hashed = {name for op in operators for _, is_hashed, name, _ in _SUBPLAN.findall(op.expressions) if is_hashed}
    own_costs = [_share_cost(plan, node, demands, hashed) for node in range(len(operators))]

    work = [Work(1.0, 1.0, own_costs[0])]
    for node, operator in enumerate(operators[1:], 1):
        parent, above, demand = operators[operator.parent], work[operator.parent], demands[node]
        progress = 1.0 if is_blocking(parent) else above.fraction
        runs_once = operator.role == "InitPlan" or operator.kind == "Hash" or operator.subplan in hashed
        if runs_once:
            loops, fraction = (above.loops if correlated[node] else 1.0), 1.0
        elif parent.kind == "Materialize":
            rebuilds = work[parent.parent].loops if parent.parent >= 0 and correlated[node] else 1.0
            loops, fraction = rebuilds, (progress if above.loops <= 1 else 1.0)
        elif operator.role == "SubPlan" or (parent.kind == "Nested Loop" and node != plan.inputs[operator.parent][0]):
            loops, fraction = above.loops * max(demand.runs * progress, 1.0), demand.fraction
        else:
            loops, fraction = max(above.loops * demand.runs, 1.0), demand.fraction * progress
        work.append(Work(min(loops, 1e30), fraction, own_costs[node]))
    return work


def is_blocking(operator: Operator) -> bool:
    """Whether it reads all of its input before it gives its first row."""
    if operator.kind == "Aggregate":
        return operator.variant != "Sorted"
    return operator.kind in ("Sort", "Hash", "ModifyTable", "Bitmap Index Scan", "BitmapAnd", "BitmapOr")


def _cost(operator: Operator, fraction: float = 1.0) -> float:
    return operator.startup_cost + fraction * max(operator.total_cost - operator.startup_cost, 0.0)


def _affordable_fraction(budget: float, operators: list[Operator]) -> float:
    """How far these operators can run on this cost."""
    startup = sum(operator.startup_cost for operator in operators)
    running = sum(operator.total_cost for operator in operators) - startup
    return min(max((budget - startup) / running, 0.0), 1.0) if running > 0 else 1.0


def _share_cost(plan: Plan, node: int, demands: list[_Demand], hashed: set[str]) -> float:
    """The node's own cost. Fills in `demands` for its children."""
    operators = plan.operators
    operator, inputs = operators[node], plan.inputs[node]
    others = [child for child in plan.children[node] if operators[child].role != "Input"]
    per_row = {c for c in others if operators[c].role == "SubPlan" and operators[c].subplan not in hashed}
    budget = operator.total_cost - sum(operators[child].total_cost for child in others if child not in per_row)
    sources = [operators[child] for child in inputs]

    if operator.kind == "Nested Loop" and len(inputs) == 2:
        budget -= sources[0].total_cost
        budget -= _inner_side_cost(plan, node, budget, demands)
    elif operator.kind == "Limit" and len(inputs) == 1:
        # The cost also covers the rows that an OFFSET skips, but it is rounded.
        by_cost = _affordable_fraction(budget, sources) if _cost(sources[0]) - _cost(sources[0], 0) > 1 else 0.0
        demands[inputs[0]] = _Demand(fraction=min(max(operator.rows / max(sources[0].rows, 1.0), by_cost), 1.0))
        budget = 0.0
    elif operator.kind == "Merge Join" and inputs and budget < sum(source.total_cost for source in sources):
        # It stops when one side runs out, and only the dearer side can account for the missing cost.
        dearer = max(inputs, key=lambda child: _cost(operators[child]) - _cost(operators[child], 0))
        own = min(operator.rows * TUPLE_COST, max(budget, 0.0))
        left = budget - own - sum(operators[child].total_cost for child in inputs if child != dearer)
        least = 1 / max(operators[dearer].rows, 1.0)
        demands[dearer] = _Demand(fraction=max(_affordable_fraction(left, [operators[dearer]]), least))
        budget = own
    else:
        budget -= sum(source.total_cost for source in sources)

    budget = max(budget, 0.0)
    if per_row:
        budget -= _subplans_cost(plan, node, sorted(per_row), budget, demands)
    # The planner charges the building of a hash table to the join, but the time shows in the Hash.
    if operator.kind == "Hash":
        return _hashing_cost(operator)
    if operator.kind == "Hash Join" and sources:
        budget -= _hashing_cost(sources[-1])
    if operator.kind == "Materialize":  # every rescan is charged for the rows alone
        return operator.rows * OPERATOR_COST
    return max(budget, 0.0)


def _hashing_cost(operator: Operator) -> float:
    return operator.rows * (TUPLE_COST + OPERATOR_COST)


def _inner_side_cost(plan: Plan, join: int, budget: float, demands: list[_Demand]) -> float:
    """What a nested loop spends on its inner side, which runs once for each outer row."""
    operator, side = plan.operators[join], plan.inputs[join][1]
    inner, runs = plan.operators[side], max(plan.operators[plan.inputs[join][0]].rows, 1.0)
    available = max(budget - operator.rows * TUPLE_COST, 0.0)
    demands[side] = _Demand(runs)
    if inner.kind == "Materialize":
        return min(inner.total_cost + (runs - 1) * inner.rows * OPERATOR_COST, available)
    if inner.kind == "Memoize" and plan.inputs[side] and inner.total_cost > 0:
        misses = min(available / inner.total_cost / runs, 1.0)
        demands[plan.inputs[side][0]] = _Demand(runs=max(misses, 1 / runs))
    elif operator.variant in ("Semi", "Anti"):  # stops at the first match
        demands[side] = _Demand(runs, max(_affordable_fraction(available / runs, [inner]), 1 / max(inner.rows, 1.0)))
    return min(runs * inner.total_cost, available)


def _subplans_cost(plan: Plan, node: int, subplans: list[int], budget: float, demands: list[_Demand]) -> float:
    """What a node spends on the subqueries that it runs for each row."""
    operator = plan.operators[node]
    each_row = sum(plan.operators[child].total_cost for child in subplans)
    affordable = budget / (each_row + TUPLE_COST + OPERATOR_COST)
    signs = {name: before + after for before, _, name, after in _SUBPLAN.findall(operator.filters)}
    rows_in = sum(plan.operators[child].rows for child in plan.inputs[node])
    spent = 0.0
    for child in subplans:
        subplan = plan.operators[child]
        if subplan.subplan in signs:
            # The planner charges every row read, but cheaper terms go first: work back from the rows that pass.
            sign = signs[subplan.subplan].strip()
            passing = {"": TEST_SELECTIVITY, "=": EQUALITY_SELECTIVITY}.get(sign, RANGE_SELECTIVITY)
            runs, charged = min(operator.rows / passing, max(affordable, operator.rows)), affordable
        else:
            runs = max(operator.rows, min(rows_in, affordable))
            charged = min(runs, affordable)
        demands[child] = _Demand(runs, max(min(affordable / max(runs, 1.0), 1.0), 1 / max(subplan.rows, 1.0)))
        spent += charged * subplan.total_cost
    return spent


def _correlated(plan: Plan) -> list[bool]:
    """Whether each subtree names a table outside itself, and so has to run again when that table's row changes."""
    scans = {operator.alias: node for node, operator in enumerate(plan.operators) if operator.alias}
    lowest, highest = list(range(len(plan.operators))), list(range(len(plan.operators)))
    for node in reversed(range(len(plan.operators))):
        operator = plan.operators[node]
        named = [scans.get(name.strip('"'), node) for name in _QUALIFIER.findall(operator.expressions)]
        lowest[node], highest[node] = min([lowest[node], *named]), max([highest[node], *named])
        if node:
            lowest[operator.parent] = min(lowest[operator.parent], lowest[node])
            highest[operator.parent] = max(highest[operator.parent], highest[node])
    return [lowest[node] < node or highest[node] >= end for node, end in enumerate(plan.ends)]
