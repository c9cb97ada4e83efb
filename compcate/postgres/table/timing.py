"""Each operator's own time, from the inclusive per-loop averages that EXPLAIN ANALYZE prints."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence

from compcate.postgres.plan import Measurement, Plan

_PARAMETER = re.compile(r"\$\d+|InitPlan \w+")
NEARLY_ALL = 0.9  # of an InitPlan's time, since times are rounded for each loop


def exclusive_times(plan: Plan, measured: Sequence[Measurement]) -> tuple[list[float], float]:
    """Milliseconds in each operator alone, and outside the tree. None is negative, and they sum to the total."""
    inclusive = _inclusive_times(plan, measured)
    own = inclusive.copy()
    for node, operator in enumerate(plan.operators[1:], 1):
        if operator.role != "InitPlan":
            own[operator.parent] -= inclusive[node]
    in_tree = inclusive[0] + _charge_initplans(plan, measured, inclusive, own)

    total = in_tree if plan.total_ms is None else plan.total_ms
    own = [max(ms, 0.0) for ms in own]
    # Times are rounded per loop, so the clipped parts can add up to more than the whole.
    scale = min(in_tree, total) / sum(own) if any(own) else 0.0
    own = [ms * scale for ms in own]
    return own, max(total - sum(own), 0.0)


def _inclusive_times(plan: Plan, measured: Sequence[Measurement]) -> list[float]:
    """Wall time: below a Gather, loops count every process, and the processes run side by side."""
    processes = [1.0] * len(measured)
    for node, operator in enumerate(plan.operators[1:], 1):
        parent = operator.parent
        processes[node] = processes[parent]
        kind, share = plan.operators[parent].kind, measured[node].loops / max(measured[parent].loops, 1.0)
        if operator.role == "Input" and measured[parent].loops:
            if kind.startswith("Gather"):
                processes[node] *= max(share, 1.0)
            elif kind == "Bitmap Heap Scan":  # one process builds a parallel scan's bitmap, while the others wait
                processes[node] = max(processes[node] * min(share, 1.0), 1.0)
    return [seen.ms * seen.loops / count for seen, count in zip(measured, processes, strict=True)]


def _charge_initplans(plan: Plan, measured: Sequence[Measurement], inclusive: list[float], own: list[float]) -> float:
    """Take each InitPlan's and CTE's time out of `own` of the nodes that ran it by reading it.

    Returns the time of the CTEs that ran after the root had finished, as an unread INSERT does.
    """
    initplans = [node for node, operator in enumerate(plan.operators) if operator.role == "InitPlan"]
    if not initplans:
        return 0.0
    readers = _readers(plan, measured, initplans)

    def charge(ms: float, nodes: Sequence[int]) -> float:
        for node in nodes:
            if ms <= 0:
                break
            paid = min(ms, max(own[node], 0.0))
            own[node] -= paid
            ms -= paid
        return ms

    def likelihood_of_paying(node: int) -> tuple[bool, float]:
        # Whoever reads first waits for the rows to be made, which shows as a long time per row.
        seen = measured[node]
        return bool(seen.evaluates), own[node] / max(seen.loops * seen.rows_read, seen.loops, 1.0)

    waits = _waits_of_appends(plan, measured, inclusive)
    unpaid = {}
    for node in initplans:
        payers = sorted(readers[node], key=likelihood_of_paying, reverse=True)
        # An Append reads a parameter before its inputs do, if that tells it which partitions to skip.
        pruners = [append for append in _above(plan, payers, waits) if waits[append] >= NEARLY_ALL * inclusive[node]]
        if pruners and plan.operators[node].subplan.startswith("InitPlan") and not measured[payers[0]].evaluates:
            payers.insert(0, pruners[0])
            waits[pruners[0]] -= inclusive[node]
        unpaid[node] = charge(inclusive[node], payers)
    after_root = 0.0
    for node, ms in unpaid.items():
        operator = plan.operators[node]
        if operator.kind == "ModifyTable":
            after_root += ms
        elif ms > 0 and not operator.subplan.startswith("CTE "):
            # The reader is a select list, which only VERBOSE prints: take the first node with time enough.
            scope = [*range(operator.parent, node), *range(plan.ends[node], plan.ends[operator.parent])]
            payer = next((other for other in scope if own[other] >= ms), None)
            charge(ms, scope if payer is None else [payer])
    return after_root


def _waits_of_appends(plan: Plan, measured: Sequence[Measurement], inclusive: list[float]) -> dict[int, float]:
    """The time that each Append took, without its inputs, before it gave its first row."""

    def to_first_row(node: int) -> float:
        return inclusive[node] * measured[node].first_row_ms / measured[node].ms if measured[node].ms else 0.0

    waits = {}
    for node, operator in enumerate(plan.operators):
        if operator.kind.removesuffix(")").endswith("Append"):  # as TimescaleDB's Custom Scan (ChunkAppend) does
            waits[node] = to_first_row(node)
            for child in plan.inputs[node]:
                waits[node] -= to_first_row(child)
                if measured[child].rows and operator.kind != "Merge Append":
                    break
    return waits


def _above(plan: Plan, nodes: Sequence[int], candidates: Collection[int]) -> list[int]:
    """Those of the candidates that have one of these nodes below them, from the root down."""
    found, seen = [], set[int]()
    for node in nodes if candidates else ():
        while (node := plan.operators[node].parent) >= 0 and node not in seen:
            seen.add(node)
            found += [node] * (node in candidates)
    return sorted(found)


def _readers(plan: Plan, measured: Sequence[Measurement], initplans: list[int]) -> dict[int, list[int]]:
    """The nodes that name each InitPlan or CTE, among those that can see it."""
    users = defaultdict(list)
    for node, (operator, seen) in enumerate(zip(plan.operators, measured, strict=True)):
        for name in set(_PARAMETER.findall(f"{operator.expressions} {seen.output} {seen.evaluates}")):
            users[name].append(node)
        if operator.kind == "CTE Scan":
            users[f"CTE {operator.cte}"].append(node)

    readers: dict[int, list[int]] = {node: [] for node in initplans}
    # Innermost first, since a CTE hides an outer one of the same name.
    for node in sorted(initplans, key=lambda node: -plan.operators[node].parent):
        operator = plan.operators[node]
        is_cte = operator.subplan.startswith("CTE ")
        first, end = operator.parent, plan.ends[operator.parent]
        for name in [operator.subplan] if is_cte else _PARAMETER.findall(operator.subplan):
            named = users[name]
            for low, high in ((plan.ends[node], end), (first, node)) if is_cte else ((0, len(measured)),):
                span = slice(bisect_left(named, low), bisect_left(named, high))
                readers[node] += named[span]
                del named[span]
    return readers
