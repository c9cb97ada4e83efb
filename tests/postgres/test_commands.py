"""`compcate plans` and `compcate collect`, as a user runs them."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psycopg
import pytest
from typer.testing import CliRunner

from compcate.cli import app
from compcate.errors import InputError
from compcate.postgres.collect.cluster import throwaway_cluster
from compcate.units import read_units


def compcate(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_plans_lists_unpaired_queries_and_keeps_its_input(tmp_path):
    control, treated = tmp_path / "control.jsonl", tmp_path / "treated.jsonl"
    for path, names in ((control, "ab"), (treated, "a")):
        path.write_text(
            "\n".join(
                json.dumps({"query_id": n, "query": f"select {n}", "plan": [{"Plan": {"Node Type": "Result"}}]})
                for n in names
            )
        )
    outputs = ("--out", tmp_path / "units.csv", "--queries", tmp_path / "sql.csv")
    result = compcate("plans", "--control", control, "--treated", treated, *outputs)
    assert (tmp_path / "sql.csv").read_text() == "unit_id,query\na,select a\nb,select b\n"
    assert 'only in control: "b"' in result.stderr
    assert read_units(tmp_path / "units.csv").ids.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="is one of the inputs"):
        compcate("plans", "--control", control, "--out", control)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--arm a=x", "two or more arms"),
        ("--arm a=x --arm b", "write NAME=FILE"),
        ("--arm a=x --arm A=y", "another arm has this name"),
        ("--arm a=x --arm b=y --control z", "takes the place of --control"),
        ("--arm a=x " * 17, "limit is 16 arms"),
    ],
)
def test_a_mistake_in_naming_the_arms_gets_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        compcate("plans", *options.split())


def test_a_password_reaches_no_file_and_no_message(database, tmp_path):
    (tmp_path / "w.sql").write_text("select 1; select * from absent; alter role compcate password 'hunter2'")
    options = ["--workload", tmp_path / "w.sql", "--treated-set", "work_mem=1MB", "--out", tmp_path / "out"]
    result = compcate("collect", "--dsn", f"{database[1]} password=hunter2", *options)
    assert "Recorded 1 of 3" in result.stderr
    with pytest.raises(InputError, match="needs quotes") as unquoted:
        compcate("collect", "--dsn", database[1], "password=hunter2", *options)
    files = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in (tmp_path / "out").iterdir()]
    assert "hunter2" not in f"{result.output} {unquoted.value} {files}"


def test_a_database_for_each_arm_gives_the_table_that_plans_gives(site, tmp_path):
    (tmp_path / "w.sql").write_text("select * from comments where post_id = 7")
    compcate("collect", "--dsn", site[0], "--treated-dsn", site[1], "--workload", tmp_path / "w.sql", "--out", tmp_path)
    arms = ["--control", tmp_path / "control.jsonl.gz", "--treated", tmp_path / "treated.jsonl.gz"]
    compcate("plans", *arms, "--out", tmp_path / "again.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "again.parquet"), pd.read_parquet(tmp_path / "units.parquet")
    )
    assert read_units(tmp_path / "units.parquet").changes_shape.all()


def test_each_arms_file_gives_its_settings_and_indexes(database, create_extension, tmp_path):
    create_extension("hypopg")
    (tmp_path / "w.sql").write_text("select * from items where size = 3")
    (tmp_path / "index.sql").write_text("SET enable_bitmapscan TO off; -- why\nCREATE INDEX ON items (size);")
    (tmp_path / "memory.sql").write_text("set local /* more */ work_mem = '8MB'")
    options = ["collect", "--dsn", database[1], "--workload", tmp_path / "w.sql", "--out", tmp_path, "--arm", "now"]
    compcate(*options, *(f"--arm={name}={tmp_path / name}.sql" for name in ("memory", "index")), "--repeats", 1)
    assert json.loads((tmp_path / "recording.json").read_text())["design"]["memory_settings"]["work_mem"] == "8MB"
    arms = [f"--arm={name}={tmp_path / name}.jsonl.gz" for name in ("now", "memory", "index")]
    assert "--control now" in compcate("plans", *arms, "--out", tmp_path / "again.parquet").stderr
    rows = pd.read_parquet(tmp_path / "again.parquet")
    pd.testing.assert_frame_equal(rows, pd.read_parquet(tmp_path / "units.parquet"))
    scans = rows[rows.component_group == "scan"].set_index("treatment").component
    assert scans.to_dict() == {"now": "Seq Scan", "memory": "Seq Scan", "index": "Index Scan"}
    for arm, cause in [("same", "are the same"), ("../up", "also a file's"), (f"w={tmp_path}/w.sql", "line 1: an arm")]:
        with pytest.raises(InputError, match=cause):
            compcate(*options, "--arm", arm)


def test_a_setup_script_is_never_run_on_a_users_database(database, tmp_path):
    (tmp_path / "s.sql").write_text("drop table items")
    with pytest.raises(InputError, match="never run on your database"):
        compcate("collect", "--dsn", database[1], "--setup", tmp_path / "s.sql", "--out", tmp_path)


def test_a_killed_collection_leaves_no_server_and_resumes(binaries, tmp_path):
    (tmp_path / "setup.sql").write_text("create table t as select generate_series(1, 9000) a;")
    (tmp_path / "indexes.sql").write_text("create index on t (a);")
    (tmp_path / "w.sql").write_text("select * from t where a = 1; select pg_sleep(100);")
    out = tmp_path / "out"
    arguments = ["collect", "--out", out, "--repeats", "1", "--timeout", "1", "--workload", tmp_path / "w.sql"]
    arguments += ["--setup", tmp_path / "setup.sql", "--indexes", tmp_path / "indexes.sql"]
    with subprocess.Popen([sys.executable, "-m", "compcate", *arguments], start_new_session=True) as command:
        try:
            wait_until(lambda: (out / "progress.jsonl").exists() and (out / "progress.jsonl").stat().st_size)
            processes = subprocess.run(["ps", "-Aww", "-o", "ppid=,args="], capture_output=True, text=True).stdout
            keeper = next(line for line in processes.splitlines() if line.split()[0] == str(command.pid))
            folder = Path(next(word for word in keeper.split() if "/compcate-" in word))
            server = (folder / "data/postmaster.pid").read_text().split()[0]
        finally:
            os.killpg(command.pid, signal.SIGKILL)
    wait_until(lambda: not folder.exists())
    assert str(folder).encode() not in subprocess.run(["ps", "-ww", "-o", "args=", server], capture_output=True).stdout

    assert "1 of 2 queries" in compcate(*arguments).stderr.splitlines()[1]
    assert read_units(out / "units.parquet").changes_shape.tolist() == [True, False]


def test_the_cluster_is_private_ignores_pg_variables_and_stops_after_an_error(binaries, monkeypatch):
    monkeypatch.setenv("PGHOSTADDR", "not an address")
    monkeypatch.setenv("PGPORT", "not a port")
    with pytest.raises(InputError, match=r"setup.sql, line 2: .*absent"), throwaway_cluster() as cluster:
        assert cluster.folder.stat().st_mode & 0o077 == 0
        with psycopg.connect(cluster.dsn()) as connection:
            assert connection.execute("show listen_addresses").fetchone() == ("",)
        cluster.run_script("postgres", "select 1;\nselect * from absent;", "setup.sql")
    assert not cluster.folder.exists()
