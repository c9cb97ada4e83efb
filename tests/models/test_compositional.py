"""Compositional models against a plain oracle, closed forms and simulators with known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from compcate import CompositionalModel, InputError, Units, load_model
from compcate.analysis.metrics import score_effects
from compcate.experiments import Scenario, evaluate
from compcate.io.files import Upload
from tests.models.oracle import expected_outcomes
from tests.models.systems import r2

COLUMNS = ["unit_id", "node_id", "parent_id", "component", "treatment", "x", "outcome"]


def stars(size, seed, leaves, top, leaf=lambda x, arm, rng: x * (1 + arm) + rng.normal(0, 0.05)):
    """Both arms of units in which a number of leaves, drawn from `leaves`, feed one top."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(size):
        xs = rng.uniform(1, 2, rng.choice(leaves))
        for arm in (0, 1):
            made = [leaf(x, arm, rng) for x in xs]
            rows += [(unit, f"l{i}", "top", "leaf", arm, x, y) for i, (x, y) in enumerate(zip(xs, made, strict=True))]
            rows.append((unit, "top", "", "top", arm, np.nan, top(made) + rng.normal(0, 0.05)))
    return pd.DataFrame(rows, columns=COLUMNS)


def one_arm_each(frame):
    units = Units.from_pandas(frame)
    return units.observe(np.arange(len(units)) % 2)


def measured_effects(units, composition="hierarchical"):
    outcomes = units.outcomes(composition)
    return outcomes["y1"] - outcomes["y0"]


@pytest.mark.parametrize("domain", ["branching", "parallel"])
@pytest.mark.parametrize("learner", ["auto", "neural"])
def test_batched_inference_equals_the_per_node_oracle(domain, learner):
    scenario = Scenario(domain, size=100, depth=4, split="depth")
    study, composition = scenario.study(), scenario.system.composition
    links = {"Line": "sum", "Bowl": "largest", "Wave": "smallest"} if domain == "branching" else {}
    links = dict.fromkeys(study.train.classes, "none") | links
    model = CompositionalModel(composition, learner=learner, links=links).fit(study.train)
    units = study.test.take(slice(2))
    arm = np.random.default_rng(0).integers(2, size=len(units.tree))
    expected = expected_outcomes(model, units, arm)
    np.testing.assert_allclose(model.assembly.outcomes(units, arm).mean, expected, atol=2e-4, rtol=2e-4)


@pytest.fixture(scope="module")
def deep():
    scenario = Scenario("branching", size=1000, depth=4, split="depth")
    return evaluate(scenario, "compositional"), scenario.study()


def test_trees_of_depth_four_teach_effects_at_depth_ten_with_honest_intervals(deep):
    scores = deep[0].scores
    assert scores.r2 > 0.93
    assert 0.8 < scores.coverage < 0.995


def test_components_effects_follow_their_truth_and_the_roots_is_the_units(deep):
    result, study = deep
    units = study.test.take(slice(100))
    parts = result.estimator.component_effects(units)
    joined = parts.merge(study.truth.components, on=["unit_id", "node_id"], suffixes=("", "_true"))
    assert score_effects(joined, joined["effect_true"]).r2 > 0.93
    np.testing.assert_allclose(parts["effect"].to_numpy()[units.root], result.predictions["effect"][:100], atol=1e-4)


def test_a_runs_interval_covers_a_measured_run(deep):
    result, study = deep
    interval = result.estimator.effect_interval(study.test, "run")
    covered = measured_effects(study.truth.sample.runs).between(interval["lower"], interval["upper"])
    assert 0.84 < covered.mean() < 0.97


def test_a_chain_500_deep_gets_finite_numbers(deep):
    chain = pd.DataFrame({"unit_id": "u", "node_id": range(500), "component": "Line", "x": 1.0})
    chain["parent_id"] = ["", *map(str, range(499))]
    # Each level adds 1.5 or 2 to 0.9 of its input, which settles at 15 or 20.
    result = deep[0].estimator.predict(Units.from_pandas(chain)).iloc[0]
    assert result[["y0", "y1"]].tolist() == pytest.approx([15, 20], rel=0.35)


