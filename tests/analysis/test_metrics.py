import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, r2_score

from compcate.analysis.metrics import score_effects


def estimates(effect, width=1.0):
    effect = pd.Series(effect, dtype=float)
    return pd.DataFrame({"effect": effect, "lower": effect - width, "upper": effect + width})


def test_scores_agree_with_scikit_learn_in_any_row_order():
    truth, effect = np.random.default_rng(0).normal(size=(2, 50))
    scores = score_effects(estimates(effect).iloc[::-1], pd.Series(truth))
    assert scores.r2 == pytest.approx(r2_score(truth, effect))
    assert scores.pehe == pytest.approx(mean_squared_error(truth, effect))
    assert scores.ate_error == pytest.approx(abs(truth.mean() - effect.mean()))
    assert scores.coverage == np.mean(np.abs(truth - effect) <= 1)


def test_declining_a_hard_unit_earns_nothing():
    scores = score_effects(estimates([1, 3, np.nan]), pd.Series([1.0, 3.0, 11.0]))
    assert (scores.pehe, scores.missing, scores.coverage) == (27, 1, pytest.approx(2 / 3))


def test_units_without_truth_are_left_out_and_counted():
    scores = score_effects(estimates([1, 3, 100]), pd.Series([1.0, 3.0, np.nan]))
    assert (scores.pehe, scores.scored, scores.without_truth) == (0, 2, 1)


def test_undefined_figures_are_nan():
    assert math.isnan(score_effects(estimates([1, 2]), pd.Series([np.nan, np.nan])).pehe)
    assert math.isnan(score_effects(estimates([1, 2]), pd.Series([1.0, 1.0])).r2)
    assert math.isnan(score_effects(estimates([1, 2], np.nan), pd.Series([1.0, 2.0])).coverage)
