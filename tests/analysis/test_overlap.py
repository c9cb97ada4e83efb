import numpy as np
import pandas as pd
import pytest

from compcate.analysis.overlap import measure_overlap, propensity_of
from compcate.experiments import Scenario
from compcate.units import Units


def chains(depths, treatments, last="step"):
    rng = np.random.default_rng(0)
    rows = [
        (f"u{unit}", f"n{node}", f"n{node - 1}" if node else "", last if arm and not node else "step", arm)
        for unit, (depth, arm) in enumerate(zip(depths, treatments, strict=True))
        for node in range(depth)
    ]
    table = pd.DataFrame(rows, columns=["unit_id", "node_id", "parent_id", "component", "treatment"])
    return Units.from_pandas(table.assign(x=rng.normal(size=len(rows)), outcome=1.0))


def test_a_fair_coin_leaves_everything_supported():
    overlap = measure_overlap(Scenario("branching", size=1000).study().train)
    assert overlap.unsupported.empty
    assert overlap.unsupported_components == 0


@pytest.mark.parametrize("source", ["structure", "covariates"])
def test_propensities_match_those_that_assigned_treatment(source):
    study = Scenario("branching", bias=10, bias_source=source).study()
    overlap, true = measure_overlap(study.train), study.assignment["probability"]
    assert (overlap.units["propensity"] - true).abs().mean() < 0.05
    assert overlap.unsupported_units == pytest.approx(((true - 0.5).abs() > 0.45).mean(), abs=0.15)


def test_treatment_by_depth_alone_flags_the_units_but_not_their_class():
    depths = np.tile([2, 3, 4, 5], 100)
    units = chains(depths, (depths > 3).astype(int))
    overlap = measure_overlap(units)
    assert len(overlap.unsupported) == 400
    assert overlap.classes.loc["step"].tolist() == [500, 900, 0]
    shallow, deep = propensity_of(chains([2, 9], [0, 1]), units)
    assert shallow < 0.05 < 0.95 < deep


def test_a_class_seen_in_one_arm_has_no_overlap():
    overlap = measure_overlap(chains([3] * 6, [0, 1] * 3, last="index"))
    assert overlap.classes["unsupported"].to_dict() == {"index": 1, "step": 0}


def test_a_small_group_that_is_always_treated_is_found():
    depths = np.tile([1, 2, 3], 100)
    treatments = np.where(depths == 3, 1, np.random.default_rng(1).integers(2, size=300))
    assert (measure_overlap(chains(depths, treatments)).units["supported"] == (depths < 3)).all()
