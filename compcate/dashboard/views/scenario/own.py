"""A visitor's own data as a domain. It is worked out from the view, so every page follows a change of an answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from compcate.dashboard.runtime import background, visit
from compcate.dashboard.runtime.fits import DEFAULT_MODEL
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.views.scenario.reading import (
    Parsed,
    Plans,
    Reading,
    answered,
    chosen_table,
    left_out,
    plans_task,
    units_task,
)
from compcate.dashboard.views.scenario.traces import brought, traces_task
from compcate.domains.base import Domain
from compcate.domains.own import PLANS, TRACES, Meaning, own_domain
from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.io.tables import Table
from compcate.models import SHIPPED_MODELS, models_for
from compcate.units import ADDITIVE, Composition
from compcate.units.table import RESERVED

TABLE, MANY_PLANS = "own", "own-plans"
OWN_TRACES = "own-traces"


@dataclass(frozen=True, eq=False)
class Own:
    """Units that can be trained on. The settings that describe them are named after `key`."""

    key: str
    parsed: Parsed
    meaning: Meaning
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def domain(self) -> Domain:
        units, name = self.parsed.units, self.parsed.name
        return kept_with(self.parsed, self.meaning, lambda: own_domain(units, self.meaning, name, self.texts))

    @property
    def model(self) -> str:
        return visit.choice(f"{self.key}-model", models_of(self.parsed), DEFAULT_MODEL)


def models_of(parsed: Parsed) -> list[str]:
    """Those that can be trained into a model file."""
    return kept_with(parsed, "models", lambda: [name for name in models_for(parsed.units) if name in SHIPPED_MODELS])


def facts_of(parsed: Parsed) -> dict[str, str]:
    """What downloads say of a visitor's units."""
    reading = parsed.reading
    return {
        "file": parsed.name,
        "columns matched": ", ".join(f"{theirs} as {ours}" for ours, theirs in reading.columns),
        "covariates used": ", ".join(parsed.units.covariates) or "none",
        "columns left out": ", ".join(reading.ignore) or "none",
    }


def meaning_of(key: str, known: Meaning | None = None) -> Meaning | None:
    """None until the visitor has said what cannot be guessed."""
    view, start = visit.view(), known or Meaning(ADDITIVE)
    composition = visit.choice(f"{key}-composition", Composition, known and known.composition)
    better = visit.choice(f"{key}-better", ("less", "more"), known and known.better)
    outcome = view.text(f"{key}-outcome", start.outcome).strip() or "outcome"
    unit = view.text(f"{key}-outcome-unit", start.outcome_unit).strip()
    return Meaning(composition, outcome, unit, better) if composition and better else None  # type: ignore[arg-type]


def plan_files() -> Plans:
    """Each arm's upload, or else what was pasted for it."""
    view = visit.view()
    control, treated = (
        view.file(f"plans-{arm}") or as_file(view.text(f"plans-{arm}-text"), f"the {arm} plans")
        for arm in ("control", "treated")
    )
    return control, treated


def as_file(text: str, name: str) -> Upload | None:
    return Upload(name, text.encode(errors="replace")) if text.strip() else None


def plan_covariates(table: Table) -> list[str]:
    return [name for name in table.data if name not in RESERVED]


def _from_table() -> Own:
    file = visit.view().file("own-table")
    assert file is not None
    table = chosen_table(file, TABLE)
    answers, meaning = answered(table, TABLE, False), meaning_of(TABLE)
    if answers.open_question or not meaning:
        raise InputError(f"{file.name}: a question about it is still open on the Your data page.")
    return Own(TABLE, background.result(units_task(table, answers.reading, False)), meaning)


def _from_plans() -> Own:
    same_plans = visit.choice("plans-same", (False, True), False)
    table, plans = background.result(plans_task(plan_files(), same_plans, False))
    reading = Reading(ignore=left_out(plan_covariates(table), MANY_PLANS))
    return Own(MANY_PLANS, background.result(units_task(table, reading, False)), PLANS, plans.texts)


def _from_traces() -> Own:
    return Own(OWN_TRACES, background.result(traces_task(brought()))[0], TRACES)


@dataclass(frozen=True)
class Source:
    label: str  # as a domain
    files: Callable[[], object]  # what the visitor has brought, as a hashable value
    read: Callable[[], Own]  # the page ends there until the files are read


SOURCES = {
    TABLE: Source("Your data", lambda: visit.view().file("own-table"), _from_table),
    MANY_PLANS: Source("Your plans", plan_files, _from_plans),
    OWN_TRACES: Source("Your traces", brought, _from_traces),
}


def training(key: str) -> dict[str, str]:
    """The gesture that starts it. Training holds for these files alone, so a new one is looked over first."""
    return {f"{key}-trained": str(hash(SOURCES[key].files())), "domain": key}


def is_trained(key: str) -> bool:
    return visit.view().text(f"{key}-trained") == training(key)[f"{key}-trained"]
