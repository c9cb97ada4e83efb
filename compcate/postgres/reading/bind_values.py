"""The values that a logged statement ran with. Before PostgreSQL 16 they are in other messages, if anywhere."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

STATEMENT = r"(duration: [\d.]+ ms +)?(bind|execute) [^:\n]{1,200}: "
PARAMETERS = r"[Pp]arameters: "
_STATEMENT = re.compile(STATEMENT)
_PARAMETERS = re.compile(PARAMETERS)


class Message(NamedTuple):
    """A log entry that has a DETAIL."""

    line: int
    process: str
    text: str
    detail: str


@dataclass(frozen=True)
class Binding:
    line: int
    process: str
    sql: str
    values: str
    is_after_run: bool

    def values_for(self, sql: str, *, writes: bool) -> str:
        """Those of the next plan that the process logs. A write's plan is logged before its duration, not after."""
        return self.values if sql.split() == self.sql.split() and not (writes and self.is_after_run) else ""


def bindings(messages: Iterable[Message]) -> list[Binding]:
    found = []
    for line, process, text, detail in messages:
        statement, label = _STATEMENT.match(text), _PARAMETERS.match(detail)
        if process and statement and label:
            is_after_run = bool(statement[1]) and statement[2] == "execute"
            found.append(Binding(line, process, text[statement.end() :], detail[label.end() :].strip(), is_after_run))
    return found
