"""Plans from a file or a paste, in any of the forms that people have them in."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import accumulate

from compcate.errors import InputError, LimitError
from compcate.io.files import Source, read_text, source_name
from compcate.postgres.plan import Plan, number
from compcate.postgres.reading.frames import unframed_lines
from compcate.postgres.reading.json_plans import decode_json, plans_in_value
from compcate.postgres.reading.logs import LoggedPlan, logged_plans
from compcate.postgres.reading.text_plans import query_before, text_plans

MAX_FILE_BYTES = 200_000_000
MAX_FILE_OPERATORS = 1_000_000
_JSON_START = re.compile(r'[\s,]*+(?=(?:\[\s*+){0,3}\{\s*+"[^"]{1,100}"\s*:)')
_JSON_PLAN_KEY = re.compile(r'"(?:Plan|Node Type)"\s*:')


def read_plans(source: Source) -> list[Plan]:
    """Every plan in a file, which may be gzipped. For pasted text, pass `Upload(name, text.encode())`.

    It reads EXPLAIN's JSON and text, bare or as a client shows them; JSON lines of `{"query_id": ..., "plan": ...}`;
    and auto_explain's output in a stderr, csvlog or jsonlog file.
    """
    name = source_name(source)
    text = read_text(source, MAX_FILE_BYTES).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if max(text.count(sign) for sign in ("Node Type", "(cost=", "(actual ")) > MAX_FILE_OPERATORS:
        raise LimitError(f"{name}: has more than the limit of {MAX_FILE_OPERATORS:,} operators. Split the file.")
    logged = logged_plans(text, name)
    plans = [_logged_plan(entry, name) for entry in logged] if logged else _plans_in(unframed_lines(text), name, 1)
    if not plans:
        raise InputError(
            f"{name}: no plan found. Expected the output of EXPLAIN as text or JSON (not YAML or XML), "
            "or a server log with auto_explain's plans."
        )
    return plans


def _logged_plan(entry: LoggedPlan, name: str) -> Plan:
    place = f"{name}, line {entry.line}"
    lines = entry.body.split("\n")
    is_text = entry.body.lstrip().startswith("Query Text:")  # whose query may hold JSON of its own
    plans = text_plans(lines, name, entry.line) if is_text else _plans_in(lines, name, entry.line)
    if not plans:
        raise InputError(f"{place}: the logged plan cannot be read. Set auto_explain.log_format to text or json.")
    plan = plans[-1]  # anything before it is part of the query's text
    identifier = plan.identifier or ("" if entry.identifier == "0" else entry.identifier)
    return replace(plan, total_ms=number({"duration": entry.duration_ms}, "duration", place), identifier=identifier)


def _plans_in(lines: list[str], name: str, first_line: int) -> list[Plan]:
    """The JSON values that start on these lines, and the text plans between them."""
    joined = "".join(lines)  # JSON needs no line breaks, and this undoes wrapping
    starts = [0, *accumulate(map(len, lines))]
    if not (_JSON_PLAN_KEY.search(joined) or _JSON_START.match(joined)):
        return text_plans(lines, name, first_line)

    plans: list[Plan] = []
    line = unread = 0
    while line < len(lines):
        opening = _JSON_START.match(joined, starts[line]) if lines[line].strip() else None
        if not opening:
            if _JSON_PLAN_KEY.search(lines[line]):
                raise InputError(
                    f"{name}, line {first_line + line}: the start of this JSON plan is missing or damaged."
                )
            line += 1
            continue
        between = lines[unread:line]
        plans += text_plans(between, name, first_line + unread)
        query = query_before(between)
        while opening:
            place = f"{name}, line {first_line + bisect_right(starts, opening.end()) - 1}"
            value, end = decode_json(joined, opening.end(), place)
            plans += [replace(plan, text=plan.text or query) for plan in plans_in_value(value, place)]
            query, opening = "", _JSON_START.match(joined, end)
        line = unread = bisect_left(starts, end)
    return plans + text_plans(lines[unread:], name, first_line + unread)
