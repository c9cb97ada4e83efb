"""Ways out of a transaction: what a read-only transaction does not stop, and a rollback does not undo.

dblink commits on a connection of its own, a foreign table runs a remote view, pg_terminate_backend ends someone's
session. The rules never try to follow a query to such a thing. They start from it, and fail closed:

1. Where the database holds code that can do anything (dblink, an untrusted language, a library that we do not
   know), no query is run.
2. A function or view whose text mentions a way out, or cannot be read, is a way out too. A query that mentions one
   is not sent, since planning also calls functions.
3. If one can be reached without its name, as through an operator or a row policy, no query is sent.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from compcate.errors import InputError, quoted
from compcate.postgres.collect.catalogue import Catalogue, Function
from compcate.postgres.collect.sql import tokens

HARMLESS_FUNCTIONS = frozenset(
    """random random_normal normal_rand array_sample array_shuffle clock_timestamp timeofday pg_sleep pg_sleep_for
    pg_sleep_until gen_random_uuid gen_random_bytes gen_salt uuidv4 uuidv7 uuid_generate_v1 uuid_generate_v1mc
    uuid_generate_v4 current_query currval lastval pg_is_in_recovery pg_relation_size pg_total_relation_size
    pg_table_size pg_indexes_size pg_database_size pg_lock_status pg_blocking_pids pg_partition_tree
    pg_partition_ancestors pg_stat_statements""".split()  # noqa: SIM905
)
# These reach nothing outside the server by themselves, so rule 2 covers their volatile functions, as it does the
# server's own.
KNOWN_LIBRARIES = frozenset(
    """amcheck hypopg isn old_snapshot pageinspect pg_buffercache pg_freespacemap pg_hint_plan pg_prewarm pg_repack
    pg_stat_kcache pg_stat_statements pg_trgm pg_visibility pg_walinspect pgcrypto pgrowlocks pgstattuple pgxml postgis
    postgis_raster postgis_topology postgres_fdw sslinfo tablefunc uuid-ossp vector""".split()  # noqa: SIM905
)
# Compiled functions that are declared stable, and yet run SQL or read tables that they are given as text.
_RUNS_SQL = re.compile(r"^(?:crosstab|connectby|xpath_table)|_to_xml")
# Commands that a read-only transaction lets through, and that last or run text.
_UNCHECKED_COMMANDS = frozenset(
    ("analyse", "analyze", "checkpoint", "cluster", "copy", "discard", "do", "load", "prepare", "reindex")
)
_BEFORE_A_COMMAND = frozenset(("", ";", "begin", "then", "else", "loop"))
_NAME_BYTES = 63  # PostgreSQL cuts a longer name to this


class _Name(NamedTuple):
    text: str
    is_function: bool


@dataclass(frozen=True)
class WayOut:
    name: str  # what --allow takes
    kind: str
    can_be_planned: bool = False

    def __str__(self) -> str:
        return f"{self.kind} {quoted(self.name)}"

    @property
    def advice(self) -> str:
        return f"If it is harmless, give --allow {self.name}."


class WaysOut:
    """Those of one database, less the ones that the user allows by name."""

    def __init__(self, catalogue: Catalogue, allowed: Collection[str]) -> None:
        functions = [function for function in catalogue.functions if function.name not in allowed]
        libraries = {function.library for function in catalogue.functions if function.is_volatile} - {""}
        libraries -= KNOWN_LIBRARIES
        unbounded = {_unbounded(function, libraries) for function in functions}
        self._held = sorted((way for way in unbounded if way and way.name not in allowed), key=str)

        self._ways = {
            _name(table.name, is_function=False): WayOut(table.server, "the foreign server", table.is_planned_locally)
            for table in sorted(catalogue.foreign_tables, key=lambda table: not table.is_planned_locally)
            if table.name not in allowed and table.server not in allowed
        }
        texts = [(_name(name, is_function=False), sql) for name, sql in catalogue.relations]
        for function in functions:
            name = _name(function.name, is_function=True)
            if _unbounded(function, libraries) or _is_unsafe(function):
                self._ways[name] = WayOut(function.name, "the function")
            texts += [(name, function.defaults), (name, "" if function.is_compiled else function.source)]
        self._spread(texts)

        for user, sql in catalogue.unnamed_uses:
            if way := self._mentioned(sql):
                raise InputError(
                    f"No query was sent. In this database, {user} leads to {way}, whose effects a rollback may not "
                    f"undo, and a query can reach it without naming it. {way.advice}"
                )

    def against_planning(self, sql: str) -> str:
        """Why this statement must not be sent at all. Empty if it may be."""
        way = self._mentioned(sql)
        if way and not way.can_be_planned:
            return f"not sent, because it can reach {way}, whose effects a rollback may not undo. {way.advice}"
        if _has_escaped_name(sql):
            return 'not sent, because a name written as U&"..." cannot be checked. Write it plainly.'
        return ""

    def against_running(self, sql: str) -> str:
        """Why this statement may only be planned. Empty if it may be run."""
        if self._held:
            return (
                f"the database holds {' and '.join(map(str, self._held))}, whose effects a rollback may not undo. "
                f"If the queries make no use of that, give {' '.join(f'--allow {way.name}' for way in self._held)}."
            )
        way = self._mentioned(sql)
        return f"{way} is read, and a rollback may not undo what that does there. {way.advice}" if way else ""

    def _mentioned(self, sql: str) -> WayOut | None:
        ways = [self._ways[name] for name in _mentions(sql) if name in self._ways]
        return min(ways, key=lambda way: way.can_be_planned, default=None)

    def _spread(self, texts: list[tuple[_Name, str]]) -> None:
        """Whatever mentions a way out is one. The planner may call a function, so none of those can be planned."""
        users = defaultdict(list)
        for user, sql in texts:
            for name in dict.fromkeys(_mentions(sql)):
                users[name].append(user)
        pending = list(self._ways)
        for name in pending:
            for user in users[name]:
                way = self._ways[name]
                way = replace(way, can_be_planned=way.can_be_planned and not user.is_function)
                if user not in self._ways or self._ways[user].can_be_planned > way.can_be_planned:
                    self._ways[user] = way
                    pending.append(user)


def _unbounded(function: Function, libraries: Collection[str]) -> WayOut | None:
    """The language or library through which this function could do anything at all."""
    if function.library in libraries:
        return WayOut(function.library, "the library")
    return None if function.is_compiled or function.is_trusted else WayOut(function.language, "functions in")


def _is_unsafe(function: Function) -> bool:
    if function.is_compiled:
        is_volatile = function.is_volatile and function.name not in HARMLESS_FUNCTIONS
        return is_volatile or bool(_RUNS_SQL.search(function.source))
    if function.language not in ("sql", "plpgsql") or _has_escaped_name(function.source):
        return True
    words = [token.text.lower() for token in tokens(function.source) if token.kind != "comment"]
    commands = {word for before, word in pairwise(["", *words]) if before in _BEFORE_A_COMMAND}
    # Before PostgreSQL 16, RESET transaction_read_only works in the middle of a transaction.
    lifts_read_only = "transaction_read_only" in function.source.lower()
    return "execute" in words or lifts_read_only or not commands.isdisjoint(_UNCHECKED_COMMANDS)


def _has_escaped_name(sql: str) -> bool:
    return 'u&"' in sql.lower() and ("u", "&") in pairwise(token.text.lower() for token in tokens(sql))


def _name(text: str, *, is_function: bool) -> _Name:
    """Schemas and letter case are ignored, which can only take too much for a way out."""
    return _Name(text.encode()[:_NAME_BYTES].decode(errors="ignore").lower(), is_function)


def _mentions(sql: str) -> Iterator[_Name]:
    code = [token for token in tokens(sql) if token.kind != "comment"]
    texts = ["", *(token.text for token in code), ""]
    for token, previous, following in zip(code, texts, texts[2:], strict=False):
        if token.kind == "name":
            spelled = token.text[1:-1].replace('""', '"') if token.text.startswith('"') else token.text
            yield _name(spelled, is_function=False)
            if following == "(" or previous == ".":  # row.f is another way to write f(row)
                yield _name(spelled, is_function=True)
