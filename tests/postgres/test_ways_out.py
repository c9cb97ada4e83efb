"""A workload of SELECTs changes nothing, by whichever route it leaves its transaction."""

from contextlib import closing, suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from compcate.errors import InputError
from compcate.postgres.collect.collector import Protocol, collect
from compcate.postgres.collect.session import Arm, QueryError, Session
from compcate.postgres.collect.sql import Statement

COUNT = "select count(*) from items"
# What makes each route to leak(int), and a query that takes it. They live in a schema that is dropped after each.
ROUTES = {
    "name": ("", 'select * from items where size = "leak" /* */ (1) limit 1'),
    "capitals": ("", "select ROUTE.LEAK(1)"),
    "escapes": ("", 'select U&"le\\0061k"(1)'),
    "view": ("create view innocent as select leak(1)", "table innocent"),
    "body": ("create function f() returns int language sql begin atomic select leak(1); end", "select f()"),
    "field": (
        "create function f(items) returns int language sql as 'select leak(1)'",
        "select i.f from items i limit 1",
    ),
    "execute": (
        "create function f() returns void language plpgsql as $$begin execute 'select le' || 'ak(1)'; end$$",
        "select f()",
    ),
    "operator": (
        "create operator @@@ (rightarg = int, function = leak)",
        "select * from items where id = @@@ 1 limit 1",
    ),
    "aggregate": ("create aggregate a(int) (sfunc = int4pl, stype = int, finalfunc = leak)", "select a(1)"),
    "cast": (
        "create type t as (n int); create function f(int) returns t language sql as 'select leak(1)';"
        "create cast (int as t) with function f",
        "select 1::t",
    ),
    "policy": (
        "create table t as select 1 a; alter table t enable row level security; grant select on t to reader;"
        "create policy p on t using (leak(a) > 0); create view v as table t; alter view v owner to reader",
        "table v",
    ),
    "domain": ("create domain d int check (leak(value) > 0)", "select '{1}'::d[]"),
    "default": ("create function f(n int = leak(1)) returns int language sql as 'select n'", "select f()"),
    "crosstab": ("", "select * from crosstab('select 1, 1, le' || 'ak(1)') t(a int, b int)"),
    "xml": ("create view innocent as select leak(1)", "select table_to_xml('innocent', true, true, '')"),
}


def record(dsn, folder, *queries, allowed=(), indexes=()):
    arms = {"control": Arm(dsn), "treated": Arm(dsn, {"work_mem": "1MB"}, indexes)}
    workload = [Statement(f"q{number}", sql) for number, sql in enumerate(queries, 1)]
    return collect(workload, arms, folder, Protocol(repeats=1, allowed=allowed))


def add_foreign_table(connection, dsn):
    """`remote`, whose every read advances a sequence."""
    here = conninfo_to_dict(dsn)
    connection.execute(f"""
        create view counting as select nextval('public.items_id_seq')::int as n;
        create server back foreign data wrapper postgres_fdw options (host '{here["host"]}', dbname '{here["dbname"]}');
        create user mapping for public server back options (user 'compcate', password_required 'false');
        create foreign table remote (n int) server back options (table_name 'counting')""")


@pytest.mark.parametrize("way", ["dblink", "postgres_fdw"])
def test_no_route_out_of_the_transaction_changes_a_table_or_a_sequence(database, create_extension, state, way):
    connection, dsn = database
    create_extension(way)
    create_extension("tablefunc")
    with suppress(psycopg.errors.DuplicateObject):
        connection.execute("create role reader")
    if way == "dblink":
        body = f"select length(dblink_exec($d${dsn}$d$, 'insert into items (size) values (1)'))"
    else:
        add_foreign_table(connection, dsn)
        body = "select n from remote"
    connection.execute(f"alter database {connection.info.dbname} set search_path = route, public")
    connection.execute("set search_path = route, public")
    for route, (setup, query) in ROUTES.items():
        connection.execute(f"""drop schema if exists route cascade; create schema route;
            create function leak(int) returns int stable security definer language sql as $${body}$$; {setup}""")
        before = state(connection)
        # Allowing the library lets other queries run, and still not these.
        with pytest.raises((InputError, QueryError), match=r"--allow|plainly"):  # noqa: SIM117
            with closing(Session(Arm(dsn), 5, ["dblink"])) as session:
                with suppress(QueryError):
                    session.plan(query)
                session.run(query)
        assert state(connection) == before, route
        with connection.transaction(force_rollback=True):  # the route is real: a rollback alone does not stop it
            connection.execute("set transaction read only")
            connection.execute(query)
        assert state(connection) != before, route


