"""One arm's connection. Whatever is sent through it runs alone, read-only, under a time-out, and is rolled back.

A transaction pooler can give each transaction another server process, shared with other people. So each sets up all
that it needs, and leaves nothing behind.
"""

import json
import math
import os
import re
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from compcate.errors import CompcateError, InputError
from compcate.postgres.collect.catalogue import Catalogue
from compcate.postgres.collect.sql import Statement, has_parameters
from compcate.postgres.collect.ways_out import WaysOut
from compcate.postgres.reading.json_plans import decode_json

# With these off, a query's time is the sum of its operators' times. An arm may turn them on again.
DEFAULT_SETTINGS = {"jit": "off", "max_parallel_workers_per_gather": "0"}
GUARDED_SETTINGS = (
    "transaction_read_only",
    "default_transaction_read_only",
    "statement_timeout",
    "standard_conforming_strings",
    "client_encoding",
)
RECONNECT_PAUSES = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0)
FIRST_GENERIC_PLANS = 120_000  # the server version that brought plan_cache_mode
_GIVE_VALUES = "put values in place of the parameters, such as $1."


class QueryError(CompcateError):
    """One query could not be planned or run; the others can go on."""


class ConnectionLostError(QueryError):
    """The connection broke during a query."""


@dataclass(frozen=True)
class Arm:
    dsn: str = field(repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)
    hypothetical_indexes: Sequence[Statement] = ()


def connection_parameters(dsn: str) -> dict[str, Any]:
    """libpq's own complaints quote the string, password and all, so they are never passed on."""
    credentials = dsn.partition("://")[2].rpartition("@")[0] if dsn.lstrip().startswith("postgres") else ""
    if any(sign in credentials for sign in "@/?"):
        raise InputError("In a connection URI, write @, / and ? in a user name or password as %40, %2F and %3F.")
    try:
        parameters = conninfo_to_dict(dsn)
    except (psycopg.Error, UnicodeError):
        raise InputError(
            "The connection string cannot be read. Write postgresql://USER@HOST:PORT/DATABASE or "
            '"host=HOST dbname=DATABASE user=USER", with the password in ~/.pgpass or PGPASSWORD.'
        ) from None
    if any("password=" in str(value) for key, value in parameters.items() if "password" not in key):
        raise InputError("In the connection string, put a space (in a URI, an &) before password=.")
    return parameters


