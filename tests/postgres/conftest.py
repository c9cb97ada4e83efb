import os
import shutil
import subprocess
import time
import uuid

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from compcate.postgres.benchmark import index_script, setup_script
from compcate.postgres.collect.cluster import find_binaries, throwaway_cluster


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def binaries():
    return find_binaries() or missing("PostgreSQL's server programs are not installed")


@pytest.fixture(scope="session")
def cluster(binaries):
    with throwaway_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def site(cluster):
    """The DSNs of a small copy of the benchmark, without and with its indexes."""
    return cluster.load(setup_script(0.05), "setup"), cluster.copy_with(index_script(), "indexes")


@pytest.fixture
def database(cluster):
    """A user's database: an open connection, and its DSN."""
    name = f"d{uuid.uuid4().hex}"
    with psycopg.connect(cluster.dsn(), autocommit=True) as admin:
        admin.execute(f"create database {name}")
    with psycopg.connect(cluster.dsn(name), autocommit=True) as connection:
        connection.execute(
            "create table items (id serial primary key, size int);"
            "insert into items (size) select n % 500 from generate_series(1, 5000) n; analyze items"
        )
        yield connection, cluster.dsn(name)
    with psycopg.connect(cluster.dsn(), autocommit=True) as admin:
        admin.execute(f"drop database {name} (force)")


@pytest.fixture
def state():
    """The rows of every table and sequence, and what else a statement could leave behind."""

    def read(connection):
        stored = "select oid::regclass::text from pg_class where relkind in ('r', 'm', 'S') and oid >= 16384"
        digest = "select md5(string_agg(t::text, '' order by t::text)) from (table only {}) t"
        queries = [digest.format(name) for (name,) in connection.execute(stored)] + [
            "select array_agg(relname order by relname) from pg_class",
            "select count(*) from pg_largeobject_metadata",
            "select count(*) from pg_locks where locktype = 'advisory'",
        ]
        return {query: connection.execute(query).fetchone() for query in queries}

    return read


@pytest.fixture
def pooled(cluster):
    """Gives a database's DSN behind PgBouncer, where all clients take turns on one server process."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or missing("PgBouncer is not installed")
    folder, owner = cluster.folder, cluster.folder.stat()
    (folder / "users").write_text('"compcate" ""')
    (folder / "pooler.ini").write_text(
        f"[databases]\n* = host={folder} port=5432\n[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\n"
        f"auth_type = trust\nauth_file = {folder}/users\npool_mode = transaction\ndefault_pool_size = 1\n"
    )
    as_owner = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    with subprocess.Popen([program, "-q", folder / "pooler.ini"], cwd="/", **as_owner) as pooler:
        try:
            while not (folder / ".s.PGSQL.6432").exists():
                assert pooler.poll() is None
                time.sleep(0.01)
            yield lambda dsn: make_conninfo(dsn, port=6432)
        finally:
            pooler.terminate()


@pytest.fixture
def create_extension(database):
    def create(name):
        try:
            database[0].execute(f"create extension {name}")
        except psycopg.Error:
            missing(f"the PostgreSQL extension {name} is not installed")

    return create


@pytest.fixture
def psql(cluster):
    def run(dsn, script, *options):
        command = [cluster.binaries / "psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", *options, dsn]
        environment = os.environ | {"PGCLIENTENCODING": "UTF8"}
        return subprocess.run(command, input=script.encode(), capture_output=True, check=True, env=environment).stdout

    return run
