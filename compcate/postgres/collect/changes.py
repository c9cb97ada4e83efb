"""What an arm changes, and the SQL file that says so."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from compcate.errors import InputError
from compcate.io.files import Source, source_name
from compcate.postgres.collect.sql import Statement, read_statements, tokens

_SET = re.compile(r"set\s+(?:(?:local|session)\s+)?([\w.]+)\s*(?:=|\sto\b)\s*(\S.*)", re.IGNORECASE | re.DOTALL)
_CREATE_INDEX = re.compile(r"create\s+(?:unique\s+)?index\b", re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    settings: Mapping[str, str] = field(default_factory=dict)
    indexes: str = ""  # a script
    source: str = field(default="", compare=False)  # the script's name in messages


def read_change(source: Source) -> Change:
    """A file of SET and CREATE INDEX statements."""
    name, settings, indexes = source_name(source), {}, []
    for statement in read_statements(source):
        sql = _without_comments(statement.sql)
        if setting := _SET.fullmatch(sql):
            settings[setting[1].lower()] = unquoted(setting[2])
        elif _CREATE_INDEX.match(sql):
            indexes.append(Statement(statement.name, sql, statement.line))
        else:
            raise InputError(
                f"{name}, line {statement.line}: an arm's file holds only SET NAME = VALUE and CREATE INDEX statements."
            )
    return Change(settings, _script(indexes), name)


def unquoted(value: str) -> str:
    return value[1:-1].replace("''", "'") if re.fullmatch(r"'(?:[^']|'')*'", value) else value


def _without_comments(sql: str) -> str:
    for token in reversed([token for token in tokens(sql) if token.kind == "comment"]):
        sql = f"{sql[: token.start]} {sql[token.start + len(token.text) :]}"
    return sql.strip()


def _script(statements: Sequence[Statement]) -> str:
    """Each statement is on the line that it came from, so that a message about it names that line."""
    script = ""
    for statement in statements:
        script += "\n" * (statement.line - 1 - script.count("\n")) + f"{statement.sql};"
    return script
