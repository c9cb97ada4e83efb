"""Every form of one real plan must give the rows that its clean JSON gives."""

import gzip
import json
import os
import random
import re
import subprocess
import textwrap
import time
from contextlib import suppress

import pandas as pd
import psycopg
import pytest

from compcate.errors import CompcateError, InputError
from compcate.io.files import Upload
from compcate.postgres import plan_table, read_plans
from compcate.postgres.benchmark import generate_queries
from compcate.postgres.collect.cluster import throwaway_cluster
from compcate.postgres.table.pairing import pair
from compcate.units import Units

QUERY = """with top as materialized (select owner_id, sum(score) as "Total" from posts group by 1)
select u.name || ' (x', t."Total", (select count(*) from badges b where b.user_id = u.id)
from users u left join top t on t.owner_id = u.id
where u.reputation > (select avg(reputation) from users) and u.about like '%a "b" -> c%' is not true
order by coalesce(t."Total", 0) desc, 1 limit 5"""

TEXT = """\
Sort  (cost=9.00..9.50 rows=20 width=8) (actual time=5.000..6.000 rows=20 loops=1)
  Sort Key: p.score
  ->  Hash Left Join  (cost=2.00..8.00 rows=20 width=8) (actual time=1.000..4.000 rows=20 loops=1)
        Hash Cond: (p.owner = u.id)
        ->  Seq Scan on posts p  (cost=0.00..3.00 rows=20 width=8) (actual time=0.100..1.500 rows=20 loops=1)
              Filter: ((score > 1) AND ("Title" ~~ 'a%'::text))
        ->  Hash  (cost=1.00..1.00 rows=5 width=4) (actual time=0.900..0.900 rows=5 loops=1)
              ->  Seq Scan on users u  (cost=0.00..1.00 rows=5 width=4) (actual time=0.100..0.400 rows=5 loops=1)
Planning Time: 0.100 ms
Execution Time: 6.500 ms"""


def frame(content):
    return plan_table(read_plans(Upload("plan.txt", content if isinstance(content, bytes) else content.encode()))).frame


def before_running(rows):
    return rows.drop(columns=["unit_id", "outcome", "unit_outcome"], errors="ignore")


def explain(connection, options, query):
    rows = connection.execute(f"explain ({options}) {query}".encode()).fetchall()
    return json.dumps(rows[0][0]) if "json" in options else "\n".join(line for (line,) in rows)


def logged(plan, query="select 1"):
    return f"LOG:  duration: 6.5 ms  plan:\nQuery Text: {query}\n{plan}".replace("\n", "\n\t") + "\n"


def hard_wrapped(text, width):
    return "\n".join(line[at : at + width] for line in text.split("\n") for at in range(0, len(line), width))


def test_a_text_plan_gives_each_operators_own_time():
    rows = frame(TEXT)
    assert rows.component.tolist() == ["Overhead", "Sort", "Hash Join", "Seq Scan", "Hash", "Seq Scan"]
    assert rows.outcome.tolist() == [0.5, 2, 1.6, 1.5, 0.5, 0.4]
    assert rows.parent_id.tolist()[1:] == ["overhead", "sort-1", "hash-join-1", "hash-join-1", "hash-1"]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("utf-8-sig"),
        gzip.compress(TEXT.encode()),
        TEXT.replace(" ", "\xa0"),
        TEXT.replace("\n", "\n\n"),
        f"It is slow:\n\n```\n{textwrap.indent(TEXT, '    ')}\n```\nAny idea why?",
        '"QUERY PLAN"\n' + "\n".join('"' + line.replace('"', '""') + '"' for line in TEXT.split("\n")),
        "\n".join(f'"{line}"' for line in TEXT.split("\n")),
        "\n".join(f"{line:130}|" for line in ["QUERY PLAN", "-" * 130, *TEXT.split("\n")]),
        "\n".join(textwrap.fill(line, 72) for line in TEXT.split("\n")),
    ],
    ids=["utf-16", "bom", "gzip", "nbsp", "spaced", "forum", "csv", "pgadmin", "dbeaver", "mail"],
)
def test_a_text_plan_as_people_save_it_reads_like_a_clean_one(saved):
    pd.testing.assert_frame_equal(frame(saved), frame(TEXT))


