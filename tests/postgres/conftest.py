import os
import subprocess
import uuid

import psycopg
import pytest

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
