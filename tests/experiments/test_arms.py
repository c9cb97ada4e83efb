"""A domain of three arms, in which the best arm of each unit is known by arithmetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate import InputError, Units
from compcate.domains.own import Meaning, own_domain
from compcate.experiments import Scenario, evaluate
from compcate.experiments.arm_choice import MODEL, choose_arms, judge_choices, where_the_gain_is
from compcate.experiments.sweeps import Sweep, points_table, run_sweep
from compcate.units import MIXED

SIZES = np.linspace(1, 9, 240)
SCAN = {"plain": SIZES, "index": SIZES**2 / 4, "memory": SIZES}
SORT = {"plain": 5 + 0 * SIZES, "index": 5 + 0 * SIZES, "memory": 8 - SIZES / 2}


@pytest.fixture(scope="module")
def table():
    ids, nodes = [f"q{at:03}" for at in range(len(SIZES))], (("sort", "", SORT), ("scan", "sort", SCAN))
    return pd.concat(
        pd.DataFrame({"unit_id": ids, "size": SIZES, "outcome": times[arm]}).assign(
            node_id=node, parent_id=parent, component=node, treatment=arm
        )
        for arm in SCAN
        for node, parent, times in nodes
    )


def domain_of(table):
    return own_domain(Units.from_pandas(table, control="plain"), Meaning("additive"), "a test")


@pytest.fixture(scope="module")
def scenario(table):
    return Scenario(domain_of(table))


@pytest.fixture(scope="module")
def result(scenario):
    return evaluate(scenario, "spline")


def test_any_pair_of_arms_is_scored_from_one_fit(scenario, result):
    pair = replace(scenario, control="memory", treated="index")
    found = result.on(pair)
    size = SIZES[found.predictions.index.str[1:].astype(int)]
    np.testing.assert_allclose(found.predictions["truth"], size**2 / 4 + 5 - (size + 8 - size / 2))
    assert found.scores.r2 > 0.99 and result.scores.gap_closed > 0.95
    assert replace(scenario, control="plain", treated="index") == scenario
    with pytest.raises(InputError, match='no arm "cache"'):
        replace(scenario, treated="cache")


def test_choices_are_judged_between_the_best_single_arm_and_perfect_ones(scenario, result):
    study = scenario.study()
    choices = choose_arms(scenario.system, result.estimator, study.test, study.truth)
    size = SIZES[choices.index.str[1:].astype(int)]
    assert choices["true_best"].tolist() == np.select([size < 4, size > 6], ["index", "memory"], "plain").tolist()
    judged = judge_choices(scenario.system, choices, study.truth)
    assert judged.loc["Always plain", "outcome"] == pytest.approx(size.mean() + 5)
    assert judged["gap_closed"].filter(like="Always").max() == pytest.approx(0, abs=1e-9)
    assert judged.loc[MODEL, "gap_closed"] == pytest.approx(result.scores.gap_closed)
    costly = choose_arms(scenario.system, result.estimator, study.test, study.truth, {"index": 9, "memory": 9})
    assert set(costly["arm"]) == set(costly["true_best"]) == {"plain"}


def test_the_gain_is_traced_to_its_class(scenario, result):
    study = scenario.study()
    unit = study.test.take([len(study.test) - 5])
    found = where_the_gain_is(scenario.system, result.estimator, unit, "memory", study.truth).set_index("component")
    expected = [unit.covariates["size"].iloc[0] / 2 - 3, 0]
    assert found.index.tolist() == ["sort", "scan"]
    np.testing.assert_allclose(found[["gain", "true_gain"]].T, [expected, expected], atol=0.05)


def test_a_sweep_names_its_pair_and_judges_the_choice_only_with_several_arms(scenario):
    def columns(scenario):
        return set(points_table(run_sweep(Sweep("bias", scenario, ["random-forest"], [4], seeds=1))))

    assert {"control", "treated", "gap_closed"} <= columns(scenario)
    assert not {"control", "treated", "gap_closed"} & set(points_table([]))


def test_bias_gives_each_unit_one_of_the_arms_that_it_was_measured_under(table):
    lacking = (table["treatment"] == "memory") & (table["size"] > 7)
    study = Scenario(domain_of(table[~lacking]), bias=8, bias_source="covariates").study()
    size, arm = study.assignment["score"] / 2, study.assignment["treatment"]
    assert study.train.measured.sum() == len(study.train)
    assert (arm[size > 7] != 2).all() and size[arm == 0].mean() < size[arm == 2].mean() - 1
    np.testing.assert_allclose(study.assignment.filter(like="probability_").sum(axis=1), 1)


def test_a_users_runs_with_some_parts_treated_reach_with_parts_and_not_the_contest(table):
    mixed = table[(table["treatment"] == "index") == (table["node_id"] == "scan")].query("treatment != 'plain'")
    study = Scenario(domain_of(pd.concat([table, mixed.assign(run_id="mixed")]))).study()
    assert MIXED not in study.train.tree_arm
    assert study.with_parts.ids.equals(study.train.ids)
    assert np.bincount(study.with_parts.tree_unit, study.with_parts.measured).tolist() == [2] * len(study.train)