@pytest.mark.parametrize("top", [sum, min, max])
def test_more_inputs_than_any_seen_are_pooled_in_the_right_way(top):
    model = CompositionalModel(quick=True).fit(one_arm_each(stars(400, 0, [1, 2, 3], top)))
    test = Units.from_pandas(stars(100, 1, [5, 6], top))
    assert np.abs(model.effect(test) / measured_effects(test) - 1).mean() < 0.08


def test_noise_is_carried_through_a_curved_component():
    """Treatment changes only the spread of the leaf, from 0.3 to 1, so E[leaf²] rises by 1 - 0.09."""
    frame = stars(3000, 0, [1], lambda made: made[0] ** 2, lambda x, arm, rng: rng.normal(0, 1 if arm else 0.3))
    model = CompositionalModel(learner="spline").fit(one_arm_each(frame))
    assert model.effect(Units.from_pandas(frame[:200])).mean() == pytest.approx(0.91, abs=0.1)


def test_an_additive_units_effect_is_the_sum_of_its_components_also_where_the_trees_differ():
    study = Scenario("queries", size=200).study()
    model, units = CompositionalModel("additive", quick=True).fit(study.train), study.test.take(slice(30))
    parts = model.component_effects(units)
    assert set(parts["arms"]) == {"both", "control", "treated"}
    np.testing.assert_allclose(parts.groupby("unit_id")["effect"].sum()[units.ids], model.effect(units), atol=1e-8)
    assert (parts[["y0", "y1"]] >= 0).all(axis=None)


@pytest.mark.parametrize("composition", ["hierarchical", "additive"])
@pytest.mark.parametrize(("covariates", "outcomes"), [(True, True), (True, False), (False, True), (False, False)])
def test_every_kind_of_data_access_learns_the_effects(composition, covariates, outcomes):
    top = sum if composition == "hierarchical" else lambda made: 1.0
    train, test = one_arm_each(stars(300, 0, [1, 2, 3], top)), Units.from_pandas(stars(100, 1, [1, 2, 3], top))
    model = CompositionalModel(composition, component_covariates=covariates, component_outcomes=outcomes, quick=True)
    assert r2(model.fit(train).effect(test), measured_effects(test, composition)) > 0.9


def test_hiding_components_outcomes_is_the_same_as_never_having_them():
    train = one_arm_each(stars(60, 0, [1, 2], sum))
    hidden = CompositionalModel("additive", component_outcomes=False, quick=True).fit(train)
    absent = CompositionalModel("additive", quick=True).fit(train.with_totals_only("additive"))
    assert_frame_equal(hidden.predict(train), absent.predict(train))
    with pytest.raises(InputError, match="needs components' outcomes"):
        CompositionalModel("additive", learner="forest").fit(train.with_totals_only("additive"))


def test_a_scikit_learn_regressor_serves_as_the_learner_and_survives_saving():
    train, test = one_arm_each(stars(200, 0, [1, 2, 3], sum)), Units.from_pandas(stars(50, 1, [1, 2, 3], sum))
    model = CompositionalModel(learner=make_pipeline(StandardScaler(), Ridge())).fit(train)
    assert r2(model.effect(test), measured_effects(test)) > 0.8
    assert_frame_equal(load_model(Upload("model", model.to_bytes())).predict(test), model.predict(test))


@pytest.mark.parametrize("learner", ["tree", 3, StandardScaler()])
def test_anything_else_is_refused_as_a_learner(learner):
    with pytest.raises(InputError, match="scikit-learn regressor or one of"):
        CompositionalModel(learner=learner).fit(one_arm_each(stars(10, 0, [1], sum)))


