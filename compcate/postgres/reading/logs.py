"""auto_explain's messages in the server's three log formats."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from compcate.postgres.reading.bind_values import PARAMETERS, STATEMENT, Binding, Message, bindings

_HEADLINE = r"duration: (\d+(?:\.\d+)?) ms +plan:"
_MESSAGE = re.compile(_HEADLINE + r"[ \t]*")
_IN_JSONLOG = re.compile(r'"message": ?"' + _HEADLINE)
_IN_CSVLOG = re.compile(rf',"{_HEADLINE}((?:[^"]|"")*+)("?)((?:"[^"]*"|[^"\n])*+)')
_IN_STDERR = re.compile(_HEADLINE + r"[ \t]*(?=$|Query Text:|\{)", re.MULTILINE)
# The server indents the rest of a message with a tab, but copying can lose it.
_NEXT_ENTRY = re.compile(r"\n(?=\d{4}-\d\d-\d\d \d|(?!\s)[^\n]{0,300}?\b[A-Z]{3,}\d?: {2})")
_LAST_COLUMN = re.compile(r",(-?\d+)$")
_STDERR_PROCESS = re.compile(r"\[(\d+)[]-]")
_CSVLOG_PROCESS = re.compile(r'^[^,]*(?:,(?:"(?:[^"]|"")*+")?){2},(\d+),')
_STDERR_BINDING = re.compile(
    rf": {{2}}(?P<text>{STATEMENT}.*+(?:\n\t.*+)*+)\n.{{0,300}}?: {{2}}(?P<detail>{PARAMETERS}.*+(?:\n\t.*+)*+)"
)
_CSVLOG_BINDING = re.compile(rf',"(?P<text>{STATEMENT}(?:[^"]|"")*+)","(?P<detail>{PARAMETERS}(?:[^"]|"")*+)"')
_JSONLOG_BINDING = re.compile(f'"detail": ?"{PARAMETERS}')
_LONGEST_PREFIX = 1_000


@dataclass(frozen=True)
class LoggedPlan:
    line: int
    duration_ms: float
    body: str | None  # starts on `line`, just after "plan:"; None if the entry is cut short
    identifier: str = ""
    process: str = ""
    binding: Binding | None = None  # the last that its process logged before it


def logged_plans(text: str) -> list[LoggedPlan]:
    """Empty where the text is not a log that holds plans."""
    if _IN_JSONLOG.search(text):
        plans, messages = _jsonlog(text)
    elif plans := list(_csvlog(text)):
        messages = [
            message._replace(text=message.text.replace('""', '"'), detail=message.detail.replace('""', '"'))
            for message in _messages(_CSVLOG_BINDING, _CSVLOG_PROCESS, text)
        ]
    else:
        plans = list(_stderr(text))
        messages = list(_messages(_STDERR_BINDING, _STDERR_PROCESS, text)) if plans else []

    waiting, latest, bound = bindings(messages)[::-1], {}, []
    for plan in plans:
        while waiting and waiting[-1].line < plan.line:
            binding = waiting.pop()
            latest[binding.process] = binding
        bound.append(replace(plan, binding=latest.pop(plan.process, None)))
    return bound


def _jsonlog(text: str) -> tuple[list[LoggedPlan], list[Message]]:
    plans, messages = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if not (has_plan := _IN_JSONLOG.search(line)) and not _JSONLOG_BINDING.search(line):
            continue
        try:
            entry = json.loads(line)
            message, process = str(entry["message"]), str(entry.get("pid", ""))
        except (ValueError, RecursionError, TypeError, KeyError):
            plans += [LoggedPlan(number, 0.0, None)] if has_plan else []
            continue
        if headline := _MESSAGE.match(message):
            body, identifier = message[headline.end() :], str(entry.get("query_id", ""))
            plans.append(LoggedPlan(number, float(headline[1]), body, identifier, process))
        else:
            messages.append(Message(number, process, message, str(entry.get("detail", ""))))
    return plans, messages


def _csvlog(text: str) -> Iterator[LoggedPlan]:
    for line, entry in _numbered(_IN_CSVLOG, text):
        duration, body, closing_quote, other_columns = entry.groups()
        identifier = _LAST_COLUMN.search(other_columns)
        yield LoggedPlan(
            line,
            float(duration),
            body.replace('""', '"') if closing_quote else None,
            identifier[1] if identifier else "",
            _process(_CSVLOG_PROCESS, entry),
        )


def _stderr(text: str) -> Iterator[LoggedPlan]:
    entries = list(_numbered(_IN_STDERR, text))
    for index, (line, entry) in enumerate(entries, 1):
        end = text.rfind("\n", 0, entries[index][1].start()) if index < len(entries) else len(text)
        following = _NEXT_ENTRY.search(text, entry.end(), end)
        body = text[entry.end() : following.start() if following else end]
        yield LoggedPlan(line, float(entry[1]), body.replace("\n\t", "\n"), process=_process(_STDERR_PROCESS, entry))


def _messages(pattern: re.Pattern[str], process: re.Pattern[str], text: str) -> Iterator[Message]:
    for line, entry in _numbered(pattern, text):
        yield Message(line, _process(process, entry), entry["text"], entry["detail"])


def _process(pattern: re.Pattern[str], entry: re.Match[str]) -> str:
    """The server process's number, from the start of the entry's line."""
    prefix = entry.string[max(entry.start() - _LONGEST_PREFIX, 0) : entry.start()].rpartition("\n")[2]
    found = pattern.search(prefix)
    return found[1] if found else ""


def _numbered(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    line, position = 1, 0
    for match in pattern.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield line, match
