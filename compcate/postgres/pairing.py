"""Which plan of one arm belongs with which of the other."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from compcate.postgres.plan import Plan

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|\Z)|('[^']*'|"[^"]*")|(\w+|[^\s;])""", re.DOTALL)


@dataclass(frozen=True)
class Query:
    """One unit: a query's plan under control and under treatment, where each is known."""

    name: str
    plans: tuple[Plan | None, Plan | None]


def pair(control: Sequence[Plan], treated: Sequence[Plan]) -> list[Query]:
    """Pair by the user's query_id, then by query text, then by the server's query identifier.

    Every run of a query is a unit: its first run in one arm goes with its first in the other, and so on. Runs left
    over take the other arm's plan without its measurements. Plans are never paired by their position in a file,
    unless each arm has just one.
    """
    partners: dict[int, int] = {}
    if len(control) == len(treated) == 1 and not any(key(control[0]) and key(treated[0]) for key in _KEYS):
        partners[0] = 0
    for key in _KEYS:
        taken = set(partners.values())
        waiting = defaultdict(list)
        for index in reversed(range(len(treated))):
            if index not in taken and key(treated[index]):
                waiting[key(treated[index])].append(index)
        for index, plan in enumerate(control):
            candidates = [] if index in partners else waiting.get(key(plan), [])
            if candidates and not _named_apart(plan, treated[candidates[-1]]):
                partners[index] = candidates.pop()

    spare_control, spare_treated = ({_identity(plan): plan for plan in reversed(arm)} for arm in (control, treated))

    def spare(plan: Plan, others: dict[str, Plan]) -> Plan | None:
        other = others.get(_identity(plan)) if _identity(plan) else None
        return other.unmeasured() if other else None

    taken = set(partners.values())
    pairs: list[tuple[Plan | None, Plan | None]] = [
        (plan, treated[partners[index]] if index in partners else spare(plan, spare_treated))
        for index, plan in enumerate(control)
    ]
    pairs += [(spare(plan, spare_control), plan) for index, plan in enumerate(treated) if index not in taken]
    return [Query(name, plans) for name, plans in zip(_names(pairs), pairs, strict=True)]


def _tokens(text: str) -> list[str]:
    """The query without its layout, comments, semicolons and the letter case that SQL ignores."""
    return [in_quotes or word.lower() for in_quotes, word in _TOKEN.findall(text) if in_quotes or word]


def _plain_text(plan: Plan) -> str:
    return " ".join(_tokens(plan.text))


def _constants(plan: Plan) -> list[str]:
    return [token for token in _tokens(plan.text) if token[0] == "'" or token[0].isdigit()]


_KEYS: tuple[Callable[[Plan], str], ...] = (lambda plan: plan.query_id, _plain_text, lambda plan: plan.identifier)


def _named_apart(one: Plan, other: Plan) -> bool:
    """The server gives one identifier to queries that differ in their constants, and those are different units."""
    if one.query_id and other.query_id:
        return one.query_id != other.query_id
    return bool(one.text and other.text) and _constants(one) != _constants(other)


def _identity(plan: Plan) -> str:
    """A name that is the same in every file. A hash stands for the text, which may hold private values."""
    if plan.query_id:
        return plan.query_id
    if plan.text:
        return "query-" + hashlib.sha256(_plain_text(plan).encode(errors="replace")).hexdigest()[:10]
    return plan.identifier and f"query-{plan.identifier}"


def _names(pairs: list[tuple[Plan | None, Plan | None]]) -> list[str]:
    stems = [
        next((_identity(plan) for plan in plans if plan and _identity(plan)), f"plan-{position}")
        for position, plans in enumerate(pairs, 1)
    ]
    reserved, runs, names = set(stems), Counter[str](), []
    for stem in stems:
        runs[stem] += 1
        while runs[stem] > 1 and f"{stem}#{runs[stem]}" in reserved:
            runs[stem] += 1
        names.append(stem if runs[stem] == 1 else f"{stem}#{runs[stem]}")
    return names
