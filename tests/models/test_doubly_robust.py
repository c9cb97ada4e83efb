import numpy as np
import pytest
from scipy.special import expit, softmax

from compcate.models.propensity import ArmChances, DoublyRobust


def confounded(rows=3000):
    """Three arms, chosen by a slope in one column and a step in another."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4))
    chance = softmax(np.column_stack([0 * x[:, 0], 0.8 * x[:, 0], 1.5 * (np.abs(x[:, 1]) > 1) - 0.5]), axis=1)
    return rng, x, chance, (rng.random((rows, 1)) > chance.cumsum(axis=1)).sum(axis=1)


def test_the_chances_of_three_arms_are_those_that_assigned_them():
    _, x, chance, arm = confounded()
    model, held_out = ArmChances.cross_fit(x, arm[:, None] == np.arange(3))
    assert np.abs(held_out - chance).mean() < 0.04 and np.abs(model.of(x) - chance).mean() < 0.04
    np.testing.assert_allclose(held_out.sum(axis=1), 1)


def test_a_fair_coin_among_many_columns_with_wild_values_keeps_its_even_chance():
    rng = np.random.default_rng(0)
    x, arm = rng.lognormal(0, 4, (400, 100)), rng.integers(2, size=400)
    model, _ = ArmChances.cross_fit(x, arm[:, None] == np.arange(2))
    assert np.abs(model.of(x * 1e6) - 0.5).max() < 0.25


def test_rows_seen_under_every_arm_were_sure_to_be():
    assert (ArmChances.cross_fit(confounded(50)[1], np.ones((50, 3), bool))[1] == 1).all()


@pytest.mark.parametrize("binary", [False, True])
def test_each_arms_mean_is_recovered_under_confounding_and_blanks(binary):
    rng, x, _, arm = confounded()
    truth = (x[:, 0] + x[:, 1] ** 2 - 1)[:, None] + [0, 0.5, -1]
    truth = expit(truth) if binary else truth
    own = truth[np.arange(len(arm)), arm]
    x[rng.random(len(x)) < 0.2, 2] = np.nan
    outcome = (rng.random(len(x)) < own).astype(float) if binary else own + rng.normal(0, 0.5, len(x))
    robust = DoublyRobust.cross_fit(x, arm, outcome, 3)
    assert robust.scores.mean(axis=0) == pytest.approx(truth.mean(axis=0), abs=0.05)
    assert np.abs(np.nanmean(robust.outcome, axis=0) - truth.mean(axis=0)).max() > 0.07
    assert outcome.min() <= robust.expected.min() and robust.expected.max() <= outcome.max() + 1e-12


def test_without_covariates_the_scores_give_the_arms_means():
    arm, outcome = np.arange(40) % 2, np.arange(40.0) % 4
    robust = DoublyRobust.cross_fit(np.empty((40, 0)), arm, outcome, 2)
    assert robust.scores.mean(axis=0) == pytest.approx([1, 2], abs=0.05)
