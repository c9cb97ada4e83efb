"""Plans of both arms as a units table."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from compcate.errors import InputError, quoted
from compcate.postgres.covariates import COLUMNS, ESTIMATED, operator_covariates
from compcate.postgres.pairing import Query, pair
from compcate.postgres.plan import Plan
from compcate.postgres.timing import exclusive_times

OVERHEAD = "Overhead"
LARGEST_ESTIMATE = 1e24  # a product of wrong row estimates can pass what a units table holds
ARMS = ("control", "treated")
_STRUCTURE = ("unit_id", "node_id", "parent_id", "component", "treatment", "outcome")
_OPTIONAL = ("unit_outcome", "unit_outcome_at_least", "other_arm_unknown")


@dataclass(frozen=True)
class PlanTable:
    """The units table, in milliseconds, with what a reader should know about it."""

    frame: pd.DataFrame
    unpaired: pd.DataFrame  # unit_id, arm, query: the queries that have a plan under one arm only
    notes: tuple[str, ...]
    texts: dict[str, str]  # by unit id, the SQL of each query whose plans came with it


def plan_table(control: Sequence[Plan], treated: Sequence[Plan] = (), *, same_plans: bool = False) -> PlanTable:
    """A row for each operator of each plan, under a root of class Overhead for the time outside the tree.

    A query with one arm's plan is marked `other_arm_unknown`, unless the paired queries all keep their plan's
    shape or `same_plans` says that the treatment never changes a plan.
    """
    queries = pair(control, treated)
    if not queries:
        raise InputError("There are no plans in either arm.")
    changes = [first.shape != second.shape for first, second in (query.plans for query in queries) if first and second]
    if same_plans and any(changes):
        raise InputError(f"Plans were said to stay the same, but {sum(changes)} of them differ between the arms.")
    plans_stay = same_plans or (bool(changes) and not any(changes))

    rows: list[dict[str, object]] = []
    for query in queries:
        unknown = 1.0 if not plans_stay and not all(query.plans) else math.nan
        for arm, plan in enumerate(query.plans):
            if plan:
                shared = {"unit_id": query.name, "treatment": arm, "other_arm_unknown": unknown}
                rows.extend(row | shared for row in _tree_rows(plan))
    frame = pd.DataFrame(rows, columns=[*_STRUCTURE, *_OPTIONAL, *COLUMNS])
    frame[list(ESTIMATED)] = frame[list(ESTIMATED)].clip(upper=LARGEST_ESTIMATE).round(6)
    frame = frame.drop(columns=[name for name in _OPTIONAL if frame[name].isna().all()])
    lone = [
        (query.name, ARMS[arm], plan.text)
        for query in queries
        for arm, plan in enumerate(query.plans)
        if plan and not all(query.plans)
    ]
    unpaired = pd.DataFrame(lone, columns=["unit_id", "arm", "query"])
    texts = {query.name: plan.text for query in queries for plan in query.plans[::-1] if plan and plan.text}
    return PlanTable(frame, unpaired, tuple(_notes(queries, len(lone), changes, plans_stay)), texts)


def _tree_rows(plan: Plan) -> list[dict[str, object]]:
    names = _node_ids(plan)
    parents = [None, *(names[operator.parent + 1] for operator in plan.operators)]
    classes = [OVERHEAD, *(operator.kind for operator in plan.operators)]
    outcomes = [math.nan] * len(names)
    whole = {"unit_outcome": math.nan, "unit_outcome_at_least": math.nan}
    if plan.at_least_ms is not None:
        whole["unit_outcome_at_least"] = plan.at_least_ms
    elif plan.measurements:
        own, outside = exclusive_times(plan, plan.measurements)
        outcomes = [round(ms, 6) for ms in (outside, *own)]
    elif plan.total_ms is not None:
        whole["unit_outcome"] = plan.total_ms
    return [
        {"node_id": name, "parent_id": parent, "component": component, "outcome": outcome, **whole, **covariates}
        for name, parent, component, outcome, covariates in zip(
            names, parents, classes, outcomes, operator_covariates(plan), strict=True
        )
    ]


def _node_ids(plan: Plan) -> list[str]:
    """Such as `seq-scan-posts-p-1` and `sort-2`: the class, the table and its alias, and a count from the root down."""
    seen = Counter[str]()
    names = ["overhead"]
    for operator in plan.operators:
        words = dict.fromkeys((operator.kind, operator.relation or operator.cte, operator.alias))
        stem = "-".join(re.findall(r"\w+", " ".join(words).lower())) or "node"
        seen[stem] += 1
        names.append(f"{stem}-{seen[stem]}")
    return names


def _notes(queries: list[Query], unpaired: int, changes: list[bool], plans_stay: bool) -> list[str]:
    def listed(names: list[str]) -> str:
        names = list(dict.fromkeys(names))
        return ", ".join(map(quoted, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")

    plans = [(query.name, plan) for query in queries for plan in query.plans if plan]
    notes = []
    if changes:
        notes.append(f"Paired queries: {len(changes)}. The plan differs between the arms for {sum(changes)}.")
    if unpaired:
        fate = (
            "Their plans are taken to be the same in the other arm."
            if plans_stay
            else "A model can learn from them, but their own effects need a plain EXPLAIN from the other arm."
        )
        notes.append(f"Queries with a plan under one arm only: {unpaired}. {fate}")
    if cut_short := [name for name, plan in plans if plan.at_least_ms is not None]:
        notes.append(f"Timed out, and kept as lower bounds: {listed(cut_short)}.")
    if untimed := [name for name, plan in plans if plan.total_ms is not None and not plan.measurements]:
        notes.append(f"Only the whole query was timed, not its operators: {listed(untimed)}.")
    if no_total := [name for name, plan in plans if plan.measurements and plan.total_ms is None]:
        notes.append(f"No Execution Time, so the time outside the tree counts as 0: {listed(no_total)}.")
    if no_costs := [name for name, plan in plans if not plan.has_estimates]:
        notes.append(f"Explained with COSTS OFF, so the planner's estimates are empty: {listed(no_costs)}.")
    return notes
