"""Query execution: our benchmark's plans, as `compcate collect` recorded them on a real PostgreSQL server."""

import json

from compcate.domains.base import Sample
from compcate.domains.recorded import RecordedDomain
from compcate.files import DATA_FOLDER
from compcate.io.files import read_bytes
from compcate.postgres.edit_rules import PLAN_RULES
from compcate.units import read_units

FOLDER = DATA_FOLDER / "queries"
PLANNER, PLAN_COST = "the planner", "subtree_cost"


def _load() -> Sample:
    units = read_units(FOLDER / "units.parquet")
    return Sample(units, units)


def _load_sql() -> dict[str, str]:
    records = map(json.loads, read_bytes(FOLDER / "control.jsonl.gz").splitlines())
    return {record["query_id"]: record["query"] for record in records}


def _description() -> str:
    about = json.loads(read_bytes(FOLDER / "recording.json"))
    version = about["design"]["postgresql"].split()[0]
    return (
        f"A recording of {about['queries']:,} query plans on PostgreSQL {version}. How much time do more memory and "
        "more indexes save?"
    )


QUERIES = RecordedDomain(
    label="Query execution",
    description=_description(),
    composition="additive",
    outcome="execution time",
    outcome_unit="ms",
    arms=("64 kB of work_mem, primary keys only", "50 MB of work_mem, secondary indexes"),
    better="less",
    truth="measurement",
    bias_covariate="rows_out",
    rules=PLAN_RULES,
    chooser=PLANNER,
    own_estimate=PLAN_COST,
    load=_load,
    load_texts=_load_sql,
)
