import numpy as np
import pytest

from compcate.domains.bias import arm_probabilities
from compcate.experiments import Scenario


def treatment_probability(score, strength):
    return arm_probabilities(score, strength, 2)[:, 1]


def test_probabilities_rise_with_rank_from_a_fair_coin_to_the_limits():
    score = np.exp(np.arange(1000) / 10)
    assert (treatment_probability(score, 0) == 0.5).all()
    strongest = treatment_probability(score, 10)
    assert (strongest[0], strongest[-1]) == (0.01, 0.99)
    assert (np.diff(strongest) >= 0).all()
    assert strongest[750] == pytest.approx(1 / (1 + np.exp(-2.5)), abs=1e-3)


def test_equal_scores_get_equal_probabilities():
    assert (treatment_probability(np.ones(7), 10) == 0.5).all()


@pytest.mark.parametrize("source", ["structure", "covariates"])
def test_treatment_follows_the_bias_source_only_under_bias(source):
    def correlation(bias):
        by_unit = Scenario("branching", bias, source).study().train.to_pandas().groupby("unit_id")
        followed = by_unit.size() if source == "structure" else by_unit["x"].sum()
        return followed.corr(by_unit["treatment"].first().astype(float))

    assert abs(correlation(0)) < 0.07
    assert correlation(10) > 0.6


def test_with_several_arms_each_keeps_some_chance_and_high_scores_favour_the_later_ones():
    score = np.arange(1000.0)
    np.testing.assert_allclose(arm_probabilities(score, 0, 4), 0.25)
    chance = arm_probabilities(score, 10, 4)
    np.testing.assert_allclose(chance.sum(axis=1), 1)
    assert (chance.min(), chance[0].argmax(), chance[-1].argmax()) == (0.01, 0, 3)
    weights = np.exp(2.505 * np.arange(4) / 3)
    np.testing.assert_allclose(chance[750], weights / weights.sum())
