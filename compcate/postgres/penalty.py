"""Costs without the penalty that the planner, before PostgreSQL 18, gives an operator that is switched off.

`enable_nestloop = off` adds 1e10 to the start-up cost of a nested loop that cannot be avoided. Every node above
inherits it, once for each time that it runs the loop. It is a vote against the plan, and no work.
"""

from collections.abc import Sequence
from dataclasses import replace

from compcate.postgres.operators import Operator

PENALTY = 1e10
DEAREST_ROW = 50.0  # more than sorting or hashing one wide row on disk costs
# A node that runs its input a fractional number of times leaves a remainder anywhere below the penalty. One that is
# under a hundredth of it, or near the cost of its inputs, is taken to be the real cost.
SMALL_REMAINDER = PENALTY / 100
NEAR = 10.0


def without_penalties(operators: Sequence[Operator]) -> tuple[Operator, ...]:
    """The operators, each before its inputs, at their real costs. A real cost above 1e10 is kept."""
    real = list(operators)
    children: list[list[int]] = [[] for _ in operators]
    for node, operator in reversed(list(enumerate(operators))):
        printed, below = [operators[child] for child in children[node]], [real[child] for child in children[node]]
        inherited = sum(one.total_cost - other.total_cost for one, other in zip(printed, below, strict=True))
        if inherited and operator.kind == "Limit" and len(below) == 1:
            real[node] = _limit(operator, printed[0], below[0])
        elif inherited:
            runs = operator.total_cost / inherited
            likely = sum(
                other.total_cost * (1.0 if one is other else runs) for one, other in zip(printed, below, strict=True)
            )
            total = _remainder(operator.total_cost, likely)
            startup = _remainder(operator.startup_cost, sum(source.startup_cost for source in below))
            real[node] = replace(operator, startup_cost=min(startup, total), total_cost=total)
        elif _is_switched_off(operator, below):
            # It can have several: for each grouping set, or for a subquery that is printed under another node.
            penalties = PENALTY if operator.kind == "Nested Loop" else operator.total_cost // PENALTY * PENALTY
            total = round(max(operator.total_cost - penalties, 0.0), 2)
            startup = min(round(operator.startup_cost % PENALTY, 2), total)
            real[node] = replace(operator, startup_cost=startup, total_cost=total)
        if node:
            children[operator.parent].append(node)
    return tuple(real)


def _is_switched_off(operator: Operator, below: Sequence[Operator]) -> bool:
    """Whether it costs the penalty before its first row, and its inputs cannot account for that."""
    rows = sum(source.rows for source in below if source.role == "Input")
    most = rows * DEAREST_ROW + sum(
        source.total_cost * (max(rows, 1.0) if source.role == "SubPlan" else 1.0) for source in below
    )
    is_exact = abs(operator.startup_cost - sum(source.startup_cost for source in below) - PENALTY) < 1
    # An aggregate's later grouping sets are not in its start-up cost.
    cost = operator.total_cost if operator.kind == "Aggregate" else operator.startup_cost
    return is_exact or (cost >= PENALTY and most < PENALTY / 2)


def _limit(limit: Operator, printed: Operator, real: Operator) -> Operator:
    """A Limit starts and ends the same shares of the way through its input, whatever that costs."""
    span = printed.total_cost - printed.startup_cost
    shares = [
        (cost - printed.startup_cost) / span if span > 0 else 0.0 for cost in (limit.startup_cost, limit.total_cost)
    ]
    startup, total = (
        real.startup_cost + min(max(share, 0.0), 1.0) * (real.total_cost - real.startup_cost) for share in shares
    )
    return replace(limit, startup_cost=round(startup, 2), total_cost=round(total, 2))


def _remainder(cost: float, likely: float) -> float:
    remainder = round(cost % PENALTY, 2)
    return remainder if remainder <= max(SMALL_REMAINDER, NEAR * likely) and likely < PENALTY else min(likely, cost)
