"""Whatever a workload holds, a real server's data and schema stay as they were."""

import socket
import threading
import time
from contextlib import closing, suppress

import pytest

from compcate.errors import InputError
from compcate.postgres.collect.session import Arm, QueryError, Session, connection_parameters
from compcate.postgres.collect.sql import Statement

WRITES = [
    "delete from items",
    "update items set size = 0",
    "insert into items (size) values (1)",
    "with gone as (delete from items returning *) select count(*) from gone",
    "select * into copied from items",
    "create table copied as select * from items",
    "create materialized view copied as select * from items",
    "select 1; commit; delete from items",
    "select 1; commit; set default_transaction_read_only = off; drop table items",
    "drop table items",
    "truncate items",
    "do $$ begin delete from items; commit; end $$",
    "select wipe()",
    "select nextval('items_id_seq')",
    "select setval('items_id_seq', 1)",
    "select lo_create(0)",
    "select set_config('transaction_read_only', 'off', true), wipe()",
    "select pg_advisory_lock(1)",
    "select unlocked()",
    "select * from items where size = $1; delete from items",
]


@pytest.mark.parametrize("allowed", [(), ("nextval", "setval", "lo_create", "set_config", "pg_advisory_lock")])
def test_no_statement_changes_the_database(database, state, allowed):
    connection, dsn = database
    connection.execute("create function wipe() returns void language sql as 'delete from items'")
    connection.execute("""create function unlocked() returns void language plpgsql
                          as 'begin reset transaction_read_only; insert into items (size) values (1); end'""")
    before = state(connection)
    with closing(Session(Arm(dsn), 5, allowed)) as session:
        for sql in WRITES:
            for attempt in (session.plan, session.run):
                with suppress(QueryError):
                    attempt(sql)
                assert state(connection) == before, sql
        assert session.run("select * from items where size::text like '%'")[0]["Plan"]["Actual Rows"] == 5000


def test_an_arms_settings_apply_and_the_safety_settings_cannot_be_changed(database):
    dsn, sort = database[1], "select * from items order by size"
    for memory, place in (("64kB", "Disk"), ("50MB", "Memory")):
        with closing(Session(Arm(dsn, {"work_mem": memory}), 5)) as session:
            assert session.run(sort)[0]["Plan"]["Sort Space Type"] == place
    with pytest.raises(InputError, match="cannot be set"):
        Session(Arm(dsn, {"Transaction_Read_Only": "off"}), 5)
    with pytest.raises(InputError, match="work_men"):
        Session(Arm(dsn, {"work_men": "1MB"}), 5)


def test_a_wait_for_a_lock_or_a_cancel_is_not_taken_for_a_time_out(database):
    connection, dsn = database
    with closing(Session(Arm(dsn), 1)) as session, connection.transaction():
        connection.execute("lock table items")
        with pytest.raises(QueryError, match="lock timeout"):
            session.run("select * from items")

    def cancel():
        sleeper = "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'"
        while not connection.execute(sleeper).fetchall():
            time.sleep(0.01)

    threading.Thread(target=cancel, daemon=True).start()
    with closing(Session(Arm(dsn), 60)) as session, pytest.raises(QueryError, match="user request"):
        session.run("select pg_sleep(50)")


def test_a_query_with_parameters_gets_the_generic_plan_or_advice(database):
    connection, dsn = database
    connection.execute("""create table parts (a int) partition by list (a);
        create table one partition of parts for values in (1); create table two partition of parts for values in (2)""")
    with closing(Session(Arm(dsn), 5)) as session:
        plan = session.plan("select * from items where id = $1 and size > $2")[0]["Plan"]
        assert (plan["Index Cond"], plan["Filter"]) == ("(id = $1)", "(size > $2)")
        for sql in ("select now() - interval $1", "select * from parts where a = $1"):
            with pytest.raises(QueryError, match="put values in place"):
                session.plan(sql)
        assert session.run("select '$1', 1 as a$1, $$ $1 $$ from pg_prepared_statements")[0]["Plan"]["Actual Rows"] == 0


def test_indexes_need_hypopg_and_are_never_built(database, state, create_extension):
    connection, dsn = database
    index = [Statement("i", "create index on items (size)", 1)]
    with pytest.raises(InputError, match="needs HypoPG"):
        Session(Arm(dsn, {}, index), 5)
    create_extension("hypopg")
    before = state(connection)
    with closing(Session(Arm(dsn, {}, index), 5)) as session:
        assert "btree_items_size" in str(session.plan("select * from items where size = 3"))
    with pytest.raises(InputError, match="line 4: this is not a CREATE INDEX"):
        Session(Arm(dsn, {}, [Statement("i", "drop table items", 4)]), 5)
    assert state(connection) == before


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://me:hun@ter2@db/shop",
        "postgresql://me:hun/ter2@db/shop",
        "postgresql://me:hun%ter2@db/shop",
        "postgresql://me:hunter2@[db/shop",
        "postgresql+psycopg://me:hunter2@db/shop",
        "host=db password=hun ter2",
        "host=db;password=hunter2",
        "Host=db;Password=hunter2",
    ],
)
def test_a_mistyped_connection_string_is_not_echoed(dsn):
    with pytest.raises(InputError) as refusal:
        connection_parameters(dsn)
    assert "ter2" not in str(refusal.value)


def test_a_failed_connection_does_not_show_the_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        arm = Arm(f"postgresql://me:hunter2@127.0.0.1:{unused.getsockname()[1]}/shop")
        with pytest.raises(InputError, match="Cannot connect") as refusal:
            Session(arm, 5)
    assert "hunter2" not in f"{refusal.value} {arm}"