class Session:
    def __init__(self, arm: Arm, timeout_s: float, allowed: Collection[str] = ()) -> None:
        self.arm, self._allowed = arm, allowed
        self.timeout_ms = math.ceil(timeout_s * 1000)
        for name in arm.settings:
            if name.lower() in GUARDED_SETTINGS:
                raise InputError(f"{name} keeps the collection safe, and cannot be set for an arm.")
        self._parameters = connection_parameters(arm.dsn)
        self._settings = {
            **DEFAULT_SETTINGS,
            # A wait for a lock must fail as one, and not pass for a slow query.
            "lock_timeout": str(max(self.timeout_ms // 2, 1)),
            **arm.settings,
            "standard_conforming_strings": "on",
        }
        self._leftovers: list[str] = []  # commands that undo what a rollback leaves in the server's process
        self._connection = self._connect((0.0,))
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        info = self._connection.info
        self.address = f"{info.host}:{info.port}/{info.dbname}"

    def close(self) -> None:
        self._connection.close()

    def plan(self, sql: str) -> Any:
        """The output of a plain EXPLAIN, which does not run the query. With $1 in it, the plan for any values."""
        if refusal := self._ways_out.against_planning(sql):
            raise QueryError(refusal)
        with self._transaction():
            self._imagine_indexes()
            self._start_clock()
            return self._generic_plan(sql) if has_parameters(sql) else self._explain("explain (format json)", sql)

    def against_running(self, sql: str) -> str:
        """Why this query can only be planned. Empty if it can be run."""
        if has_parameters(sql):
            return f"there are parameters, so the plan is the generic one. To measure it, {_GIVE_VALUES}"
        return self._ways_out.against_running(sql)

    def run(self, sql: str) -> Any | None:
        """The output of EXPLAIN ANALYZE, or None if the time-out came first."""
        if refusal := self._ways_out.against_planning(sql) or self.against_running(sql):
            raise QueryError(refusal)
        with self._transaction():
            self._start_clock()
            started = time.monotonic()
            try:
                return self._explain("explain (analyze, format json)", sql)
            except psycopg.errors.QueryCanceled:
                if (time.monotonic() - started) * 1000 < 0.99 * self.timeout_ms:
                    raise  # someone cancelled it, which says nothing of how long it takes
                return None

    def _set_up(self) -> None:
        try:
            with self._transaction():
                self.version = self._connection.execute("show server_version").fetchall()[0][0]
                self._ways_out = WaysOut(Catalogue.read(self._connection), self._allowed)
                self._hypopg = self._connection.execute(
                    "select nspname::text from pg_catalog.pg_extension e, pg_catalog.pg_namespace n "
                    "where extname = 'hypopg' and n.oid = e.extnamespace"
                ).fetchone()
                self._imagine_indexes()
        except QueryError as error:
            raise InputError(f"The session cannot be set up: {error}") from None

    def _start_clock(self) -> None:
        self._connection.execute("select pg_catalog.set_config('statement_timeout', %s, true)", [str(self.timeout_ms)])

    def _send(self, command: str, sql: str) -> psycopg.Cursor[Any]:
        # Binary results force the extended protocol, in which the server refuses a second statement.
        return self._connection.execute(f"{command} {sql}".encode(), binary=True)

    def _explain(self, command: str, sql: str) -> Any:
        result = self._send(command, sql).pgresult
        printed = result.get_value(0, 0) if result else None
        explained, _ = decode_json(bytes(printed or b"[0]").decode(errors="replace"), 0, "EXPLAIN")
        if not (explained and isinstance(explained[0], dict) and "Plan" in explained[0]):
            raise QueryError("this kind of statement has no plan.")
        return explained[:1]

    def _generic_plan(self, sql: str) -> Any:
        connection, name = self._connection, f"compcate_{uuid.uuid4().hex}"
        if connection.info.server_version < FIRST_GENERIC_PLANS:
            raise QueryError(f"it has parameters, which need PostgreSQL 12 or later, so {_GIVE_VALUES}")
        try:
            self._send(f"prepare {name} as", sql)
        except psycopg.ProgrammingError as error:
            raise QueryError(f"{self._message(error)}. If a parameter is the cause, {_GIVE_VALUES}") from None
        self._leftovers.append(f"deallocate {name}")
        count = connection.execute(
            "select cardinality(parameter_types), pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true) "
            "from pg_catalog.pg_prepared_statements where name = %s",
            [name],
        ).fetchall()[0][0]
        explained = self._explain("explain (format json)", f"execute {name}({', '.join(['null'] * count)})")
        if re.search(r'"Subplans Removed": [1-9]', json.dumps(explained)):
            raise QueryError(f"which partitions it reads depends on its parameters, so {_GIVE_VALUES}")
        return explained

    def _imagine_indexes(self) -> None:
        """HypoPG keeps its indexes in the server process's memory, where only a plain EXPLAIN sees them."""
        connection, indexes = self._connection, self.arm.hypothetical_indexes
        if not self._hypopg:
            if indexes:
                raise InputError(
                    "Indexes are never built on your database, and planning them needs HypoPG, which it lacks. "
                    "Run CREATE EXTENSION hypopg there, or give a copy that has the indexes as --treated-dsn."
                )
            return
        # Behind a pooler, the process may hold indexes that someone else imagined.
        connection.execute(
            "select pg_catalog.set_config('hypopg.enabled', %s, true) "
            "where pg_catalog.current_setting('hypopg.enabled', true) is not null",
            ["on" if indexes else "off"],
        )
        if not indexes:
            return
        schema = Identifier(self._hypopg[0])
        self._leftovers.append(SQL("select {}.hypopg_reset()").format(schema).as_string(connection))
        connection.execute(self._leftovers[-1].encode())
        create = SQL("select count(*) from {}.hypopg_create_index(%s)").format(schema)
        for index in indexes:
            try:
                problem = self._ways_out.against_planning(index.sql)
                if not problem and connection.execute(create, [index.sql]).fetchone() != (1,):
                    problem = "this is not a CREATE INDEX statement."
            except psycopg.OperationalError:  # a lost connection or a lock, and no fault of the file's
                raise
            except psycopg.Error as error:
                problem = self._message(error)
            if problem:
                raise InputError(f"Indexes, line {index.line}: {problem}")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._connection.closed:
            self._connection = self._connect(RECONNECT_PAUSES)
        connection = self._connection
        # Only a function that the user has allowed can take an advisory lock.
        self._leftovers = ["select pg_catalog.pg_advisory_unlock_all()"] if self._allowed else []
        try:
            connection.execute("begin read only; savepoint clean")
            connection.execute(
                "select pg_catalog.set_config(name, value, true) from unnest(%s::text[], %s::text[]) s(name, value)",
                [list(self._settings), list(self._settings.values())],
            )
            yield
        except psycopg.Error as error:
            raise (ConnectionLostError if connection.closed else QueryError)(self._message(error)) from None
        finally:
            try:
                connection.execute("; ".join(["rollback to clean", *self._leftovers, "rollback"]).encode())
            except psycopg.Error:
                connection.close()  # which rolls back too, and makes a pooler drop the server's process

    def _connect(self, pauses: Sequence[float]) -> psycopg.Connection[Any]:
        defaults = {"connect_timeout": 10, "keepalives_idle": 30, "fallback_application_name": "compcate"}
        parameters: dict[str, Any] = {**defaults, **self._parameters, "client_encoding": "utf8"}
        for pause in pauses:
            time.sleep(pause)
            try:
                return psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)
            except psycopg.Error as error:
                cause = self._message(error)
        raise InputError(f"Cannot connect to the database: {cause}")

    def _message(self, error: psycopg.Error) -> str:
        message = " ".join((error.diag.message_primary or str(error)).split())
        for secret in (self._parameters.get("password"), self._parameters.get("sslpassword"), os.getenv("PGPASSWORD")):
            message = message.replace(secret, "***") if secret else message
        return message