def test_a_text_plan_wrapped_at_any_width_reads_like_a_clean_one():
    for width in range(40, 115):
        pd.testing.assert_frame_equal(frame(hard_wrapped(TEXT, width)), frame(TEXT), obj=f"width {width}")


def test_text_json_verbose_and_measured_plans_have_the_same_covariates(site):
    for dsn, memory in zip(site, ("64kB", "50MB"), strict=True):
        with psycopg.connect(dsn, options=f"-c work_mem={memory} -c jit=off") as connection:
            queries = [QUERY, *generate_queries(60, seed=1)]
            plain, *others = (
                before_running(frame("\n".join(explain(connection, options, query) for query in queries)))
                for options in ("format json", "analyze, buffers, format json", "analyze, verbose, buffers", "costs")
            )
        for other in others:
            pd.testing.assert_frame_equal(other, plain)


def test_a_real_parallel_plan_sums_to_its_execution_time(site):
    settings = "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"
    with psycopg.connect(site[0], options=settings) as connection:
        text = explain(connection, "analyze, verbose", "select kind, count(*) from votes group by 1")
    rows = frame(text).set_index("component")
    assert rows.workers["Seq Scan"] == 2
    assert rows.outcome.sum() == pytest.approx(float(re.search(r"Execution Time: (\S+)", text)[1]))


def test_a_sleep_in_a_real_cte_or_initplan_is_counted_once_and_where_it_happens(site):
    query = """with c as materialized (select 1 from pg_sleep(0.05))
               select * from c a, c b, tags where id < (select 3 from pg_sleep(0.1)) order by name"""
    with psycopg.connect(site[0]) as connection:
        rows = frame(explain(connection, "analyze", query))
    sleeps = rows.outcome[rows.component == "Function Scan"]
    assert sleeps.iloc[0] >= 50
    assert sleeps.iloc[1] >= 100
    assert rows.outcome.sum() - sleeps.sum() < 50


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-A -t",
        "--csv",
        "-x",
        "-e",
        "-P border=0",
        "-P border=2",
        "-P linestyle=unicode",
        "-P linestyle=unicode -P border=2 -P unicode_border_linestyle=double",
        "-P linestyle=old-ascii",
        "-P format=wrapped -P columns=70",
        "-P format=wrapped -P columns=70 -P linestyle=unicode -P border=2",
    ],
)
def test_each_of_psqls_layouts_reads_like_the_bare_plan(site, psql, form, options):
    with psycopg.connect(site[0]) as connection:
        expected = before_running(frame(explain(connection, "format json", QUERY)))
    shown = psql(site[0], f"explain (analyze, format {form}) {QUERY};", *options.split())
    pd.testing.assert_frame_equal(before_running(frame(shown)), expected)


def test_psqls_expanded_unaligned_layout_is_refused(site, psql):
    with pytest.raises(InputError, match="is not an operator"):
        frame(psql(site[0], f"explain analyze {QUERY};", "-x", "-A"))


@pytest.mark.parametrize("options", ["costs", "analyze"])
def test_a_real_plan_that_is_cut_after_any_line_has_all_its_operators_or_is_refused(site, options):
    queries = [
        "select * from posts p join users u on u.id = p.owner_id order by u.name limit 3",
        "select id from posts union all select id from users union all select id from tags",
        "select id from users u where reputation > (select count(*) from badges b where b.user_id = u.id) and id < 9",
    ]
    with psycopg.connect(site[1]) as connection:
        plans = [explain(connection, options, query).split("\n") for query in queries]
    for lines in plans:
        whole = read_plans(Upload("whole", "\n".join(lines).encode()))[0]
        # Until a filter has named its subquery, what is left is a whole plan of another query.
        first = next((number for number, line in enumerate(lines, 1) if "SubPlan" in line), 1)
        for kept in range(first, len(lines)):
            with suppress(InputError):
                assert read_plans(Upload("cut", "\n".join(lines[:kept]).encode()))[0].shape == whole.shape


