"""Query execution: our benchmark's plans, as `compcate collect` recorded them on a real PostgreSQL server."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from compcate.domains.base import Sample
from compcate.domains.recorded import RecordedDomain
from compcate.files import DATA_FOLDER
from compcate.io.files import read_bytes
from compcate.postgres.edit_rules import PLAN_RULES
from compcate.postgres.table import ARMS
from compcate.units import Units, read_units

FOLDER = DATA_FOLDER / "queries"
SETTINGS_FOLDER = DATA_FOLDER / "query_settings"
PLANNER, PLAN_COST = "the planner", "subtree_cost"


@dataclass(frozen=True, eq=False, kw_only=True)
class _Queries(RecordedDomain):
    plan_files: list[Path]  # one for each arm

    @cached_property
    def _costs(self) -> pd.DataFrame:
        arms = [
            {each["query_id"]: each["plan"][0]["Plan"]["Total Cost"] for each in _records(path)}
            for path in self.plan_files
        ]
        return pd.DataFrame(dict(zip(self.arm_labels, arms, strict=True)))

    def own_choice(self, units: Units) -> pd.Series | None:
        """By the costs that EXPLAIN printed. The covariate is a sum of shares, which for some plans differs."""
        if not units.ids.isin(self._costs.index).all():
            return super().own_choice(units)
        return self._costs.loc[units.ids].idxmin(axis=1).astype("str").rename("own_choice")


def _records(path: Path) -> Iterator[dict[str, Any]]:
    return map(json.loads, read_bytes(path).splitlines())


def _recorded(folder: Path, label: str, question: str, arms: tuple[str, ...], control: str | None) -> RecordedDomain:
    def load() -> Sample:
        units = read_units(folder / "units.parquet", control=control)
        return Sample(units, units)

    def load_sql() -> dict[str, str]:
        return {record["query_id"]: record["query"] for record in _records(folder / "control.jsonl.gz")}

    about = json.loads(read_bytes(folder / "recording.json"))
    version = about["design"]["postgresql"].split()[0]
    return _Queries(
        label=label,
        description=f"A recording of {about['queries']:,} query plans on PostgreSQL {version}. {question}",
        composition="additive",
        outcome="execution time",
        outcome_unit="ms",
        arms=arms,
        better="less",
        truth="measurement",
        bias_covariate="rows_out",
        rules=PLAN_RULES,
        chooser=PLANNER,
        own_estimate=PLAN_COST,
        load=load,
        load_texts=load_sql,
        plan_files=[folder / f"{arm}.jsonl.gz" for arm in about["design"].get("arms", ARMS)],
    )


QUERIES = _recorded(
    FOLDER,
    "Query execution",
    "How much time do more memory and more indexes save?",
    ("64 kB of work_mem, primary keys only", "50 MB of work_mem, secondary indexes"),
    control=None,
)
QUERY_SETTINGS = _recorded(
    SETTINGS_FOLDER,
    "Query settings",
    "Which of five settings should each query run under?",
    (
        "64 kB of work_mem, primary keys only",
        "secondary indexes",
        "50 MB of work_mem",
        "nested loops off",
        "two parallel workers",
    ),
    control="control",
)
