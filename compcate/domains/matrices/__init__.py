"""Matrix operations: expressions whose operations were each timed alone."""

from compcate.domains.base import Sample
from compcate.domains.matrices.expressions import FULL_GRID, OPERATIONS, TAKE_TWO, unit_texts
from compcate.domains.recorded import RecordedDomain
from compcate.files import DATA_FOLDER
from compcate.units import read_units
from compcate.units.edit_rules import EditRules


def _load() -> Sample:
    units = read_units(DATA_FOLDER / "matrices.parquet")
    return Sample(units, units)


MATRICES = RecordedDomain(
    label="Matrix operations",
    description="Recorded times of 25 matrix expressions at sizes from 2 to 1,000. How much slower is a single core?",
    composition="additive",
    outcome="run time",
    outcome_unit="ms",
    arms=("all cores", "one core"),
    better="less",
    truth="measurement",
    bias_covariate="unit_size",
    same_tree=True,
    rules=EditRules(
        inputs={OPERATIONS[key][0]: (0, 2) for key in TAKE_TWO},  # an argument that is a plain matrix is no node
        other_inputs=(0, 1),
        limits={"unit_size": (FULL_GRID[0], 100_000)},
        on_treating="Each operation was timed alone, so one can run on a single core whatever the others do.",
    ),
    load=_load,
    load_texts=unit_texts,
)