def test_a_cut_entry_is_skipped_and_named_and_the_others_are_read():
    tree = TEXT[: TEXT.index("\nPlanning")]
    explained = json.dumps({"Plan": {"Node Type": "Limit", "Plans": [{"Node Type": "Result"}]}}, indent=2)
    record = json.dumps({"message": f"duration: 1 ms  plan:\nQuery Text: select 1\n{tree}"})
    as_json = "LOG:  duration: 1 ms  plan:\n\t" + explained.replace("\n", "\n\t") + "\n"
    for whole, cut in [
        (logged(tree), logged(tree[: tree.index("\n        ->  Hash  ")])),
        (as_json, as_json[:-30] + "\n"),
        (record + "\n", record[:-30] + "\n"),
        (explained + "\n", explained[:40] + "\n"),
        (explained.replace("\n", "") + "\n", explained.replace("\n", "")[:40] + "\n"),
    ]:
        table = plan_table(read_plans(Upload("log", (whole + cut + whole).encode())))
        assert table.frame.component.tolist() == frame(whole).component.tolist() * 2
        line = int(re.search(r"skipped: 1. log, line (\d+): .*cut short", table.notes[0])[1])
        assert whole.count("\n") < line <= (whole + cut).count("\n")


def test_each_provider_of_custom_scans_is_a_class_and_citus_tasks_are_inputs():
    figures = "(cost=0.00..1.00 rows=1 width=4) (actual time=0.1..{} rows=1 loops=1)".format
    rows = frame(f"""\
Custom Scan (Citus Adaptive)  {figures(9)}
  Task Count: 2
  ->  Task
        Node: host=a port=5432 dbname=shop
        ->  Custom Scan (ColumnarScan) on t_1 t  {figures(3)}
            Planning Time: 0.1 ms
            Execution Time: 3.2 ms
  ->  Task
        ->  Seq Scan on t_2 t  {figures(2)}
            Execution Time: 2.2 ms
Execution Time: 10.0 ms""")
    classes = ["Overhead", "Custom Scan (Citus Adaptive)", "Custom Scan (ColumnarScan)", "Seq Scan"]
    assert (rows.component.tolist(), rows.outcome.tolist()) == (classes, [1, 4, 3, 2])
    explained = {"Plan": {"Node Type": "Custom Scan", "Custom Plan Provider": "ColumnarScan"}}
    assert frame(json.dumps(explained)).component[1] == classes[2]


def test_roles_are_the_servers_parent_relationships(site):
    def relationships(node):
        yield node.get("Parent Relationship", "").lower()
        for child in node.get("Plans", []):
            yield from relationships(child)

    with psycopg.connect(site[1]) as connection:
        plans = [explain(connection, "format json", query) for query in (QUERY, *generate_queries(60, seed=1))]
    expected = [role for plan in plans for role in relationships(json.loads(plan)[0]["Plan"])]
    assert frame("\n".join(plans)).query("component != 'Overhead'").input_role.fillna("").tolist() == expected
    assert {"outer", "inner", "member", "initplan", "subplan"} <= set(expected)