@pytest.mark.parametrize("learner", ["auto", "spline", "boosting"])
def test_a_class_seen_in_one_arm_only_borrows_its_effect_and_says_so(learner):
    frame = stars(100, 0, [2], sum)
    frame.loc[(frame["unit_id"] % 10 == 0) & (frame["node_id"] == "l1"), "component"] = "rare"  # all are controls
    units = Units.from_pandas(frame)
    result = CompositionalModel(learner=learner, quick=True).fit(one_arm_each(frame)).predict(units)
    has_rare = np.arange(100) % 10 == 0
    assert result["note"][has_rare].str.match('Borrowed.*"rare" was never seen under treatment 1').all()
    assert (result["effect"] / measured_effects(units))[has_rare].mean() == pytest.approx(1, abs=0.2)


def test_time_outs_pull_the_estimate_up_rather_than_drop_out():
    units = one_arm_each(stars(300, 0, [1], sum, lambda x, arm, rng: 1 + arm * 4 * rng.random()))
    cut = units.tree_outcomes("additive") > 7
    outcome = np.where(cut[units.tree], np.nan, units.outcome)
    kept, dropped = replace(units, outcome=outcome, at_least=np.where(cut, 7, np.nan)), replace(units, outcome=outcome)
    with_bounds, without = (CompositionalModel("additive", quick=True).fit(u).effect(u).mean() for u in (kept, dropped))
    assert without + 0.5 < with_bounds < 4.3  # the truth is 4


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_outcomes_unit_only_scales_the_effects(scale):
    frame = stars(100, 0, [1, 2], sum)
    plain, scaled = (
        CompositionalModel(quick=True).fit(one_arm_each(table)).effect(Units.from_pandas(frame))
        for table in (frame, frame.assign(outcome=frame["outcome"] * scale))
    )
    np.testing.assert_allclose(scaled / scale, plain, rtol=0.02)


@pytest.mark.parametrize("composition", ["hierarchical", "additive"])
def test_two_units_with_constant_outcomes_are_fitted_and_marked_as_uncertain(composition):
    units = one_arm_each(stars(2, 0, [1], sum).assign(outcome=0.0))
    result = CompositionalModel(composition).fit(units).predict(units)
    assert result["effect"].tolist() == pytest.approx([0, 0], abs=1e-6)
    assert result["note"].str.startswith("Uncertain").all()


def lines(size, seed, length):
    """Both arms of chains. A station passes on 90% (95% if treated) of the lesser of its stock and its input."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(size):
        stocks = rng.uniform(100, 1000) * rng.uniform(1, 1.5, length)
        for arm in (0, 1):
            made = np.inf
            for at, stock in enumerate(stocks):
                made = min(made, stock) * (0.9 + 0.05 * arm + rng.uniform(-0.01, 0.01))
                rows.append((unit, f"s{at}", f"s{at + 1}" * (at + 1 < length), "station", arm, stock, made))
    return pd.DataFrame(rows, columns=COLUMNS)


def test_outcomes_under_a_stock_and_an_input_are_learned_for_longer_lines_and_stay_under_them():
    model = CompositionalModel(learner="neural", quick=True).fit(one_arm_each(lines(400, 0, 3)))
    model = load_model(Upload("model", model.to_bytes()))
    test = Units.from_pandas(lines(100, 1, 7))
    assert r2(model.effect(test), measured_effects(test)) > 0.9
    starved = lines(1, 2, 3).assign(x=lambda frame: np.where(frame["node_id"] == "s1", 5, frame["x"]))
    assert model.predict(Units.from_pandas(starved))["y1"].item() <= 5


@pytest.mark.parametrize("composition", ["additive", "hierarchical"])
@pytest.mark.parametrize("control", [0, 0.01])
def test_an_arm_without_any_noise_does_not_hide_the_other(composition, control):
    top = sum if composition == "hierarchical" else lambda made: 3000
    frame = stars(300, 0, [3], top, lambda x, arm, rng: rng.normal(1000, 100) if arm else control)
    frame.loc[frame["treatment"] == 0, "outcome"] = control
    units = one_arm_each(frame)
    effect = CompositionalModel(composition, quick=True).fit(units).effect(units).mean()
    assert effect == pytest.approx(6000 if composition == "additive" else 3000, rel=0.05)
