"""Whatever a workload holds, a real server's data and schema stay as they were."""

import socket
import threading
import time
from contextlib import closing, suppress

import pytest

from compcate.errors import InputError
from compcate.postgres.collect.session import Arm, QueryError, Session, connection_parameters
from compcate.postgres.collect.sql import Statement

STATE = """select (select count(*) || ' ' || sum(size) from items), (select last_value from items_id_seq),
                  (select array_agg(relname order by relname) from pg_class),
                  (select count(*) from pg_largeobject_metadata),
                  (select count(*) from pg_locks where locktype = 'advisory')"""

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
]


@pytest.mark.parametrize("allowed", [(), ("nextval", "setval", "lo_create", "set_config", "pg_advisory_lock")])
def test_no_statement_changes_the_database(database, allowed):
    connection, dsn = database
    connection.execute("create function wipe() returns void language sql as 'delete from items'")
    before = connection.execute(STATE).fetchone()
    with closing(Session(Arm(dsn), 5, allowed)) as session:
        for sql in WRITES:
            for attempt in (session.plan, session.run):
                with suppress(QueryError):
                    attempt(sql)
                assert connection.execute(STATE).fetchone() == before, sql
        assert session.run("select * from items where size::text like '%'")[0]["Plan"]["Actual Rows"] == 5000


def test_a_write_through_another_connection_is_refused_however_it_is_reached(database, create_extension):
    connection, dsn = database
    create_extension("dblink")
    call = f"dblink_exec($d${dsn}$d$, 'delete from items')"
    connection.execute(f"""
        create view innocent as select {call};
        create function wrapped() returns text stable language sql as $$select {call}$$;
        create function atomic() returns text language sql begin atomic select wrapped(); end;
        create function of_row(items) returns text language sql as $$select {call}$$;
        create function dynamic() returns void language plpgsql as $$begin execute 'select wrap' || 'ped()'; end$$;
        create function doubled(n int) returns int language plpgsql as 'begin return 2 * n; end'""")
    with closing(Session(Arm(dsn), 5)) as session:
        for sql in (
            f"select {call}",
            f"select public.{call.upper()}",
            "table innocent",
            'select * from items where size::text = "wrapped" /* */ ()',
            "select atomic()",
            "select i.of_row from items i",
            "select dynamic()",
            'select U&"wr\\0061pped"()',
        ):
            for attempt in (session.plan, session.run):
                with pytest.raises(QueryError, match="--allow-function"):
                    attempt(sql)
        assert session.run("select doubled(size), random(), 'nextval(' as setval from items tablesample system (50)")
    assert connection.execute("select count(*) from items").fetchone() == (5000,)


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


def test_indexes_need_hypopg_and_are_never_built(database, create_extension):
    connection, dsn = database
    index = [Statement("i", "create index on items (size)", 1)]
    with pytest.raises(InputError, match="needs HypoPG"):
        Session(Arm(dsn, {}, index), 5)
    create_extension("hypopg")
    before = connection.execute(STATE).fetchone()
    with closing(Session(Arm(dsn, {}, index), 5)) as session:
        assert "btree_items_size" in str(session.plan("select * from items where size = 3"))
    with pytest.raises(InputError, match="line 4: this is not a CREATE INDEX"):
        Session(Arm(dsn, {}, [Statement("i", "drop table items", 4)]), 5)
    assert connection.execute(STATE).fetchone() == before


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
