"""Finding calls whose effects a read-only transaction does not stop and a rollback does not undo.

dblink commits on a connection of its own, lo_export writes a file, pg_terminate_backend ends someone's session. All
such functions are volatile and written in C or an untrusted language, so those are refused unless known to be
harmless, and so is any function or view whose text leads to one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from compcate.postgres.collect.sql import tokens

HARMLESS = frozenset(
    """random random_normal normal_rand array_sample array_shuffle bernoulli system system_rows system_time
    clock_timestamp timeofday pg_sleep pg_sleep_for pg_sleep_until gen_random_uuid gen_random_bytes gen_salt uuidv4
    uuidv7 uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 current_query currval lastval pg_is_in_recovery
    pg_relation_size pg_total_relation_size pg_table_size pg_indexes_size pg_database_size pg_lock_status
    pg_blocking_pids pg_partition_tree pg_partition_ancestors pg_stat_statements""".split()  # noqa: SIM905
)

# Name, whether it is a view, whether it is itself unsafe, and the text that it runs.
DEFINITIONS = """
select p.proname::text, false,
       case when l.lanname in ('c', 'internal') then p.provolatile = 'v' else not l.lanpltrusted end,
       case when l.lanname in ('c', 'internal') then ''
            when p.prosrc = '' then pg_catalog.pg_get_functiondef(p.oid) else p.prosrc end
from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = p.prolang
where p.provolatile = 'v' or l.lanname not in ('c', 'internal')
union all
select c.relname::text, true, false, coalesce(pg_catalog.pg_get_viewdef(c.oid), '')
from pg_catalog.pg_class c
where c.relkind = 'v' and c.relnamespace::regnamespace::text not in ('pg_catalog', 'information_schema')
"""


@dataclass(frozen=True)
class _Name:
    text: str
    is_view: bool


class SideEffects:
    """What one database's functions and views can do outside the transaction."""

    def __init__(self, definitions: Iterable[tuple[str, bool, bool, str]], allowed: Collection[str]) -> None:
        self._causes: dict[_Name, str] = {}
        self._bodies: dict[_Name, list[str]] = defaultdict(list)
        for text, is_view, is_unsafe, body in definitions:
            if not is_view and (text in allowed or (text in HARMLESS and not body)):
                continue
            if is_unsafe:
                self._causes[_Name(text, is_view)] = text
            elif body:
                self._bodies[_Name(text, is_view)].append(body)

    def unsafe_function(self, sql: str) -> str | None:
        """A function that this statement can reach and that may have lasting effects, if there is one."""
        pending, seen = [("", sql)], set[_Name]()
        while pending:
            function, text = pending.pop()
            code = [token for token in tokens(text) if token.kind != "comment"]
            words = [token.text.lower() for token in code]
            if function and {"execute", "copy"} & set(words):  # what these run cannot be read from the text
                return function
            if any(pair == ("u", "&") for pair in pairwise(words)) and 'u&"' in text.lower():
                return function or 'U&"..."'
            for token, previous, word, following in zip(code, ["", *words], words, [*words[1:], ""], strict=False):
                if token.kind != "name":
                    continue
                spelled = token.text[1:-1].replace('""', '"') if word.startswith('"') else word
                is_call = following == "(" or previous == "."  # row.f is another way to write f(row)
                for name in {_Name(spelled, is_view=True), _Name(spelled, is_view=not is_call)} - seen:
                    if name in self._causes:
                        return self._causes[name]
                    seen.add(name)
                    pending += [("" if name.is_view else spelled, body) for body in self._bodies.get(name, [])]
        return None