@pytest.mark.parametrize(
    ("setting", "query"),
    [
        ("seqscan", "select count(*) from votes where bounty > 3"),
        ("seqscan", "select (select max(bounty) from votes v where v.user_id = b.user_id) from badges b"),
        ("nestloop", "select * from tags a join tags b on a.uses < b.uses order by a.name || b.name"),
        ("sort", "select * from tags a, lateral (select * from tags b order by a.uses - b.uses limit 2) c limit 7"),
    ],
)
def test_switching_off_an_operator_that_is_needed_leaves_the_costs_as_they_were(site, setting, query):
    with psycopg.connect(site[0], options="-c jit=off -c enable_indexonlyscan=off") as connection:
        expected = frame(explain(connection, "costs", query))
        connection.execute(f"set enable_{setting} = off")
        penalised = explain(connection, "costs", query)
    assert re.search(r"\d{11}\.", penalised)
    pd.testing.assert_frame_equal(frame(penalised), expected, check_exact=False, rtol=0.05, atol=0.1)


def test_real_pruning_and_a_real_parallel_bitmap_put_time_where_it_is_spent(database):
    connection = database[0]
    connection.execute("""create table parts (a int) partition by list (a); create index on items (size);
        create table one partition of parts for values in (1); create table two partition of parts for values in (2);
        insert into parts values (1), (2)""")
    pruned = "select * from parts where a = (select 2 from pg_sleep(0.2)) and pg_sleep(a * 0.15) is not null"
    own = frame(explain(connection, "analyze", pruned)).groupby("component").outcome.sum()
    assert (own["Function Scan"] >= 200, own["Seq Scan"] >= 300, own["Append"] < 150) == (True, True, True)

    connection.execute("""set parallel_setup_cost = 0; set parallel_tuple_cost = 0; set enable_seqscan = off;
        set min_parallel_table_scan_size = 0; set min_parallel_index_scan_size = 0; set enable_indexscan = off""")
    text = explain(connection, "analyze", "select sum(length(md5(id::text))) from items where size < 400")
    assert "Parallel Bitmap Heap Scan" in text
    built = float(re.search(r"Bitmap Index Scan.*time=[\d.]+\.\.([\d.]+)", text)[1])
    assert frame(text).set_index("component").outcome["Bitmap Index Scan"] == pytest.approx(built, rel=0.4)


def test_two_psql_sessions_pair_by_the_queries_that_they_show():
    def session(*queries):
        shown = "".join(f"shop=# EXPLAIN ANALYZE\nshop-# {query};\n{TEXT}\n(10 rows)\n\n" for query in queries)
        return read_plans(Upload("session", shown.encode()))

    table = plan_table(session("select 1", "select 2"), session("select 2", "select 3"))
    assert table.unpaired["query"].tolist() == ["select 1;", "select 3;"]


def test_sql_that_looks_like_an_operator_stays_part_of_the_query():
    query = "Select a From t\nLimit\n10"
    (plan,) = read_plans(Upload("log", f"LOG:  duration: 7 ms  plan:\nQuery Text: {query}\n{TEXT}".encode()))
    assert (plan.text, len(plan.operators)) == (query, 5)


def test_a_plan_without_costs_has_empty_estimates_and_not_zeros():
    rows = frame("Sort\n  Sort Key: a, f(b, c)\n  ->  Seq Scan on t\n(3 rows)")
    assert rows["keys"].tolist() == [0, 2, 0]
    assert rows.cost.isna().all()


GENERIC, QUIET = "set plan_cache_mode = force_generic_plan;", "set log_statement = 'none';"
BOUND = {
    f"{name}{arm}": (settings, values)
    for name, settings in {
        "statements": GENERIC,
        "durations": f"{GENERIC} {QUIET} set log_min_duration_statement = 0",
        "constants": QUIET,
        "nothing": GENERIC + QUIET,
    }.items()
    for arm, values in enumerate([(3, 70, 9), (70, 9, 3)])
}


