"""One arm's connection. Whatever is sent through it runs alone, read-only, under a time-out, and is rolled back."""

import math
import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from compcate.errors import CompcateError, InputError, quoted
from compcate.postgres.collect.side_effects import DEFINITIONS, SideEffects
from compcate.postgres.collect.sql import Statement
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
    def __init__(self, arm: Arm, timeout_s: float, allowed_functions: Collection[str] = ()) -> None:
        self.arm = arm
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
        self._connection = self._connect((0.0,))
        try:
            with self._transaction():
                self.version = self._connection.execute("show server_version").fetchall()[0][0]
                self._side_effects = SideEffects(self._connection.execute(DEFINITIONS), allowed_functions)
        except QueryError as error:
            self.close()
            raise InputError(f"The session cannot be set up: {error}") from None
        info = self._connection.info
        self.address = f"{info.host}:{info.port}/{info.dbname}"

    def close(self) -> None:
        self._connection.close()

    def plan(self, sql: str) -> Any:
        """The output of a plain EXPLAIN, which does not run the query."""
        self._refuse_side_effects(sql)
        with self._transaction():
            return self._explain("explain (format json)", sql)

    def run(self, sql: str) -> Any | None:
        """The output of EXPLAIN ANALYZE, or None if the time-out came first."""
        self._refuse_side_effects(sql)
        with self._transaction():
            started = time.monotonic()
            try:
                return self._explain("explain (analyze, format json)", sql)
            except psycopg.errors.QueryCanceled:
                if (time.monotonic() - started) * 1000 < 0.99 * self.timeout_ms:
                    raise  # someone cancelled it, which says nothing of how long it takes
                return None

    def _refuse_side_effects(self, sql: str) -> None:
        if function := self._side_effects.unsafe_function(sql):
            raise QueryError(
                f"not run, because it calls {quoted(function)}, whose effects a rollback may not undo. "
                "If that function is harmless, name it with --allow-function."
            )

    def _explain(self, command: str, sql: str) -> Any:
        self._connection.execute("select pg_catalog.set_config('statement_timeout', %s, true)", [str(self.timeout_ms)])
        # Binary results force the extended protocol, in which the server refuses a second statement.
        result = self._connection.execute(f"{command} {sql}".encode(), binary=True).pgresult
        printed = result.get_value(0, 0) if result else None
        explained, _ = decode_json(bytes(printed or b"[0]").decode(errors="replace"), 0, "EXPLAIN")
        if not (explained and isinstance(explained[0], dict) and "Plan" in explained[0]):
            raise QueryError("this kind of statement has no plan.")
        return explained[:1]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._connection.closed:
            self._connection = self._connect(RECONNECT_PAUSES)
        connection = self._connection
        try:
            connection.execute("begin read only")
            connection.execute(
                "select pg_catalog.set_config(name, value, true) from unnest(%s::text[], %s::text[]) s(name, value)",
                [list(self._settings), list(self._settings.values())],
            )
            yield
        except psycopg.Error as error:
            raise (ConnectionLostError if connection.closed else QueryError)(self._message(error)) from None
        finally:
            try:
                # Advisory locks outlive the transaction.
                connection.execute("rollback; select pg_catalog.pg_advisory_unlock_all()")
            except psycopg.Error:
                connection.close()  # which rolls back too

    def _connect(self, pauses: Sequence[float]) -> psycopg.Connection[Any]:
        defaults = {"connect_timeout": 10, "keepalives_idle": 30, "fallback_application_name": "compcate"}
        parameters: dict[str, Any] = {**defaults, **self._parameters, "client_encoding": "utf8"}
        for pause in pauses:
            time.sleep(pause)
            try:
                connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)
            except psycopg.Error as error:
                cause = self._message(error)
                continue
            try:
                self._imagine_indexes(connection)
            except BaseException:
                connection.close()
                raise
            return connection
        raise InputError(f"Cannot connect to the database: {cause}")

    def _imagine_indexes(self, connection: psycopg.Connection[Any]) -> None:
        """HypoPG keeps its indexes in the session's memory, where only a plain EXPLAIN sees them."""
        if not self.arm.hypothetical_indexes:
            return
        index = self.arm.hypothetical_indexes[0]
        try:
            connection.execute("begin read only")
            for setting in self._settings.items():
                connection.execute("select pg_catalog.set_config(%s, %s, true)", setting)
            schema = connection.execute(
                "select nspname from pg_catalog.pg_extension e, pg_catalog.pg_namespace n "
                "where extname = 'hypopg' and n.oid = e.extnamespace"
            ).fetchone()
            if not schema:
                raise InputError(
                    "Indexes are never built on your database, and planning them needs HypoPG, which it lacks. "
                    "Run CREATE EXTENSION hypopg there, or give a copy that has the indexes as --treated-dsn."
                )
            create = SQL("select count(*) from {}.hypopg_create_index(%s)").format(Identifier(schema[0]))
            for index in self.arm.hypothetical_indexes:
                if connection.execute(create, [index.sql]).fetchone() != (1,):
                    raise InputError(f"Indexes, line {index.line}: this is not a CREATE INDEX statement.")
        except psycopg.Error as error:
            raise InputError(f"Indexes, line {index.line}: {self._message(error)}") from None
        finally:
            with suppress(psycopg.Error):
                connection.execute("rollback")

    def _message(self, error: psycopg.Error) -> str:
        message = " ".join((error.diag.message_primary or str(error)).split())
        for secret in (self._parameters.get("password"), self._parameters.get("sslpassword"), os.getenv("PGPASSWORD")):
            message = message.replace(secret, "***") if secret else message
        return message
