"""What a database holds that can run code, read from its system catalogue."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import psycopg

_FIRST_USER_OID = 16384

# Functions that SQL can call. The server's own compiled ones matter only if they are volatile or run SQL.
_FUNCTIONS = f"""
select p.proname::text, l.lanname::text, l.lanpltrusted, p.provolatile = 'v',
       coalesce(substring(p.probin from '([^/]+?)(?:-[0-9.]+)?(?:[.](?:so|dll|dylib))?$'), ''),
       case when p.prosrc = '' then pg_catalog.pg_get_functiondef(p.oid) else p.prosrc end,
       coalesce(pg_catalog.pg_get_expr(p.proargdefaults, 0), '')
from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = p.prolang
where (p.oid >= {_FIRST_USER_OID} or l.lanname <> 'internal' or p.provolatile = 'v' or p.prosrc ~ '_to_xml')
  and p.prokind <> 'a' and 'pg_catalog.internal'::regtype <> all (p.proargtypes)
  and p.prorettype::regtype::text !~ '^(event_)?trigger$|_handler$'
  and p.oid not in (select lanvalidator from pg_catalog.pg_language)
  and p.oid not in (select fdwvalidator from pg_catalog.pg_foreign_data_wrapper)
"""

# Views with their text, and parents with the names of their partitions.
_RELATIONS = f"""
select c.relname::text, coalesce(pg_catalog.pg_get_viewdef(c.oid), '')
from pg_catalog.pg_class c where c.relkind = 'v' and c.oid >= {_FIRST_USER_OID}
union all
select parent.relname::text, pg_catalog.quote_ident(child.relname)
from pg_catalog.pg_inherits i
join pg_catalog.pg_class parent on parent.oid = i.inhparent join pg_catalog.pg_class child on child.oid = i.inhrelid
where child.relkind = 'f' or child.relhassubclass
"""

_FOREIGN_TABLES = """
select c.relname::text, s.srvname::text,
       w.fdwname in ('postgres_fdw', 'file_fdw') and concat(t.ftoptions, s.srvoptions) !~ 'use_remote_estimate'
from pg_catalog.pg_foreign_table t join pg_catalog.pg_class c on c.oid = t.ftrelid
join pg_catalog.pg_foreign_server s on s.oid = t.ftserver
join pg_catalog.pg_foreign_data_wrapper w on w.oid = s.srvfdw
"""

# Code that runs without its name in any query. pg_depend lists every use of a function that is not the server's
# own; for those that are, the last four parts read the objects that can hold one. Triggers, defaults and rules
# fire only on a write, though planning a write evaluates what is not volatile in them.
_UNNAMED_USES = f"""
select pg_catalog.pg_describe_object(d.classid, d.objid, 0), pg_catalog.quote_ident(p.proname) || '()'
from pg_catalog.pg_depend d join pg_catalog.pg_proc p on p.oid = d.refobjid
where d.refclassid = 'pg_catalog.pg_proc'::regclass and d.objid >= {_FIRST_USER_OID}
  and case d.classid::regclass::text
      when 'pg_proc' then false when 'pg_trigger' then false when 'pg_event_trigger' then false
      when 'pg_attrdef' then p.provolatile <> 'v'
      when 'pg_rewrite' then p.provolatile <> 'v'
                             and d.objid in (select oid from pg_catalog.pg_rewrite where ev_type <> '1')
      else true end
union all
select pg_catalog.pg_describe_object(used.catalog::regclass, used.object, 0), pg_catalog.quote_ident(p.proname) || '()'
from (select 'pg_catalog.pg_operator', oid, oprcode::oid from pg_catalog.pg_operator
      union all select 'pg_catalog.pg_cast', oid, castfunc from pg_catalog.pg_cast
      union all select 'pg_catalog.pg_proc', aggfnoid::oid, unnest(array[aggtransfn, aggfinalfn, aggcombinefn,
                       aggmtransfn, aggminvtransfn, aggmfinalfn])::oid from pg_catalog.pg_aggregate
     ) used(catalog, object, function) join pg_catalog.pg_proc p on p.oid = used.function
where used.object >= {_FIRST_USER_OID}
union all
select pg_catalog.pg_describe_object(tableoid, oid, 0), pg_catalog.pg_get_expr(polqual, polrelid)
from pg_catalog.pg_policy where polqual is not null
union all
select 'the domain ' || contypid::regtype::text, pg_catalog.pg_get_constraintdef(oid)
from pg_catalog.pg_constraint where contypid >= {_FIRST_USER_OID}
"""


class Function(NamedTuple):
    name: str
    language: str
    is_trusted: bool
    is_volatile: bool
    library: str  # of a function in C, without its folder and version
    source: str  # its body, or its symbol if it is compiled
    defaults: str

    @property
    def is_compiled(self) -> bool:
        return self.language in ("c", "internal")


class ForeignTable(NamedTuple):
    name: str
    server: str
    is_planned_locally: bool


@dataclass(frozen=True)
class Catalogue:
    functions: list[Function]
    relations: list[tuple[str, str]]  # a name, and the SQL that reading it runs
    foreign_tables: list[ForeignTable]
    unnamed_uses: list[tuple[str, str]]  # an operator, cast, policy or the like, and the SQL that it runs

    @classmethod
    def read(cls, connection: psycopg.Connection[Any]) -> Self:
        return cls(
            [Function(*row) for row in connection.execute(_FUNCTIONS)],
            connection.execute(_RELATIONS).fetchall(),
            [ForeignTable(*row) for row in connection.execute(_FOREIGN_TABLES)],
            connection.execute(_UNNAMED_USES).fetchall(),
        )
