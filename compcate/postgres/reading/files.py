"""Plans from a file or a paste, in any of the forms that people have them in."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import accumulate

from compcate.errors import InputError, LimitError
from compcate.io.files import Source, read_text, source_name
from compcate.postgres.plan import Plan, PlanFile, number
from compcate.postgres.reading.entries import PREFIX_ADVICE, Entry, attempt
from compcate.postgres.reading.frames import unframed_lines
from compcate.postgres.reading.json_plans import decode_json, plans_in_value
from compcate.postgres.reading.logs import LoggedPlan, logged_plans
from compcate.postgres.reading.text_nodes import METRICS
from compcate.postgres.reading.text_plans import query_before, text_plans

MAX_FILE_BYTES = 200_000_000
MAX_FILE_OPERATORS = 1_000_000
_JSON_START = re.compile(r'[\s,]*+(?=(?:\[\s*+){0,3}\{\s*+"[^"]{1,100}"\s*:)')
_JSON_PLAN_KEY = re.compile(r'"(?:Plan|Node Type)"\s*:')
_INNER_NODE = re.compile(r'[\s,\[]*+\{\s*+"Node Type"')
_YAML_OR_XML = re.compile(r'^[\s-]*Node Type: "|<Node-Type>', re.MULTILINE)
MAX_BROKEN_JSON = 1_000  # each costs a pass over the file


def read_plans(source: Source) -> PlanFile:
    """Every plan in a file, which may be gzipped. For pasted text, pass `Upload(name, text.encode())`.

    It reads EXPLAIN's JSON and text, bare or as a client shows them; JSON lines of `{"query_id": ..., "plan": ...}`;
    and auto_explain's output in a stderr, csvlog or jsonlog file. An entry that cannot be read is skipped, and
    `.skipped` has its place and the cause.
    """
    name = source_name(source)
    text = read_text(source, MAX_FILE_BYTES).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if max(text.count(sign) for sign in ("Node Type", "(cost=", "(actual ")) > MAX_FILE_OPERATORS:
        raise LimitError(f"{name}: has more than the limit of {MAX_FILE_OPERATORS:,} operators. Split the file.")
    logged = logged_plans(text)
    entries = [attempt(_logged_plan, each, name) for each in logged] or _entries_in(unframed_lines(text), name, 1)
    plans = [entry for entry in entries if isinstance(entry, Plan)]
    problems = [entry for entry in entries if isinstance(entry, InputError)]
    if plans:
        return PlanFile(plans, map(str, problems))
    if problems:
        raise problems[0]
    if figures := METRICS.search(text):
        line = text.count("\n", 0, figures.start()) + 1
        raise InputError(f"{name}, line {line}: this line of a plan does not start with its operator. {PREFIX_ADVICE}")
    raise InputError(
        f"{name}: no plan found. Expected the output of EXPLAIN as text or JSON (not YAML or XML), "
        "or a server log with auto_explain's plans."
    )


def _logged_plan(entry: LoggedPlan, name: str) -> Plan:
    place = f"{name}, line {entry.line}"
    if entry.body is None:
        raise InputError(f"{place}: this log entry is cut short or damaged.")
    lines, start = entry.body.split("\n"), entry.body.lstrip()
    is_text = start.startswith("Query Text:")  # whose query may hold JSON of its own
    entries = text_plans(lines, name, entry.line) if is_text else _entries_in(lines, name, entry.line)
    plan = entries[-1] if entries else None  # anything before it is part of the query's text
    if not isinstance(plan, Plan):
        if _YAML_OR_XML.search(entry.body):
            raise InputError(f"{place}: this plan is in YAML or XML. Set auto_explain.log_format to text or json.")
        if not is_text and not start.startswith("{"):
            raise InputError(f'{place}: no plan starts on the line after "plan:". {PREFIX_ADVICE}')
        raise plan or InputError(f"{place}: this log entry is cut short before its plan.")
    if entry.binding:
        writes = any(operator.kind == "ModifyTable" for operator in plan.operators)
        plan = plan.with_parameters(entry.binding.values_for(plan.text, writes=writes))
    identifier = plan.identifier or ("" if entry.identifier == "0" else entry.identifier)
    return replace(plan, total_ms=number({"duration": entry.duration_ms}, "duration", place), identifier=identifier)


def _entries_in(lines: list[str], name: str, first_line: int) -> list[Entry]:
    """The JSON values that start on these lines, and the text plans between them."""
    joined = "".join(lines)  # JSON needs no line breaks, and this undoes wrapping
    starts = [0, *accumulate(map(len, lines))]
    if not (_JSON_PLAN_KEY.search(joined) or _JSON_START.match(joined)):
        return text_plans(lines, name, first_line)

    def opening_on(line: int) -> re.Match[str] | None:
        return _JSON_START.match(joined, starts[line]) if lines[line].strip() else None

    def after_damage(line: int) -> int:
        """The next line that starts a value of its own, and not a part of the one that is damaged."""
        later = (each for each in range(line + 1, len(lines)) if _indent(lines[each]) <= _indent(lines[line]))
        return next(
            (each for each in later if opening_on(each) and not _INNER_NODE.match(joined, starts[each])), len(lines)
        )

    entries: list[Entry] = []
    line = unread = broken = 0
    while line < len(lines):
        opening = opening_on(line)
        if not opening and not _JSON_PLAN_KEY.search(lines[line]):
            line += 1
            continue
        between = lines[unread:line]
        entries += text_plans(between, name, first_line + unread)
        query = query_before(between)
        try:
            if not opening:
                raise InputError(
                    f"{name}, line {first_line + line}: the start of this JSON plan is missing or damaged."
                )
            while opening:
                line = bisect_right(starts, opening.end()) - 1
                place = f"{name}, line {first_line + line}"
                value, end = decode_json(joined, opening.end(), place)
                entries += [replace(plan, text=plan.text or query) for plan in plans_in_value(value, place)]
                query, opening = "", _JSON_START.match(joined, end)
            line = unread = bisect_left(starts, end)
        except InputError as problem:
            if isinstance(problem, LimitError) or (broken := broken + 1) > MAX_BROKEN_JSON:
                raise
            entries.append(problem)
            line = unread = after_damage(line)
    return entries + text_plans(lines[unread:], name, first_line + unread)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
