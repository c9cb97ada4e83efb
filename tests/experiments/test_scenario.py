from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate import InputError, Units
from compcate.domains import DOMAINS, get_domain
from compcate.domains.base import Sample, distinct_classes
from compcate.domains.recorded import RecordedDomain
from compcate.experiments import Scenario, evaluate
from compcate.experiments.sweeps.trials import Trial, run_trial


def own_domain(table, truth="measurement"):
    units = Units.from_pandas(table)
    return RecordedDomain(
        label="Mine",
        description="",
        composition="additive",
        outcome="time",
        outcome_unit="ms",
        arms=("off", "on"),
        better="less",
        truth=truth,
        bias_covariate="x",
        load=lambda: Sample(units, units),
    )


@pytest.fixture
def table():
    return get_domain("parallel").draw(120, 0).runs.to_pandas()


@pytest.mark.parametrize("name", DOMAINS)
def test_estimators_see_one_arm_of_training_units_and_nothing_of_test_units(name):
    domain = get_domain(name)
    (shallow, deep), (few, many) = domain.depths, domain.class_counts
    base = Scenario(name, bias=5, bias_source="covariates", size=200)
    for scenario in (base, replace(base, split="depth", depth=shallow), replace(base, split="classes", classes=few)):
        study = scenario.study()
        seen = study.train.measured
        np.testing.assert_array_equal(study.train.tree_unit[seen], np.arange(len(study.train)))
        np.testing.assert_array_equal(study.train.tree_arm[seen], study.assignment["treatment"])
        assert np.isnan([*study.test.outcome, *study.test.unit_outcome, *study.test.at_least]).all()
        assert study.train.ids.intersection(study.test.ids).empty
        assert study.truth.units.index.equals(study.test.ids)
        if scenario.split == "depth":
            assert (study.train.unit_depth.max(), study.test.unit_depth.min()) == (shallow, deep)
        if scenario.split == "classes":
            assert (distinct_classes(study.train).max(), distinct_classes(study.test).min()) == (few, many)


@pytest.mark.parametrize("name", ["manufacturing", "branching"])
def test_training_sees_a_single_run_and_not_the_truth(name):
    training, _ = get_domain(name).divide("within", 100, 0)
    seen = Scenario(name, size=100).study().train.outcomes("hierarchical").stack().dropna()
    assert seen.equals(training.runs.outcomes("hierarchical").stack()[seen.index])
    assert (seen != training.truth.outcomes("hierarchical").stack()[seen.index]).mean() > 0.5


@pytest.mark.parametrize("name", ["manufacturing", "sequential"])
def test_the_test_units_depend_on_the_seed_and_not_on_what_is_swept(name):
    base = Scenario(name, split="depth", size=50)
    truth = base.study().truth.units
    pd.testing.assert_frame_equal(replace(base, depth=4, bias=7, size=90).study().truth.units, truth)
    assert not replace(base, seed=1).study().truth.units.equals(truth)


def test_additive_components_effects_sum_to_their_units():
    truth = Scenario("parallel", size=20).study().truth
    np.testing.assert_allclose(truth.components.groupby("unit_id")["effect"].sum(), truth.units["effect"], atol=1e-9)


def test_a_recording_gives_the_units_it_has_and_repeats_none(table):
    study = Scenario(own_domain(table), size=5000).study()
    assert (len(study.train), len(study.test), study.train.ids.is_unique) == (90, 30, True)


def test_a_time_out_trains_as_a_bound_and_is_never_scored_as_a_measurement(table):
    cut = (table["unit_id"] < "u00040") & (table["treatment"] == 0)
    domain = own_domain(table.assign(outcome=table["outcome"].mask(cut), unit_outcome_at_least=np.where(cut, 9, None)))
    study = Scenario(domain).study()
    bounded = (study.assignment.index < "u00040") & (study.assignment["treatment"] == 0)
    assert (study.train.at_least == 9).sum() == bounded.sum() > 0
    scores = evaluate(Scenario(domain), "random-forest").scores
    assert scores.without_truth == (study.test.ids < "u00040").sum() > 0
    assert scores.scored == 30 - scores.without_truth


def test_observational_data_keeps_its_arms_has_no_scores_and_stays_off_the_disk(table, tmp_path, monkeypatch):
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path))
    odd = table["unit_id"].str[-1].astype(int) % 2
    scenario = Scenario(own_domain(table[table["treatment"] == odd], "unknown"), bias=10)
    assignment = scenario.study().assignment
    np.testing.assert_array_equal(assignment["treatment"], assignment.index.str[-1].astype(int) % 2)
    assert assignment["probability"].isna().all()
    assert scenario.study().truth.components["effect"].isna().all()
    assert run_trial(Trial(scenario, "random-forest")).scores.scored == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"domain": "farming"}, "no domain"),
        ({"bias": 11}, "from 0 to 10"),
        ({"bias": float("nan")}, "from 0 to 10"),
        ({"size": 10**9}, "size is"),
        ({"depth": 2.5}, "whole number"),
        ({"seed": -1}, "seed is -1"),
        ({"split": "random"}, "Choose from"),
        ({"domain": "manufacturing", "depth": 2}, "from depth 3"),
        ({"domain": "sequential", "classes": 1}, "from 2 classes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Scenario(**settings).study()


def test_runs_with_some_stations_treated_are_added_for_the_training_lines_alone():
    study = Scenario("manufacturing", bias=5, size=60).study()
    runs = study.with_parts
    assert runs.ids.equals(study.train.ids) and runs.measured.all()
    assert pd.Series(runs.tree_run).value_counts().to_dict() == {"": 60, "share": 60, "few": 60, "class": 60}
    own = runs.take_trees(np.flatnonzero(runs.tree_run == ""))
    pd.testing.assert_frame_equal(own.to_pandas(), study.train.to_pandas())
    other = Scenario("branching", size=20).study()
    assert other.with_parts is other.train