def test_a_database_with_dblink_is_only_planned_until_the_user_allows_it(database, create_extension, tmp_path):
    create_extension("dblink")
    held = record(database[1], tmp_path, COUNT)
    assert "--allow dblink." in held.not_run["q1"]
    assert held.table.frame.outcome.isna().all()
    allowed = record(database[1], tmp_path, COUNT, allowed=["dblink"])
    assert allowed.not_run == {}
    assert allowed.table.frame.outcome.notna().all()


def test_a_foreign_table_is_only_planned_until_the_user_allows_its_server(database, create_extension, state, tmp_path):
    connection, dsn = database
    create_extension("postgres_fdw")
    add_foreign_table(connection, dsn)
    connection.execute("create table parent (n int); alter table remote inherit parent; create view v as table parent")
    before, queries = state(connection), (COUNT, "table remote", "table parent", "table v")
    result = record(dsn, tmp_path, *queries)
    assert (list(result.not_run), result.failures, state(connection)) == (["q2", "q3", "q4"], {}, before)
    assert record(dsn, tmp_path, *queries, allowed=["back"]).not_run == {}


def test_an_operator_on_one_of_the_servers_own_functions_is_seen(database):
    database[0].execute("create operator @@@ (rightarg = bigint, function = pg_try_advisory_lock)")
    with pytest.raises(InputError, match=r"operator @@@.*--allow pg_try_advisory_lock"):
        Session(Arm(database[1]), 5)


def test_an_ordinary_database_needs_no_flag(database, create_extension, tmp_path):
    connection, dsn = database
    for name in ("pg_stat_statements", "pgcrypto", '"uuid-ossp"', "pg_trgm", "citext", "tablefunc", "postgres_fdw"):
        create_extension(name)
    connection.execute("""
        create function doubled(n int) returns int immutable language plpgsql as 'begin return 2 * n; end';
        create function tidy() returns void language plpgsql as $$begin execute 'analyze items'; end$$;
        create function audit() returns trigger language plpgsql as $$begin execute 'select 1'; return new; end$$;
        create function next_id() returns bigint language sql as $$select nextval('items_id_seq')$$;
        create trigger t before insert on items for each row execute function audit();
        create table orders (id bigint default next_id(), key uuid default gen_random_uuid(), mail citext);
        create domain even int check (value = doubled(value / 2));
        create index on items (doubled(size));
        create policy mine on items using (size = current_setting('app.user')::int)""")
    query = "select doubled(size)::even, random(), 'nextval(' as setval from items tablesample system (50)"
    result = record(dsn, tmp_path, query, "select * from orders where mail = 'a' or mail % 'b'")
    assert (result.failures, result.not_run) == ({}, {})
    assert result.table.frame.outcome.notna().all()


def test_behind_a_pooler_nothing_outlives_its_transaction(database, create_extension, pooled, state, tmp_path):
    connection, dsn = database
    create_extension("hypopg")
    left = """select pg_backend_pid(), (select count(*) from hypopg()), (select count(*) from pg_prepared_statements),
                     (select array_agg(setting order by name) from pg_settings where name <> 'application_name')"""
    queries = ["select * from items where size = 3", "select * from items where size = $1", "table absent"]
    queries += ["select 1 / (size - size) from items", "select pg_advisory_lock(1)"]
    options = {"indexes": [Statement("i", "create index on items (size)")], "allowed": ["pg_advisory_lock"]}
    direct = record(dsn, tmp_path / "direct", *queries, **options).table.frame
    with psycopg.connect(pooled(dsn), autocommit=True, prepare_threshold=None) as other:
        other.execute("select hypopg_reset()")
        before = other.execute(left).fetchone(), state(connection)
        rows = record(pooled(dsn), tmp_path / "pooled", *queries, **options).table.frame
        assert (other.execute(left).fetchone(), state(connection)) == before
    assert rows.drop(columns="outcome").equals(direct.drop(columns="outcome"))
    uses_index = rows.component.str.contains("Index").groupby([rows.unit_id, rows.treatment]).any()
    assert uses_index[["q1", "q2"]].tolist() == [False, True, False, True]
