"""Times and covariates, on plans small enough to work out by hand."""

import json

import numpy as np
import pandas as pd
import pytest

from compcate.errors import InputError, LimitError
from compcate.io.files import Upload
from compcate.postgres import plan_table, plan_table_by_arm, read_plans
from compcate.units import Units


def node(kind, *inputs, ms=None, loops=1, cost=(0, 10), rows=10, **fields):
    made = {"Node Type": kind, "Startup Cost": cost[0], "Total Cost": cost[1], "Plan Rows": rows, "Plan Width": 8}
    if ms is not None:
        made |= {"Actual Total Time": ms, "Actual Loops": loops, "Actual Rows": rows}
    return made | {key.replace("_", " "): value for key, value in fields.items()} | {"Plans": list(inputs)}


def under(role, name, plan):
    return plan | {"Parent Relationship": role, "Subplan Name": name}


def read(*values):
    return read_plans(Upload("plans", "\n".join(map(json.dumps, values)).encode()))


def rows_of(root, total=None):
    explained = {"Plan": root} | ({} if total is None else {"Execution Time": total})
    return plan_table(read([explained])).frame.set_index("node_id")


def record(name, kind="Seq Scan", **fields):
    return {"query_id": name, "plan": [{"Plan": node(kind, ms=1), "Execution Time": 1}], **fields}


def test_an_operator_keeps_its_time_over_all_loops_less_its_inputs():
    plan = node("Nested Loop", node("Seq Scan", ms=2), node("Index Scan", ms=0.5, loops=10), ms=10)
    assert rows_of(plan, 11).outcome.to_dict() == {
        "overhead": 1,
        "nested-loop-1": 3,
        "seq-scan-1": 2,
        "index-scan-1": 5,
    }


def test_a_node_that_never_ran_took_no_time():
    plan = node("Append", node("Result", ms=2), node("Seq Scan", ms=0, loops=0), ms=3)
    assert rows_of(plan, 3).outcome.tolist() == [0, 1, 2, 0]


def test_a_cte_is_paid_for_by_the_scan_that_waited_for_it():
    cte = under("InitPlan", "CTE c", node("Seq Scan", ms=50))
    first, rescanned = node("CTE Scan", ms=51, CTE_Name="c"), node("CTE Scan", ms=1, loops=100, CTE_Name="c")
    assert rows_of(node("Nested Loop", cte, first, rescanned, ms=155), 155).outcome.tolist() == [0, 4, 50, 1, 100]


@pytest.mark.parametrize(
    ("name", "condition"),
    [("InitPlan 1 (returns $1)", "(x > $1)"), ("InitPlan 1", "(x > (InitPlan 1).col1)"), ("InitPlan 1", "(x > 0)")],
)
def test_an_initplan_is_paid_for_by_its_user_and_not_by_its_listed_parent(name, condition):
    plan = node(
        "Sort", under("InitPlan", name, node("Result", ms=20)), node("Seq Scan", ms=25, Filter=condition), ms=28
    )
    assert rows_of(plan, 28).outcome.tolist() == [0, 3, 20, 5]


def test_an_unread_writing_cte_runs_outside_the_root():
    plan = node("Result", under("InitPlan", "CTE w", node("ModifyTable", ms=7)), ms=1)
    assert rows_of(plan, 9).outcome.tolist() == [1, 1, 7]


def test_times_below_a_gather_are_divided_among_its_processes():
    join = node("Nested Loop", node("Seq Scan", ms=30, loops=3), node("Index Scan", ms=0.1, loops=1500), ms=90, loops=3)
    assert rows_of(node("Gather", join, ms=100), 100).outcome.tolist() == [0, 10, 10, 30, 50]


def test_rounding_per_loop_gives_no_negative_time_and_keeps_the_total():
    plan = node("Nested Loop", node("Seq Scan", ms=2), node("Materialize", ms=0.001, loops=14_000), ms=8)
    assert rows_of(plan, 9).outcome.tolist() == [1, 0, 1, 7]


