"""Any arm against any other, runs as given and the best arm, on estimators whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from compcate.errors import InputError
from compcate.models.contrast import Contrast
from compcate.models.estimator import Estimator
from compcate.models.notes import BORROWED, NO_NOTE, OUT_OF_RANGE, Kind, Notes
from compcate.units import Units


class ArmMeans(Estimator):
    """Each arm's mean outcome times `size`, with independent errors of standard deviation 1."""

    composition = "additive"

    def _fit(self, units, progress):
        self.means_ = units.outcomes("additive").mean().to_numpy()

    def _contrasts(self, question):
        y = {arm: self.means_[arm] * question.under(arm).covariates["size"].to_numpy() for arm in question.arms}
        margin = norm.ppf(0.95) * np.sqrt(2)
        return [Contrast.of(y[a], y[b], margin, Notes.none(len(y[a]))) for a, b in question.pairs]


class OfTwoArms(Estimator):
    composition = "additive"

    def _fit(self, units, progress):
        self.fitted_ = True

    def _predict(self, units, interval):
        return pd.DataFrame({"y0": 1, "y1": 3, "effect": 2, "lower": 1, "upper": 4, "note": "{mine}"}, units.ids)


def flat(control="base", **columns):
    frame = pd.DataFrame({"node_id": "n", "parent_id": "", "component": "c", "size": 1.0} | columns)
    return Units.from_pandas(frame, control=control)


TRAIN = flat(unit_id=list("abc"), treatment=["base", "fast", "lean"], outcome=[10, 8, 9])
MODEL = ArmMeans().fit(TRAIN)
NEW = flat(unit_id=["small", "large"], size=[0.1, 1.0])


def test_each_unit_has_a_row_for_each_other_arm_unless_one_is_named():
    table = MODEL.predict(NEW)
    assert table.index.tolist() == ["small", "small", "large", "large"]
    assert table["arm"].tolist() == ["fast", "lean"] * 2
    assert table["effect"].tolist() == pytest.approx([-0.2, -0.1, -2, -1])
    assert MODEL.effect(NEW)["large", "lean"] == -1
    one = MODEL.predict(NEW, treated="base", control="Fast")
    assert "arm" not in one
    assert one.loc["large", ["y0", "y1"]].tolist() == [8, 10]
    for options, cause in (({"treated": "slow"}, 'no arm "slow"'), ({"treated": "base"}, "both the treated arm")):
        with pytest.raises(InputError, match=cause):
            MODEL.predict(NEW, **options)


def test_runs_as_given_are_compared_with_the_tree_of_the_control():
    runs = flat("lean", unit_id=list("aab"), run_id=list("121"), treatment=["lean", "base", "fast"], size=[2, 1, 3])
    table = MODEL.predict(runs, as_given=True)
    assert table[["run_id", "arm", "y0", "y1"]].to_numpy().tolist() == [
        ["1", "lean", 10, 18],
        ["2", "base", 10, 10],
        ["1", "fast", 30, 24],
    ]
    with pytest.raises(InputError, match="has no treatment"):
        MODEL.predict(NEW, as_given=True)


def test_a_model_of_whole_units_refuses_a_run_that_treats_some_parts():
    run = flat(unit_id="a", run_id="1", node_id=["n", "m"], parent_id=["", "n"], treatment=["base", "fast"])
    with pytest.raises(InputError, match="treats some parts only"):
        MODEL.predict(run, as_given=True)


def test_the_best_arm_must_be_likely_to_pay_its_cost():
    best = MODEL.best_arm(NEW, "less")
    assert best["arm"].tolist() == ["base", "fast"]
    assert best.loc["large", ["gain", "y_base", "y_fast", "y_lean"]].tolist() == [2, 10, 8, 9]
    draws = np.random.default_rng(0).normal([10, 8, 9], 1, (100_000, 3))
    assert best.loc["large", "chance"] == pytest.approx((draws.argmin(axis=1) == 1).mean(), abs=0.015)
    assert MODEL.best_arm(NEW, "less", {"fast": 1.5})["arm"].tolist() == ["base", "lean"]
    assert MODEL.best_arm(NEW, "more")["arm"].tolist() == ["base", "base"]


def test_an_estimator_of_two_arms_needs_only_fit_and_predict():
    model = OfTwoArms().fit(flat(None, unit_id=list("ab"), treatment=[0, 1], outcome=1))
    assert model.predict(NEW).iloc[0].tolist() == [1, 3, 2, 1, 4, "{mine}"]
    assert model.predict(NEW, control=1).iloc[0].tolist() == [3, 1, -2, -4, -1, "{mine}"]
    with pytest.raises(InputError, match="compares two arms, and these units have 3"):
        OfTwoArms().fit(TRAIN)


def test_a_group_gets_its_gravest_note_in_words_that_name_the_arm():
    classes = (["Sort", "Scan"], np.array([0, 1, 1, 0]))
    notes = Notes.where(np.array([1, 1, 0, 0], bool), OUT_OF_RANGE, component=classes, covariate="rows", arm="old")
    notes |= Notes.where(np.array([0, 1, 0, 0], bool), BORROWED, component=classes, arm="new")
    assert notes.kind.tolist() == [Kind.EXTRAPOLATED, Kind.BORROWED, Kind.NONE, Kind.NONE]
    trees = notes.gravest(np.array([0, 0, 1, 1]), 2)
    assert (trees[0].component, trees[1]) == ("Scan", NO_NOTE)
    assert trees.text.tolist() == ['Borrowed from other classes: class "Scan" was never seen under treatment new.', ""]
