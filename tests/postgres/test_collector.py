import gzip
import json
import statistics

import numpy as np
import pytest

from compcate.errors import InputError
from compcate.postgres.collect.collector import Protocol, collect
from compcate.postgres.collect.session import Arm, Session
from compcate.postgres.collect.sql import Statement
from compcate.units import read_units

COUNT = "select count(*) from items"


def workload(*queries):
    return [Statement(f"q{number}", sql) for number, sql in enumerate(queries, 1)]


def records(folder, arm):
    return [json.loads(line) for line in gzip.decompress((folder / f"{arm}.jsonl.gz").read_bytes()).splitlines()]


@pytest.fixture
def arms(database):
    return {"control": Arm(database[1], {"test.pause": "30"}), "treated": Arm(database[1], {"test.pause": "0"})}


@pytest.fixture
def runs(monkeypatch):
    """The arm and the SQL of every run, in order."""
    seen, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda session, sql: seen.append((session.arm, sql)) or run(session, sql))
    return seen


def test_arms_take_turns_in_random_order_and_the_median_run_is_kept(arms, runs, tmp_path):
    collect(workload(COUNT), arms, tmp_path, Protocol(repeats=9))
    rounds = np.array([int(arm is arms["treated"]) for arm, _ in runs]).reshape(9, 2)
    assert {tuple(order) for order in rounds} == {(0, 1), (1, 0)}
    medians = [statistics.median(records(tmp_path, arm)[0]["runs_ms"]) for arm in ("control", "treated")]
    np.testing.assert_allclose(read_units(tmp_path / "units.parquet").outcomes("additive"), [medians], atol=1e-4)


def test_named_arms_keep_their_fastest_runs_and_resume(arms, runs, tmp_path):
    arms = {"now": arms["control"], "b": arms["treated"], "c": Arm(arms["control"].dsn, {"work_mem": "1MB"})}
    for queries in ([COUNT], [COUNT, "select 1"]):
        rows = collect(workload(*queries), arms, tmp_path, Protocol(repeats=3, keep_fastest=True)).table.frame
    assert len(runs) == 2 * 3 * 3
    for name in arms:
        fastest = [min(record["runs_ms"]) for record in records(tmp_path, name)]
        np.testing.assert_allclose(rows[rows.treatment == name].groupby("unit_id").outcome.sum(), fastest, atol=1e-4)
    with pytest.raises(InputError, match="differs from this one in: keep"):
        collect(workload(COUNT, "select 1"), arms, tmp_path, Protocol(repeats=3))


def test_a_time_out_is_kept_as_a_lower_bound(arms, tmp_path):
    sleep = workload("select pg_sleep(current_setting('test.pause')::float)")
    result = collect(sleep, arms, tmp_path, Protocol(repeats=3, timeout_s=0.3))
    units = read_units(tmp_path / "units.parquet")
    np.testing.assert_array_equal(units.at_least, [300, np.nan])
    assert units.outcomes("additive").isna().to_numpy().tolist() == [[True, False]]
    assert any("Timed out" in note for note in result.table.notes)


def test_plan_only_runs_nothing(arms, tmp_path):
    fails_if_run = workload("select 1 / (size - size) from items", "delete from items")
    result = collect(fails_if_run, arms, tmp_path, Protocol(plan_only=True))
    assert (result.recorded, result.failures) == (2, {})
    assert result.table.frame.outcome.isna().all()


def test_an_arm_with_hypothetical_indexes_is_planned_and_not_run(database, create_extension, tmp_path):
    create_extension("hypopg")
    arms = {
        "control": Arm(database[1]),
        "treated": Arm(database[1], {}, [Statement("i", "create index on items (size)")]),
    }
    rows = collect(workload("select * from items where size = 3"), arms, tmp_path, Protocol(repeats=1)).table.frame
    assert rows.component[rows.treatment == 1].str.contains("Index").any()
    assert (rows.outcome.isna() == (rows.treatment == 1)).all()


def test_a_failing_query_is_reported_and_the_rest_are_recorded(arms, tmp_path):
    ends_itself = "select pg_terminate_backend(pg_backend_pid())"
    protocol = Protocol(repeats=1, allowed=["pg_terminate_backend"])
    result = collect(workload("select * from absent", ends_itself, COUNT), arms, tmp_path, protocol)
    assert list(result.failures) == ["q1", "q2"]
    assert "does not exist" in json.loads((tmp_path / "recording.json").read_text())["failed"]["q1"]
    assert result.table.frame.unit_id.unique().tolist() == ["q3"]


def test_a_lost_connection_costs_no_query(database, arms, tmp_path):
    def disconnect(progress):
        database[0].execute(
            "select pg_terminate_backend(pid) from pg_stat_activity "
            "where application_name = 'compcate' and datname = current_database()"
        )

    assert collect(workload(COUNT, "select 1"), arms, tmp_path, Protocol(repeats=1), disconnect).recorded == 2


def test_a_stopped_collection_carries_on_without_running_anything_twice(arms, runs, tmp_path):
    def stop(progress):
        if progress.done == 2:
            raise KeyboardInterrupt

    queries = ["select 1", "select 2", "select 3", "select 4"]
    with pytest.raises(KeyboardInterrupt):
        collect(workload(*queries[:3]), arms, tmp_path, Protocol(repeats=1), stop)
    with (tmp_path / "progress.jsonl").open("a") as journal:
        journal.write('\n{"query": "select 3", "occ')
    collect(workload(*queries[:3]), arms, tmp_path, Protocol(repeats=1))
    collect(workload(*reversed(queries)), arms, tmp_path, Protocol(repeats=1))
    assert [sql for _, sql in runs] == sorted(queries * 2)
    assert [record["query"] for record in records(tmp_path, "treated")] == queries[::-1]


def test_a_recording_is_never_mixed_with_another_or_overwritten(arms, tmp_path):
    collect(workload(COUNT), arms, tmp_path, Protocol(repeats=1))
    before = records(tmp_path, "control")
    with pytest.raises(InputError, match="control_settings"):
        collect(workload(COUNT), arms | {"control": arms["treated"]}, tmp_path, Protocol(repeats=1))
    with pytest.raises(InputError, match="would be lost"):
        collect(workload("select 1"), arms, tmp_path, Protocol(repeats=1))
    (tmp_path / "recording.json").unlink()
    with pytest.raises(InputError, match="overwritten"):
        collect(workload(COUNT), arms, tmp_path, Protocol(repeats=1))
    assert records(tmp_path, "control") == before