def test_a_limit_stops_a_pipeline_but_not_what_feeds_a_sort():
    scan = node("Seq Scan", cost=(0, 100), rows=1000)
    piped = rows_of(node("Limit", scan, cost=(0, 1), rows=10)).loc["seq-scan-1"]
    assert (piped.run_fraction, piped.rows_out, piped.cost) == (0.01, 10, 1)
    sort = node("Sort", scan, cost=(140, 150), rows=1000)
    blocked = rows_of(node("Limit", sort, cost=(140, 140.1), rows=10))
    assert blocked.cost.tolist() == [0, 0, 50, 100]
    assert blocked.rows_out.tolist() == [0, 10, 10, 1000]


def test_a_nested_loops_inner_side_runs_once_for_each_outer_row():
    outer, inner = node("Seq Scan", cost=(0, 20), rows=50), node("Index Scan", cost=(0, 4), rows=2)
    rows = rows_of(node("Nested Loop", outer, inner, cost=(0, 221), rows=100))
    assert rows.loc["index-scan-1", ["loops", "rows_out", "cost"]].tolist() == [50, 100, 200]
    assert rows.loc["nested-loop-1", ["rows_outer", "rows_inner", "cost"]].tolist() == [50, 100, 1]


def test_what_is_materialized_runs_once():
    inner = node("Materialize", node("Index Scan", cost=(0, 4)), cost=(0, 4.1))
    assert rows_of(node("Nested Loop", node("Seq Scan", rows=50), inner, cost=(0, 30))).loops.tolist()[3:] == [50, 1]


def test_a_subquery_runs_for_each_row_unless_it_is_hashed():
    subplan = under("SubPlan", "SubPlan 1", node("Result", cost=(0, 5)))
    assert rows_of(node("Seq Scan", subplan, cost=(0, 210), rows=40)).loops["result-1"] == 40
    assert rows_of(node("Seq Scan", subplan, cost=(5, 15), Filter="(hashed SubPlan 1)")).loops["result-1"] == 1


def test_words_inside_a_literal_are_not_counted():
    row = rows_of(node("Seq Scan", Filter="((lower(a) ~~ '%x AND f(y) ~~ z%'::text) OR (b > 1))")).loc["seq-scan-1"]
    assert (row.filter_terms, row.likes, row.calls) == (2, 1, 1)


def test_queries_pair_by_id_and_the_rest_are_listed():
    table = plan_table(read(record("a"), record("b")), read(record("c"), record("a", "Index Scan")))
    assert table.unpaired[["unit_id", "arm"]].to_numpy().tolist() == [["b", "control"], ["c", "treated"]]
    units = Units.from_pandas(table.frame)
    assert dict(zip(units.ids, units.other_arm_unknown, strict=True)) == {"a": False, "b": True, "c": True}


def test_any_number_of_arms_pair_by_query_and_keep_their_names():
    arms = {"now": read(record("a")), "index": read(record("b"), record("a", "Index Scan")), "jit": read(record("b"))}
    arms["jit"] += read(record("a"))
    table = plan_table_by_arm(arms)
    trees = table.frame.query("component != 'Overhead'")[["unit_id", "treatment", "component"]]
    assert trees.to_numpy().tolist() == [
        ["a", "now", "Seq Scan"],
        ["a", "index", "Index Scan"],
        ["a", "jit", "Seq Scan"],
        ["b", "index", "Seq Scan"],
        ["b", "jit", "Seq Scan"],
    ]
    assert table.unpaired[["unit_id", "arm"]].to_numpy().tolist() == [["b", "index, jit"]]


def test_a_real_cost_above_the_penalty_is_kept():
    join = node("Nested Loop", node("Seq Scan", rows=4e5), node("Seq Scan", rows=4e5), cost=(0, 2e9), rows=1.6e11)
    assert rows_of(node("Sort", join, cost=(3.2e10, 3.2e10), rows=1.6e11)).cost["sort-1"] == 3e10