@pytest.fixture(scope="module")
def server_logs(binaries):
    """A real server's three logs, by what was run: queries as text and then as JSON, and runs with bind values."""
    with throwaway_cluster() as cluster:
        settings = "logging_collector = on\nlog_destination = 'stderr,csvlog,jsonlog'\nlog_filename = 'server.log'\n"
        with (cluster.folder / "data/postgresql.conf").open("a") as configuration:
            configuration.write(settings)
        restart(cluster)
        with psycopg.connect(cluster.dsn(), autocommit=True) as connection:
            connection.execute("create table t as select generate_series(1, 100) a")
            connection.execute("load 'auto_explain'; set auto_explain.log_min_duration = 0; set log_statement = 'all'")
            connection.execute("set auto_explain.log_analyze = on")
            for form in ("text", "json"):
                connection.execute(f"set auto_explain.log_format = {form}")
                connection.execute('select a as "A, b"\nfrom t\nwhere a > 5\norder by 1')
                connection.execute("""select count(*) from t where a::text <> '{"Plan": 1}'""")
            for section, (settings, values) in BOUND.items():
                connection.execute("set log_statement = 'all'; reset log_min_duration_statement")
                connection.execute(f"set application_name = section_{section}")
                connection.execute(f"reset plan_cache_mode; {settings}")
                for value in values:
                    connection.execute("select a\nfrom t where a <= %s", [value], prepare=False)
            connection.execute("set log_statement = 'all'")
            connection.execute("set application_name = done")
        paths = [cluster.folder / f"data/log/server.{ending}" for ending in ("log", "csv", "json")]
        while not all(path.exists() and b"= done" in path.read_bytes() for path in paths):
            time.sleep(0.05)
        logs = [re.split(rb"(?m)^.*= section_.*\n", path.read_bytes()) for path in paths]
        return dict(zip(["queries", *BOUND], zip(*logs, strict=True), strict=True))


def restart(cluster):
    owner = cluster.folder.stat()
    as_owner = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    command = [
        cluster.binaries / "pg_ctl",
        "-D",
        cluster.folder / "data",
        "-l",
        cluster.folder / "log",
        "-w",
        "restart",
    ]
    subprocess.run(command, check=True, capture_output=True, cwd="/", **as_owner)


def test_the_three_log_formats_give_the_same_units(server_logs):
    stderr, csvlog, jsonlog = map(frame, server_logs["queries"])
    pd.testing.assert_frame_equal(csvlog, stderr)
    pd.testing.assert_frame_equal(jsonlog, stderr)
    durations = [float(ms) for ms in re.findall(rb"duration: (\S+) ms  plan", server_logs["queries"][0])]
    totals = stderr.groupby("unit_id", sort=False).outcome.sum()
    assert totals.tolist() == pytest.approx(durations, abs=1e-5)
    assert totals.index[2:].tolist() == [f"{name}#2" for name in totals.index[:2]]


@pytest.mark.parametrize("shown_by", ["statements", "durations", "constants", "nothing"])
def test_runs_of_a_statement_pair_only_where_their_bind_values_are_known_to_agree(server_logs, shown_by):
    for logs in zip(server_logs[f"{shown_by}0"], server_logs[f"{shown_by}1"], strict=True):
        queries = pair([read_plans(Upload("log", log)) for log in logs])
        rows = [[plan.measurements and plan.measurements[0].rows for plan in query.plans] for query in queries]
        alone = [[3, None], [70, None], [9, None], [None, 70], [None, 9], [None, 3]]
        assert rows == (alone if shown_by == "nothing" else [[3, 3], [70, 70], [9, 9]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no plan found"),
        ('- Plan:\n    Node Type: "Sort"', "not YAML or XML"),
        ('\n{"query_id": 2, "plan": [{"Pl', "line 2: .*cut short"),
        (re.sub(r"(?m)^", "Mar  1 10:00:00 db postgres[41]: [5-2] ", TEXT), "line 1: .* is not an operator.*syslog"),
        (re.sub(r"(?m)^", "INFO ", TEXT), "line 1: .* is not an operator"),
        (re.sub(r"(?m)^", "db-1  | ", TEXT), "line 1: .*does not start with its operator.*container"),
        (re.sub(r"(?m)^", "db-1  | ", logged(TEXT)), "line 1: no plan starts.*container"),
        (logged(TEXT).replace("\n\t", "#012#011"), "line 1: .*syslog"),
        (json.dumps([{"QUERY PLAN": line} for line in TEXT.split("\n")], indent=2), "is not an operator.*SQL client"),
        (logged('Plan:\n  Node Type: "Sort"'), "log_format to text or json"),
        (TEXT[TEXT.index("        ->  Seq Scan on posts") :], "the start of this plan is missing"),
        ('{"query_id": 1, "plan": null}', 'line 1: "plan" is not'),
        ('{"version": 2, "plan": []}', "format version 2"),
        ('[{"Plan": {"Node Type": "Sort", "Total Cost": "a lot"}}]', '"Total Cost" is "a lot"'),
        ('[{"Plan": {"Node Type": "Sort", "Plan Rows": NaN}}]', '"Plan Rows" is "nan"'),
        (TEXT[: TEXT.index("1.500")], "line 5: .*cut short"),
        (re.sub(r"(?m)^ +", "", TEXT), "lost its indentation"),
    ],
)
def test_a_damaged_plan_gets_its_place_and_cause(content, cause):
    with pytest.raises(InputError, match=f"plan.txt.*{cause}"):
        frame(content)


