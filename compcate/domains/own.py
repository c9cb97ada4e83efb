"""A user's own units as a domain, and the files that show what to bring."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from compcate.domains import get_domain
from compcate.domains.base import Sample
from compcate.domains.bias import observational
from compcate.domains.queries import PLAN_COST, PLANNER
from compcate.domains.recorded import RecordedDomain
from compcate.files import DATA_FOLDER
from compcate.io.files import Upload, read_bytes
from compcate.io.tables import csv_text
from compcate.postgres.edit_rules import PLAN_RULES
from compcate.units import NUMBERED_ARMS, CompositionLike, Units
from compcate.units.edit_rules import EditRules

SAMPLE_DOMAIN = "manufacturing"
_SAMPLE_UNITS, _SAMPLE_BIAS, _SAMPLE_QUERIES = 400, 2.0, 200

TEMPLATE = """\
unit_id,node_id,parent_id,component,treatment,outcome,size,material,unit_demand
order-1,pack,,Packing,0,4.1,12,,300
order-1,cut-a,pack,Cutting,0,2.5,8,steel,300
order-1,cut-b,pack,Cutting,0,1.9,5,wood,300
order-2,pack,,Packing,1,3.2,10,,120
order-2,cut-a,pack,Cutting,1,1.4,7,wood,120
"""

# A query of the shipped recording, before and after an index on post_tags (tag_id).
SAMPLE_PAIR = (
    """\
Unique  (cost=492.97..493.10 rows=17 width=16)
  ->  Sort  (cost=492.97..493.01 rows=17 width=16)
        Sort Key: t.post_id, p.created
        ->  Nested Loop  (cost=0.29..492.62 rows=17 width=16)
              ->  Seq Scan on post_tags t  (cost=0.00..359.44 rows=17 width=8)
                    Filter: (tag_id = 197)
              ->  Index Scan using posts_pkey on posts p  (cost=0.29..7.83 rows=1 width=12)
                    Index Cond: (id = t.post_id)""",
    """\
Unique  (cost=182.36..182.49 rows=17 width=16)
  ->  Sort  (cost=182.36..182.40 rows=17 width=16)
        Sort Key: t.post_id, p.created
        ->  Nested Loop  (cost=4.71..182.01 rows=17 width=16)
              ->  Bitmap Heap Scan on post_tags t  (cost=4.42..48.83 rows=17 width=8)
                    Recheck Cond: (tag_id = 197)
                    ->  Bitmap Index Scan on post_tags_tag_id_idx  (cost=0.00..4.42 rows=17 width=0)
                          Index Cond: (tag_id = 197)
              ->  Index Scan using posts_pkey on posts p  (cost=0.29..7.83 rows=1 width=12)
                    Index Cond: (id = t.post_id)""",
)


@dataclass(frozen=True)
class Meaning:
    """What only the user knows of a table."""

    composition: CompositionLike
    outcome: str = "outcome"
    outcome_unit: str = ""
    better: Literal["more", "less"] = "less"
    plans: bool = False  # the units are PostgreSQL's


PLANS = Meaning("additive", "execution time", "ms", "less", plans=True)
TRACES = Meaning("additive", "response time", "ms", "less")


def own_domain(units: Units, meaning: Meaning, name: str, texts: Mapping[str, str] | None = None) -> RecordedDomain:
    """Effects count as known, and bias can be added, only where most units were measured under every arm."""
    measured = units.measured[units.tree_of] & (units.tree_arm[units.tree_of] == range(units.n_arms))
    unnamed = ("the old plan", "the new plan") if meaning.plans else ("the control", "the treatment")
    named = tuple(f"arm {label}" if label.isdecimal() else label for label in units.arm_labels)
    return RecordedDomain(
        label="Your data",
        description=f"{len(units):,} units from {name}. Only you can see them.",
        composition=meaning.composition,
        outcome=meaning.outcome,
        outcome_unit=meaning.outcome_unit,
        arms=unnamed if units.arm_labels == NUMBERED_ARMS else named,
        better=meaning.better,
        truth="measurement" if measured.all(axis=1).mean() > 0.5 else "unknown",
        bias_covariate=next(iter(units.covariates.select_dtypes("number").dropna(axis=1, how="all")), ""),
        rules=PLAN_RULES if meaning.plans else EditRules(),
        chooser=PLANNER * meaning.plans,
        own_estimate=PLAN_COST * meaning.plans,
        load=lambda: Sample(units, units),
        load_texts=lambda: texts or {},
    )


@cache
def sample_table() -> tuple[Upload, Meaning]:
    """Units as a user would have them: one arm of each, and not chosen by a fair coin."""
    domain = get_domain(SAMPLE_DOMAIN)
    units, _ = observational(domain, domain.draw(_SAMPLE_UNITS, 0).runs, _SAMPLE_BIAS, "covariates", 0)
    meaning = Meaning(domain.composition, domain.outcome, domain.outcome_unit, domain.better)
    return Upload("sample-units.csv", csv_text(units.to_pandas().round(3)).encode()), meaning


@cache
def sample_plans() -> tuple[Upload, Upload]:
    """The first queries of the shipped recording, under each arm."""
    control, treated = (
        Upload(
            f"sample-{arm}.jsonl",
            b"\n".join(read_bytes(DATA_FOLDER / "queries" / f"{arm}.jsonl.gz").splitlines()[:_SAMPLE_QUERIES]),
        )
        for arm in ("control", "treated")
    )
    return control, treated


def recording_hardware() -> str:
    """Where the shipped queries were timed."""
    design = json.loads(read_bytes(DATA_FOLDER / "queries" / "recording.json"))["design"]
    return f"PostgreSQL {design['postgresql'].split()[0]} on {design['hardware']}"
