"""Plans in JSON: as EXPLAIN prints them, and as records with a query_id."""

import json
import sys
from dataclasses import replace
from typing import Any

from compcate.errors import InputError, LimitError
from compcate.postgres.plan import MAX_DEPTH, Plan, number, plan_from_explain

RECORD_VERSION = 1
_DECODER = json.JSONDecoder(strict=False)


def decode_json(text: str, start: int, place: str) -> tuple[Any, int]:
    """The JSON value at `start`, and where it ends."""
    # Each level of a plan is two levels of JSON. The limit is never lowered again, as threads share it.
    for limit in (0, 2 * MAX_DEPTH + 1000):
        if limit > sys.getrecursionlimit():
            sys.setrecursionlimit(limit)
        try:
            return _DECODER.raw_decode(text, start)
        except RecursionError:
            continue
        except ValueError:
            raise InputError(f"{place}: the JSON that starts here is cut short or damaged.") from None
    raise LimitError(f"{place}: the plan is deeper than the limit of {MAX_DEPTH:,} operators.")


def plans_in_value(value: object, place: str) -> list[Plan]:
    """The plans in EXPLAIN's output, in a record of one query, or in a list of either."""
    plans = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(reversed(item))
        elif isinstance(item, dict) and "Plan" in item:
            plans.append(plan_from_explain(item, place))
        elif isinstance(item, dict) and "Node Type" in item:
            plans.append(plan_from_explain({"Plan": item}, place))
        elif isinstance(item, dict) and "QUERY PLAN" in item:  # a result row, as drivers and editors export it
            pending.append(item["QUERY PLAN"])
        elif isinstance(item, dict) and "plan" in item:
            plans.append(_recorded_plan(item, place))
        else:
            raise InputError(f'{place}: this JSON is not a plan. Expected an object with "Plan", as EXPLAIN prints.')
    return plans


def _recorded_plan(record: dict[str, Any], place: str) -> Plan:
    if number(record, "version", place) > RECORD_VERSION:
        raise InputError(
            f"{place}: this record has format version {record['version']}, and this compcate reads version "
            f"{RECORD_VERSION}. Upgrade compcate."
        )
    explained = record["plan"]
    if isinstance(explained, str) and explained.lstrip().startswith(("[", "{")):
        explained, _ = decode_json(explained.lstrip(), 0, place)
    if isinstance(explained, list) and len(explained) == 1:
        explained = explained[0]
    if not isinstance(explained, dict) or "Plan" not in explained:
        raise InputError(f'{place}: "plan" is not the output of one EXPLAIN (FORMAT JSON).')
    query_id, text = record.get("query_id", ""), record.get("query")
    if not isinstance(query_id, str | int):
        raise InputError(f'{place}: "query_id" must be text or a whole number.')
    plan = plan_from_explain(explained, place)
    return replace(
        plan,
        query_id=str(query_id).encode(errors="replace").decode().strip(),
        text=text.encode(errors="replace").decode() if isinstance(text, str) else plan.text,
        at_least_ms=number(record, "timed_out_ms", place) if "timed_out_ms" in record else None,
    )