def test_one_plan_serves_both_arms_only_on_evidence_or_on_request():
    assert "other_arm_unknown" not in plan_table(read(record("a"), record("b")), read(record("a"))).frame
    assert plan_table(read(record("a"))).frame.other_arm_unknown.all()
    assert "other_arm_unknown" not in plan_table(read(record("a")), same_plans=True).frame
    with pytest.raises(InputError, match="differ between the arms"):
        plan_table(read(record("a")), read(record("a", "Index Scan")), same_plans=True)


@pytest.mark.parametrize(
    ("texts", "identifiers", "paired"),
    [
        (("select * from t where a = 1;", "SELECT *\n FROM t /* traced */ WHERE a=1"), (0, 0), True),
        (("select 'A'", "select 'a'"), (0, 0), False),
        (("select a from t", "select t.a from t"), (7, 7), True),
        (("select * from t where a = 1", "select * from t where a = 2"), (7, 7), False),
        (("", ""), (7, 8), False),
        (("", ""), (0, 0), True),
    ],
)
def test_plans_without_an_id_pair_only_when_they_are_of_one_query(texts, identifiers, paired):
    arms = [
        read({"Plan": node("Result"), "Query Text": text, "Query Identifier": identifier})
        for text, identifier in zip(texts, identifiers, strict=True)
    ]
    assert plan_table(*arms).unpaired.empty == paired


def test_plans_are_not_paired_by_their_position():
    anonymous = read({"Plan": node("Result")}, {"Plan": node("Result")})
    assert len(plan_table(anonymous, anonymous).unpaired) == 4


def test_each_run_of_a_query_is_a_unit_and_no_run_counts_twice():
    units = Units.from_pandas(plan_table(read(record("a"), record("a")), read(record("a", "Index Scan"))).frame)
    assert units.ids.tolist() == ["a", "a#2"]
    np.testing.assert_array_equal(units.outcomes("additive"), [[1, 1], [1, np.nan]])


def test_a_time_out_is_a_lower_bound_and_not_an_outcome():
    table = plan_table(read({"query_id": "a", "plan": [{"Plan": node("Sort")}], "timed_out_ms": 500}))
    assert table.frame.outcome.isna().all()
    assert (table.frame.unit_outcome_at_least == 500).all()
    assert 'lower bounds: "a"' in table.notes[-1]


def test_a_plan_timed_only_as_a_whole_gives_a_unit_outcome():
    rows = rows_of(node("Sort"), 12.5)
    assert rows.outcome.isna().all()
    assert (rows.unit_outcome == 12.5).all()


def chain(depth):
    opening = '{"Node Type": "Sort", "Actual Total Time": %d, "Actual Loops": 1, "Plans": ['
    return Upload(
        "deep", ('{"Plan":' + "".join(opening % (depth - n) for n in range(depth)) + "]}" * depth + "}").encode()
    )


def test_a_plan_500_deep_reads_the_same_as_json_and_as_text():
    lines = [f"{' ' * (6 * n - 4)}{'->  ' * bool(n)}Sort (actual time=0..{500 - n} rows=1 loops=1)" for n in range(500)]
    lines.append("Execution Time: 500 ms")
    frame = plan_table(read_plans(chain(500))).frame
    assert frame.outcome.tolist() == [0] + [1] * 500
    pd.testing.assert_frame_equal(frame, plan_table(read_plans(Upload("text", "\n".join(lines).encode()))).frame)
    assert Units.from_pandas(frame).unit_depth.tolist() == [501]


def test_a_plan_of_1000_operators_is_read():
    rows = rows_of(node("Append", *[node("Seq Scan", ms=1, Relation_Name="t")] * 999, ms=1000), 1000)
    assert rows.index.is_unique
    assert rows.outcome.tolist() == [0] + [1] * 1000


@pytest.mark.parametrize("depth", [1001, 100_000])
def test_a_plan_past_the_depth_limit_is_refused(depth):
    with pytest.raises(LimitError, match="1,000"):
        read_plans(chain(depth))


def test_a_plan_past_the_size_limit_is_refused():
    with pytest.raises(LimitError, match="20,000"):
        read({"Plan": node("Append", *[{"Node Type": "Result"}] * 20_000)})
