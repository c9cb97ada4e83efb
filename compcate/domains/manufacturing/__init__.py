"""Manufacturing: production lines whose stations share one pool of workers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.domains.building import arm_per_row
from compcate.domains.manufacturing.rules import LINE_RULES
from compcate.domains.manufacturing.simulation import lines, replicate
from compcate.domains.recorded import RecordedDomain
from compcate.domains.recordings import read_recording
from compcate.files import DATA_FOLDER
from compcate.units import Units


@dataclass(frozen=True, eq=False, kw_only=True)
class ManufacturingDomain(RecordedDomain):
    replications: int = 256  # for `simulate`

    can_simulate: ClassVar[bool] = True

    def simulate(self, units: Units, treated: BoolArray | IntArray, *, seed: int = 0) -> FloatArray:
        """Treated stations are staffed by less skilled workers, three of whom take one skilled worker's place."""
        made = [replicate(line, self.replications, [seed]) for line in lines(units, arm_per_row(units, treated))]
        return np.concatenate(made, axis=1).mean(axis=0) if made else np.empty(0)


MANUFACTURING = ManufacturingDomain(
    label="Manufacturing",
    description="Simulated production lines of 50 layouts. Do 15 less skilled workers make more than 5 skilled ones?",
    composition="hierarchical",
    outcome="parts produced",
    outcome_unit="parts",
    arms=("5 skilled workers", "15 less skilled workers"),
    better="more",
    truth="expectation",
    bias_covariate="unit_demand",
    same_tree=True,
    rules=LINE_RULES,
    load=lambda: read_recording(DATA_FOLDER / "manufacturing.parquet"),
    load_part_runs=lambda: pd.read_parquet(DATA_FOLDER / "manufacturing-parts.parquet"),
)
