"""Plans of each arm as a units table."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import pandas as pd

from compcate.errors import InputError, listed
from compcate.postgres.operators import FEWEST_INPUTS, MANY_INPUTS
from compcate.postgres.plan import Plan, PlanFile
from compcate.postgres.table.covariates import COLUMNS, ESTIMATED, operator_covariates
from compcate.postgres.table.pairing import Query, hides_values, pair
from compcate.postgres.table.timing import exclusive_times

OVERHEAD = "Overhead"
LARGEST_ESTIMATE = 1e24  # a product of wrong row estimates can pass what a units table holds
ARMS = ("control", "treated")
LISTED = 5  # names or places in one note
_STRUCTURE = ("unit_id", "node_id", "parent_id", "component", "treatment", "outcome", "input_role", "component_group")
_OPTIONAL = ("unit_outcome", "unit_outcome_at_least", "other_arm_unknown")


@dataclass(frozen=True)
class PlanTable:
    """The units table, in milliseconds, with what a reader should know about it."""

    frame: pd.DataFrame
    unpaired: pd.DataFrame  # unit_id, arm, query: the queries that lack an arm's plan, and the arms that they have
    notes: tuple[str, ...]
    texts: dict[str, str]  # by unit id, the SQL of each query whose plans came with it


def plan_table(control: Sequence[Plan], treated: Sequence[Plan] = (), *, same_plans: bool = False) -> PlanTable:
    """`plan_table_by_arm` for two arms, whose `treatment` is 0 and 1."""
    table = plan_table_by_arm(dict(zip(ARMS, (control, treated), strict=True)), same_plans=same_plans)
    return replace(table, frame=table.frame.assign(treatment=(table.frame.treatment == ARMS[1]).astype("int64")))


def plan_table_by_arm(arms: Mapping[str, Sequence[Plan]], *, same_plans: bool = False) -> PlanTable:
    """A row for each operator of each plan, under a root of class Overhead for the time outside the tree.

    `treatment` holds the arms' names. A query that lacks an arm's plan is marked `other_arm_unknown`, unless the
    paired queries all keep their plan's shape or `same_plans` says that no arm changes a plan.
    """
    queries = pair(list(arms.values()))
    if not queries:
        raise InputError("There are no plans in any arm.")
    shapes = [[plan.shape for plan in query.plans if plan] for query in queries]
    changes = [any(shape != known[0] for shape in known) for known in shapes if len(known) > 1]
    if same_plans and any(changes):
        raise InputError(f"Plans were said to stay the same, but {sum(changes)} of them differ between the arms.")
    plans_stay = same_plans or (len(arms) > 1 and any(all(query.plans) for query in queries) and not any(changes))

    columns: dict[str, list[object]] = {name: [] for name in (*_STRUCTURE, *_OPTIONAL, *COLUMNS)}
    lone = []
    for query in queries:
        unknown = 1.0 if not plans_stay and not all(query.plans) else math.nan
        known = {arm: plan for arm, plan in zip(arms, query.plans, strict=True) if plan}
        for arm, plan in known.items():
            shared = {"unit_id": query.name, "treatment": arm, "other_arm_unknown": unknown}
            for name, cells in _tree_columns(plan, shared).items():
                columns[name] += cells
        if len(known) < len(arms):
            lone.append((query.name, ", ".join(known), next(iter(known.values())).text))
    frame = pd.DataFrame(columns)
    frame[list(ESTIMATED)] = frame[list(ESTIMATED)].clip(upper=LARGEST_ESTIMATE).round(6)
    frame = frame.drop(columns=[name for name in _OPTIONAL if frame[name].isna().all()])
    unpaired = pd.DataFrame(lone, columns=["unit_id", "arm", "query"])
    texts = {query.name: plan.text for query in queries for plan in query.plans[::-1] if plan and plan.text}
    return PlanTable(
        frame, unpaired, (*_skipped(arms.values()), *_notes(queries, len(lone), changes, plans_stay)), texts
    )


def _tree_columns(plan: Plan, shared: dict[str, object]) -> dict[str, Sequence[object]]:
    """`shared` has the cells that are the same on all of its rows."""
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
    columns: dict[str, Sequence[object]] = {
        "node_id": names,
        "parent_id": parents,
        "component": classes,
        "outcome": outcomes,
        "input_role": [None, *(role or None for role in plan.input_roles)],
        "component_group": [OVERHEAD.lower(), *(operator.family for operator in plan.operators)],
    }
    covariates = zip(*map(itemgetter(*COLUMNS), operator_covariates(plan)), strict=True)
    columns |= {name: [cell] * len(names) for name, cell in (shared | whole).items()}
    return columns | dict(zip(COLUMNS, covariates, strict=True))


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


def _skipped(arms: Iterable[Sequence[Plan]]) -> Iterator[str]:
    for plans in arms:
        if isinstance(plans, PlanFile) and plans.skipped:
            more = len(plans.skipped) - LISTED
            listed = " ".join(plans.skipped[:LISTED]) + (f" And {more:,} more." if more > 0 else "")
            yield f"Entries that cannot be read, and were skipped: {len(plans.skipped):,}. {listed}"


def _is_shortened(plan: Plan) -> bool:
    """An Append has no inputs where all its partitions were pruned."""
    bare = {operator.kind for operator, inputs in zip(plan.operators, plan.inputs, strict=True) if not inputs}
    return any(FEWEST_INPUTS.get(kind) for kind in bare.difference(MANY_INPUTS))


def _notes(queries: list[Query], unpaired: int, changes: list[bool], plans_stay: bool) -> list[str]:
    def some(names: list[str]) -> str:
        return listed(dict.fromkeys(names), LISTED)

    plans = [(query.name, plan) for query in queries for plan in query.plans if plan]
    notes = []
    if changes:
        notes.append(f"Paired queries: {len(changes)}. The plan differs between the arms for {sum(changes)}.")
    if unpaired:
        lack, other = ("one arm", "the other arm") if len(queries[0].plans) == 2 else ("some arms", "the other arms")
        fate = (
            f"Their plans are taken to be the same in {other}."
            if plans_stay
            else f"A model can learn from them, but their own effects need a plain EXPLAIN from {other}."
        )
        notes.append(f"Queries with a plan under {lack} only: {unpaired}. {fate}")
    if shortened := [name for name, plan in plans if plan.measurements and _is_shortened(plan)]:
        notes.append(f"An operator's inputs are left out, so their time counts as its own: {some(shortened)}.")
    if unbound := [name for name, plan in plans if hides_values(plan)]:
        notes.append(
            f"Ran with parameters whose values the log does not show, so no two runs are a pair: {some(unbound)}. "
            "PostgreSQL 16 logs the values with the plan, and earlier versions do with log_statement = all."
        )
    if cut_short := [name for name, plan in plans if plan.at_least_ms is not None]:
        notes.append(f"Timed out, and kept as lower bounds: {some(cut_short)}.")
    if untimed := [name for name, plan in plans if plan.total_ms is not None and not plan.measurements]:
        notes.append(f"Only the whole query was timed, not its operators: {some(untimed)}.")
    if no_total := [name for name, plan in plans if plan.measurements and plan.total_ms is None]:
        notes.append(f"No Execution Time, so the time outside the tree counts as 0: {some(no_total)}.")
    if no_costs := [name for name, plan in plans if not plan.has_estimates]:
        notes.append(f"Explained with COSTS OFF, so the planner's estimates are empty: {some(no_costs)}.")
    return notes
