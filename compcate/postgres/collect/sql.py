"""Just enough of PostgreSQL's lexical rules to split a file into statements and to see the names in one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from compcate.errors import InputError, quoted
from compcate.io.files import Source, read_text, source_name

MAX_FILE_BYTES = 50_000_000
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*)
      | (?P<string>[eE]'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
      | (?P<unclosed>[eE]?'|\$(?:[^\W\d]\w*)?\$|"(?!(?:[^"]|"")*+"))
      | (?P<name>"(?:[^"]|"")*+"|[^\W\d][\w$]*)
      | (?P<sign>\S)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_LABEL = re.compile(r"--\s*name:\s*(\S+)", re.IGNORECASE)


class Token(NamedTuple):
    kind: str  # "comment", "string", "name", "sign", or "unclosed" for a quote or comment that runs to the end
    text: str
    start: int


@dataclass(frozen=True)
class Statement:
    name: str
    sql: str
    line: int = 0


def tokens(text: str) -> Iterator[Token]:
    position = 0
    while match := _TOKEN.search(text, position):
        kind, position = match.lastgroup or "sign", match.end()
        depth = int(match[0] == "/*")
        while depth and (edge := _COMMENT_EDGE.search(text, position)):
            depth, position = depth + (1 if edge[0] == "/*" else -1), edge.end()
        if depth or kind == "unclosed":
            kind, position = "unclosed", len(text)
        yield Token(kind, text[match.start() : position], match.start())


def has_parameters(sql: str) -> bool:
    """Whether it holds `$1`, as the statements of pg_stat_statements and of most drivers do."""
    return any(token.text == "$" and sql[token.start + 1 : token.start + 2].isdigit() for token in tokens(sql))


def read_statements(source: Source) -> list[Statement]:
    """The statements of a SQL file, named q1, q2, ... unless a comment `-- name: NAME` comes before them."""
    file = source_name(source)
    text = read_text(source, MAX_FILE_BYTES).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(f"{file}: holds a NUL character, which SQL cannot.")
    statements: dict[str, Statement] = {}
    label, start, has_code = "", None, False
    line, counted = 1, 0
    for token in (*tokens(text), Token("sign", ";", len(text))):
        line, counted = line + text.count("\n", counted, token.start), token.start
        if token.kind == "unclosed":
            raise InputError(f"{file}, line {line}: a quote or comment starts here and is never closed.")
        if token.text == ";":
            if start and has_code:
                name = label or f"q{len(statements) + 1}"
                if name in statements:
                    raise InputError(f"{file}, line {start[1]}: the name {quoted(name)} is used twice.")
                statements[name] = Statement(name, text[start[0] : token.start].strip(), start[1])
            label, start, has_code = "", None, False
        elif token.text == "\\" and not has_code:
            raise InputError(f"{file}, line {line}: this is a command of psql's, not SQL. Take it out.")
        elif token.kind != "comment" or token.text.startswith("/*+"):  # pg_hint_plan's hints are part of the query
            start, has_code = start or (token.start, line), has_code or token.kind != "comment"
        elif not has_code and (named := _LABEL.match(token.text)):
            label = named[1]
    if not statements:
        raise InputError(f"{file}: holds no SQL statement.")
    return list(statements.values())
