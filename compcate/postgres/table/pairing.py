"""Which plan of one arm belongs with which of the others."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from compcate.postgres.plan import Plan, PlanFile, constants_in

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|\Z)|('[^']*'|"[^"]*")|(\w+|[^\s;])""", re.DOTALL)


@dataclass(frozen=True)
class Query:
    """One unit: a query's plan under each arm, where it is known."""

    name: str
    plans: tuple[Plan | None, ...]


def pair(arms: Sequence[Sequence[Plan]]) -> list[Query]:
    """Pair by the user's query_id, then by query text, then by the server's query identifier.

    Every run of a query is a unit: its first run in one arm goes with its first in the others, and so on. Runs left
    over take another arm's plan without its measurements. Plans are never paired by their position in a file,
    unless each arm has just one. Two runs of a statement with parameters are a pair only if they had the same values.
    """
    by_position = not any(isinstance(plans, PlanFile) and plans.skipped for plans in arms)
    firsts: list[Plan] = []  # each unit's plan in the first arm that has one
    found: list[dict[int, Plan]] = []  # for each arm, by unit
    for plans in arms:
        partners = _partners(firsts, plans, by_position)
        taken = set(partners.values())
        new = [plan for index, plan in enumerate(plans) if index not in taken]
        found.append({unit: plans[index] for unit, index in partners.items()} | dict(enumerate(new, len(firsts))))
        firsts += new

    spares = [{_identity(plan): plan for plan in reversed(plans) if _identity(plan)} for plans in arms]

    def plan_of(unit: int, arm: int) -> Plan | None:
        if unit in found[arm]:
            return found[arm][unit]
        spare = spares[arm].get(_identity(firsts[unit]))
        return spare.unmeasured() if spare else None

    units = [tuple(plan_of(unit, arm) for arm in range(len(arms))) for unit in range(len(firsts))]
    return [Query(name, plans) for name, plans in zip(_names(units), units, strict=True)]


def _partners(known: Sequence[Plan], plans: Sequence[Plan], by_position: bool) -> dict[int, int]:
    """For each of the `known` plans that has one, the position of its partner in `plans`."""
    partners: dict[int, int] = {}
    if by_position and len(known) == len(plans) == 1 and not any(key(known[0]) and key(plans[0]) for key in _KEYS):
        partners[0] = 0
    for key in _KEYS:
        if len(partners) == min(len(known), len(plans)):
            break
        taken = set(partners.values())
        waiting = defaultdict(list)
        for index in reversed(range(len(plans))):
            if index not in taken and (value := key(plans[index])):
                waiting[value].append(index)
        for index, plan in enumerate(known):
            candidates = [] if index in partners else waiting.get(key(plan), [])
            if candidates and not _named_apart(plan, plans[candidates[-1]]):
                partners[index] = candidates.pop()
    return partners


def _tokens(text: str) -> list[str]:
    """The query without its layout, comments, semicolons and the letter case that SQL ignores."""
    return [in_quotes or word.lower() for in_quotes, word in _TOKEN.findall(text) if in_quotes or word]


def _plain_text(plan: Plan) -> str:
    return " ".join([*_tokens(plan.text), *_bound_values(plan)])


def _bound_values(plan: Plan) -> list[str]:
    """Where the text does not give its parameters' values, what the plan's conditions show of them."""
    return sorted(plan.constants - constants_in(plan.text)) if plan.unknown_parameters else []


def hides_values(plan: Plan) -> bool:
    """Whether it ran with values that cannot all be told, as under a generic plan."""
    was_run = plan.total_ms is not None or plan.measurements is not None
    return was_run and len(_bound_values(plan)) < plan.unknown_parameters


def _constants(plan: Plan) -> list[str]:
    return [token for token in _tokens(plan.text) if token[0] == "'" or token[0].isdigit()] + _bound_values(plan)


_KEYS: tuple[Callable[[Plan], str], ...] = (lambda plan: plan.query_id, _plain_text, lambda plan: plan.identifier)


def _named_apart(one: Plan, other: Plan) -> bool:
    """The server gives one identifier to queries that differ in their constants, and those are different units."""
    if one.query_id and other.query_id:
        return one.query_id != other.query_id
    if hides_values(one) and hides_values(other):
        return True
    return bool(one.text and other.text) and _constants(one) != _constants(other)


def _identity(plan: Plan) -> str:
    """A name that is the same in every file. A hash stands for the text, which may hold private values."""
    if plan.query_id:
        return plan.query_id
    if plan.text:
        return "query-" + hashlib.sha256(_plain_text(plan).encode(errors="replace")).hexdigest()[:10]
    return plan.identifier and f"query-{plan.identifier}"


def _names(units: list[tuple[Plan | None, ...]]) -> list[str]:
    stems = [
        next((_identity(plan) for plan in plans if plan and _identity(plan)), f"plan-{position}")
        for position, plans in enumerate(units, 1)
    ]
    reserved, runs, names = set(stems), Counter[str](), []
    for stem in stems:
        runs[stem] += 1
        while runs[stem] > 1 and f"{stem}#{runs[stem]}" in reserved:
            runs[stem] += 1
        names.append(stem if runs[stem] == 1 else f"{stem}#{runs[stem]}")
    return names
