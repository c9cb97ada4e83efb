"""Microservices: a web shop's requests, which fan out, retry and share a pool of database connections."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.domains.building import arm_per_row
from compcate.domains.microservices.shop import OPERATIONS, QUERIES
from compcate.domains.microservices.simulation import ITEM_LIMITS, expected
from compcate.domains.recorded import RecordedDomain
from compcate.domains.recordings import read_recording
from compcate.files import DATA_FOLDER
from compcate.units import Units
from compcate.units.edit_rules import EditRules


@dataclass(frozen=True, eq=False, kw_only=True)
class MicroservicesDomain(RecordedDomain):
    replications: int = 200  # for `simulate`

    can_simulate: ClassVar[bool] = True

    def simulate(self, units: Units, treated: BoolArray | IntArray, *, seed: int = 0) -> FloatArray:
        """Treated spans run on version 2 of their service."""
        return expected(units, arm_per_row(units, treated), self.replications, seed)


MICROSERVICES = MicroservicesDomain(
    label="Microservices",
    description="Traced requests to a simulated web shop of nine services. Which does the new release slow down?",
    composition="additive",
    outcome="response time",
    outcome_unit="ms",
    arms=("version 1", "version 2"),
    better="less",
    truth="expectation",
    bias_covariate="unit_items",
    same_tree=True,
    rules=EditRules(
        inputs={query.component: (0, 0) for query in QUERIES}
        | {name: (0, 1) for name, operation in OPERATIONS.items() if operation.is_call},
        most_nodes=150,
        limits={"unit_items": ITEM_LIMITS},
        on_treating="A treated span runs on version 2 of its service. It counts only while the request waits for it.",
    ),
    load=lambda: read_recording(DATA_FOLDER / "microservices.parquet"),
    load_part_runs=lambda: pd.read_parquet(DATA_FOLDER / "microservices-parts.parquet"),
)
