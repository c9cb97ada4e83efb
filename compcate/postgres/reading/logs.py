"""auto_explain's messages in the server's three log formats."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from compcate.errors import InputError

_HEADLINE = r"duration: (\d+(?:\.\d+)?) ms +plan:"
_MESSAGE = re.compile(_HEADLINE + r"[ \t]*")
_IN_JSONLOG = re.compile(r'"message": ?"' + _HEADLINE)
_IN_CSVLOG = re.compile(rf',"{_HEADLINE}((?:[^"]|"")*+)("?)((?:"[^"]*"|[^"\n])*+)')
_IN_STDERR = re.compile(_HEADLINE + r"[ \t]*(?=$|Query Text:|\{)", re.MULTILINE)
# The server indents the rest of a message with a tab, but copying can lose it.
_NEXT_ENTRY = re.compile(r"\n(?=\d{4}-\d\d-\d\d \d|(?!\s)[^\n]{0,300}?\b[A-Z]{3,}\d?: {2})")
_LAST_COLUMN = re.compile(r",(-?\d+)$")


@dataclass(frozen=True)
class LoggedPlan:
    line: int
    duration_ms: float
    body: str  # starts on `line`, just after "plan:"
    identifier: str = ""


def logged_plans(text: str, name: str) -> list[LoggedPlan]:
    """Empty where the text is not a log that holds plans."""
    if _IN_JSONLOG.search(text):
        return list(_jsonlog(text, name))
    return list(_csvlog(text, name)) or list(_stderr(text))


def _jsonlog(text: str, name: str) -> Iterator[LoggedPlan]:
    for number, line in enumerate(text.split("\n"), 1):
        if not _IN_JSONLOG.search(line):
            continue
        try:
            entry = json.loads(line)
            message, identifier = entry["message"], entry.get("query_id", "")
            headline = _MESSAGE.match(message)
        except (ValueError, RecursionError, TypeError, KeyError):
            raise InputError(f"{name}, line {number}: this log entry is cut short or damaged.") from None
        if headline:
            yield LoggedPlan(number, float(headline[1]), message[headline.end() :], str(identifier))


def _csvlog(text: str, name: str) -> Iterator[LoggedPlan]:
    for line, entry in _numbered(_IN_CSVLOG, text):
        duration, body, closing_quote, other_columns = entry.groups()
        if not closing_quote:
            raise InputError(f"{name}, line {line}: this log entry is cut short.")
        identifier = _LAST_COLUMN.search(other_columns)
        yield LoggedPlan(line, float(duration), body.replace('""', '"'), identifier[1] if identifier else "")


def _stderr(text: str) -> Iterator[LoggedPlan]:
    entries = list(_numbered(_IN_STDERR, text))
    for index, (line, entry) in enumerate(entries, 1):
        end = text.rfind("\n", 0, entries[index][1].start()) if index < len(entries) else len(text)
        following = _NEXT_ENTRY.search(text, entry.end(), end)
        body = text[entry.end() : following.start() if following else end]
        yield LoggedPlan(line, float(entry[1]), body.replace("\n\t", "\n"))


def _numbered(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    line, position = 1, 0
    for match in pattern.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield line, match