def damaged(text, rng):
    pieces = re.findall(r"\w+|\s+|\W", text)
    extras = [
        "-1",
        "1e999",
        "9" * 400,
        "null",
        "[]",
        "{}",
        '""',
        "\n",
        "->",
        "\\ud800",
        "\0",
        "SubPlan 1",
        "Limit",
        "0",
    ]
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(pieces))
        pieces[at : at + rng.choice([0, 1, 1, 1, 9, 200])] = [rng.choice(extras if rng.random() < 0.6 else pieces)]
    return "".join(pieces)


def random_plan(rng, depth=0):
    kinds = ["Nested Loop", "Limit", "Materialize", "Memoize", "Merge Join", "Hash", "Hash Join", "CTE Scan", "Gather"]
    numbers = ["Startup Cost", "Total Cost", "Plan Rows", "Plan Width", "Actual Total Time", "Actual Loops"]
    return {key: rng.choice([0, 0.001, 1, 50, 1e9, 1e200]) for key in numbers} | {
        "Node Type": rng.choice(kinds),
        "Parent Relationship": rng.choice(["Outer", "Outer", "InitPlan", "SubPlan"]),
        "Subplan Name": rng.choice(["CTE c", "SubPlan 1", "InitPlan 1 (returns $0)"]),
        "CTE Name": "c",
        "Join Type": rng.choice(["Inner", "Semi"]),
        "Filter": rng.choice(["(a = $0)", "(SubPlan 1)", "(hashed SubPlan 1)", ["x", 1], None]),
        "Plans": [random_plan(rng, depth + 1) for _ in range(rng.randrange(4) if depth < 3 else 0)],
    }


def test_any_input_gives_valid_units_or_one_of_our_errors():
    rng = random.Random(0)
    message = f"duration: 7.0 ms  plan:\nQuery Text: select 1\n{TEXT}"
    forms = [
        TEXT,
        "LOG:  " + message.replace("\n", "\n\t"),
        'a,b,"' + message.replace('"', '""') + '",,0',
        json.dumps({"message": message, "query_id": 5}),
    ]
    read = refused = 0
    for _ in range(250):
        explained = json.dumps({"query_id": "a", "plan": [{"Plan": random_plan(rng), "Execution Time": 5}]}, indent=1)
        content = rng.choice([explained, damaged(explained, rng), damaged(rng.choice(forms), rng), rng.randbytes(60)])
        try:
            rows = frame(content)
        except CompcateError:
            refused += 1
            continue
        read += 1
        numbers = rows.select_dtypes("number")
        assert not ((numbers < 0) | (numbers == float("inf"))).any(axis=None)
        if read % 10 == 0:
            assert len(Units.from_pandas(rows).tree) == len(rows)
    assert min(read, refused) > 60
