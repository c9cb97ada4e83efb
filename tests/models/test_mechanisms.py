"""Links, noises, the context and borrowing, on systems whose truth is known in closed form."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compcate import CompositionalModel, InputError, WhatIf, counterfactual, load_model
from compcate.io.files import Upload
from compcate.models.compositional.noises.count import Count
from tests.models.systems import measured, noisy, r2, run, totals, trees, true_effects, units_of

SHALLOW, DEEP = trees(400, 0, [2, 3, 4]), trees(60, 1, [8])


def own(row):
    return 1 + row.x + row.arm * (row.kind - row.x / 2)


def reopened(model):
    return load_model(Upload("model", model.to_bytes()))


def test_each_class_gets_its_own_link_and_so_goes_on_to_deep_trees():
    pools = sum, lambda inputs: max(inputs, default=0), lambda inputs: min(inputs, default=0)
    system = noisy(lambda row, inputs: pools[row.kind](inputs) + own(row))
    model = CompositionalModel().fit(measured(SHALLOW, system))
    assert model.mechanisms()["link"].tolist() == ["sum", "largest", "smallest"]
    assert "c1 (" in model.describe() and "its largest input plus its own part" in model.describe()
    assert r2(model.effect(units_of(DEEP)), true_effects(DEEP, system)) > 0.99


def test_a_product_of_inputs_is_learned_as_one():
    system = noisy(lambda row, inputs: np.prod(inputs) * (0.8 + own(row) / 10), 0.01)
    model = reopened(CompositionalModel(quick=True).fit(measured(SHALLOW, system)))
    assert set(model.mechanisms()["link"]) == {"product"}
    assert r2(model.effect(units_of(DEEP)), true_effects(DEEP, system)) > 0.98


def test_inputs_count_by_their_roles():
    system = noisy(lambda row, inputs: np.dot(inputs, [0.9, -2][: len(inputs)]) + own(row))
    model = reopened(CompositionalModel(quick=True).fit(measured(SHALLOW, system, roles=True)))
    assert r2(model.effect(units_of(DEEP, roles=True)), true_effects(DEEP, system)) > 0.99


def test_a_declared_link_is_used_whatever_the_fit_would_choose():
    train = measured(SHALLOW, noisy(lambda row, inputs: sum(inputs) + own(row) + 1))
    model = CompositionalModel(links={"c0": "none", "c1": "sum-log"}, quick=True).fit(train)
    assert reopened(model).mechanisms()["link"].tolist() == ["none", "sum-log", "sum"]


@pytest.mark.parametrize(
    ("composition", "links", "cause"),
    [
        ("hierarchical", {"c9": "sum"}, 'class "c9", but the classes are'),
        ("hierarchical", {"c0": "cube"}, "Choose from: none, sum"),
        ("hierarchical", {"c0": "logit"}, "needs outcomes from 0 to 1"),
        ("additive", {"c0": "sum"}, "hierarchical composition"),
    ],
)
def test_a_link_that_cannot_be_is_refused(composition, links, cause):
    with pytest.raises(InputError, match=cause):
        CompositionalModel(composition, links=links, quick=True).fit(measured(SHALLOW, noisy(lambda row, _: own(row))))


def test_a_risk_stays_between_0_and_1_in_predictions_and_counterfactuals():
    def works(row, inputs, rng):
        chance = np.prod(inputs) * (0.65 + 0.05 * row.x + 0.24 * row.arm)
        return rng.random() < chance if rng else chance

    train, test = measured(trees(1500, 0, [2, 3]), works), trees(60, 1, [5])
    model = CompositionalModel().fit(train)
    assert set(model.mechanisms()["noise"]) == {"0 or 1"}
    assert np.abs(model.effect(units_of(test)) - true_effects(test, works)).mean() < 0.1  # the effects are near 0.5
    far_out = model.component_effects(units_of(test.assign(x=test["x"] * 20 - 20)))[["y0", "y1"]]
    replays = [counterfactual(WhatIf(model, train.take([unit]))).outcomes.loc[["y0", "y1"]] for unit in range(8)]
    for risks in (far_out, *replays):
        assert ((risks >= 0) & (risks <= 1)).all(axis=None)


@pytest.mark.parametrize("law", [stats.poisson(0.7), stats.nbinom(2, 0.3), stats.binom(3, 0.4), stats.binom(1, 0.2)])
def test_draws_of_a_count_are_the_quantiles_of_the_law_with_its_mean_and_variance(law):
    chance = (np.arange(500) + 0.5) / 500
    moments = (np.full((1, 1, 1), each, float) for each in law.stats())
    drawn = Count().draw(*moments, stats.norm.ppf(chance)[None, None])
    np.testing.assert_array_equal(drawn.flatten(), law.ppf(chance))


def test_counts_that_feed_counts_are_learned():
    def defects(row, inputs, rng):
        rate = 0.6 * sum(inputs) + own(row) / 4
        return rng.poisson(rate) if rng else rate

    model = CompositionalModel().fit(measured(trees(1500, 0, [2, 3, 4]), defects))
    assert set(model.mechanisms()["noise"]) == {"count"}
    result, truth = model.predict(units_of(DEEP)), true_effects(DEEP, defects)
    assert np.corrcoef(result["effect"], truth)[0, 1] > 0.85 and (result[["y0", "y1"]] >= 0).all(axis=None)
    assert ((result["lower"] < truth) & (truth < result["upper"])).mean() > 0.8


def test_time_outs_that_recur_count_in_the_mean():
    def call(row, inputs, rng):
        chance = 0.1 - 0.07 * row.arm
        return own(row) + 1000 * (rng.random() < chance if rng else chance)

    model = CompositionalModel("additive").fit(measured(trees(1500, 0, [2, 3, 4]), call))
    result, truth = model.predict(units_of(DEEP)), true_effects(DEEP, call, "additive")
    assert not model.set_aside_ and set(model.mechanisms()["noise"]) == {"skewed"}
    assert result["effect"].mean() == pytest.approx(truth.mean(), rel=0.2)
    assert ((result["lower"] < truth) & (truth < result["upper"])).mean() > 0.8


def crowded(frame):
    """A part slows down with the load of its whole unit, to which a part in arm 1 adds twice as much."""
    load = (frame["x"] * (1 + frame["arm"] % 2)).groupby(frame["unit_id"]).transform("sum")
    return ((3 + frame["kind"] - frame["arm"]) * (1 + (load / 8) ** 2)).to_numpy()


def fitted_to_crowds(**options):
    frame = trees(600, 0, [2, 3, 4], **options)
    noise = np.random.default_rng(0).normal(1, 0.03, len(frame))
    return CompositionalModel("additive", learner="spline").fit(units_of(frame, crowded(frame) * noise))


def test_runs_with_some_parts_treated_teach_what_a_part_does_to_the_others():
    model, test = reopened(fitted_to_crowds(arms=3, by_part=True)), trees(80, 1, [4], arms=3, by_part=True)
    assert model.assembly.parts_interact and model.assembly.part_effects_known
    truth = totals(test, crowded(test) - crowded(test.assign(arm=0)), "additive")
    assert r2(model.predict(units_of(test), as_given=True)["effect"], truth) > 0.97

    size = int((test["unit_id"] == 0).sum())
    variants = units_of(test).take_trees(np.zeros(3, int))
    chosen = np.array(list(itertools.product(range(3), repeat=size)))[::7]
    together = model.assembly.coalitions(variants, np.repeat(np.arange(3), size)).outcomes(chosen)
    one_by_one = [
        model.assembly.outcomes(variants.take_trees(np.zeros(1, int)), arm).mean.sum(axis=0) for arm in chosen
    ]
    np.testing.assert_allclose(together, one_by_one, rtol=1e-5)


def test_whole_runs_show_that_parts_interact_but_not_what_one_part_does():
    assembly = fitted_to_crowds().assembly
    assert assembly.parts_interact and not assembly.part_effects_known


def test_a_confounder_that_is_recorded_on_another_node_is_adjusted_for():
    rng = np.random.default_rng(0)
    load = rng.normal(size=400)
    frame = SHALLOW.assign(arm=(load + rng.normal(size=400) > 0).astype(int)[SHALLOW["unit_id"]])
    outcome = 10 + 2 * load[frame["unit_id"]] + frame["arm"] + rng.normal(0, 0.3, len(frame))
    train = units_of(frame.assign(load=np.where(frame["parent_id"] == "", load[frame["unit_id"]], np.nan)), outcome)
    seeing, blind = (CompositionalModel("additive", context=on, quick=True).fit(train) for on in (True, False))
    assert (seeing.effect(train) / train.tree_size).mean() == pytest.approx(1, abs=0.1)
    assert (blind.effect(train) / train.tree_size).mean() > 1.5
    assert seeing.assembly.part_effects_known


def test_luck_that_a_runs_parts_share_is_noise_and_earns_no_context():
    rng = np.random.default_rng(0)
    outcome = run(SHALLOW, lambda row, *_: own(row)) + rng.normal(0, 0.5, 400)[SHALLOW["unit_id"]]
    model = CompositionalModel("additive").fit(units_of(SHALLOW, outcome))
    result, parts = model.predict(units_of(DEEP)), units_of(DEEP).tree_size
    assert not model.mechanisms()["context"].any() and not model.assembly.parts_interact
    # The luck of 200 units in each arm moves every part's effect alike, with this standard error.
    expected = 2 * 1.645 * parts * 0.5 * np.sqrt(2 / 200)
    assert 0.7 < ((result["upper"] - result["lower"]) / expected).mean() < 2


def test_rare_classes_borrow_from_their_group_and_an_untouched_group_stays_at_no_effect():
    rng, frame = np.random.default_rng(0), trees(240, 0, [1])
    frame["kind"] = np.where(frame.index < 236, frame.index // 6, 40)
    frame = frame.drop(columns="x").assign(component_group=np.where(frame["kind"] % 2, "slowed", "same"))
    frame = frame[(frame["kind"] != 1) | (frame["arm"] == 0)]
    slowed = frame["component_group"] == "slowed"
    train = units_of(frame, 20 + 5 * slowed * frame["arm"] + rng.normal(0, 2, len(frame)))
    model = CompositionalModel("additive").fit(train)
    result = model.predict(train)
    own_means = frame.assign(y=train.outcome).groupby(["kind", "arm"])["y"].mean().unstack()
    unshared = (own_means[1] - own_means[0] - 5 * (own_means.index % 2)).dropna()
    assert np.mean((result["effect"].to_numpy() - 5 * slowed) ** 2) < np.mean(unshared**2) / 2
    lacking = result[(frame["kind"] == 1).to_numpy()]
    assert lacking["note"].str.startswith("Borrowed").all() and (lacking["upper"] - lacking["lower"] > 10).all()
    new = replace(train.take([0]), classes=("new",), component=np.zeros(1, int), groups=("slowed",))
    assert model.effect(new).item() == pytest.approx(5, abs=1.5)


def test_intervals_cover_among_200_covariates():
    rng, size = np.random.default_rng(0), 1000
    x, weights = rng.normal(size=(size, 200)), rng.choice([-1, 1], (2, 200)) / np.arange(1, 201)
    frame, truth = trees(size, 0, [1]), 1 + x @ weights[0] / 2
    outcome = x @ weights[1] + frame["arm"] * truth + rng.normal(size=size)
    train = units_of(frame.join(pd.DataFrame(x).add_prefix("z")), outcome)
    result = CompositionalModel("additive").fit(train).predict(train)
    assert 0.8 < ((result["lower"] < truth) & (truth < result["upper"])).mean() < 0.995
    assert r2(result["effect"], truth) > 0.5


@pytest.mark.parametrize("learner", ["auto", "linear", "spline", "neural", "boosting"])
def test_sizes_far_beyond_training_and_a_wild_tail_give_no_absurd_prediction(learner):
    rng, frame = np.random.default_rng(0), trees(150, 0, [2, 3])
    sizes = {f"rows{at}": rng.lognormal(5, 2, len(frame)) for at in range(10)}
    outcome = sizes["rows0"] * np.exp(rng.standard_t(3, len(frame)).clip(-8, 8) - frame["arm"])
    model = CompositionalModel("additive", learner=learner, quick=True).fit(units_of(frame.assign(**sizes), outcome))
    huge = units_of(frame.assign(**{name: size ** rng.uniform(0, 4, len(frame)) for name, size in sizes.items()}))
    predicted = model.component_effects(huge)[["y0", "y1"]]
    assert ((predicted >= 0) & (predicted < 10 * outcome.max())).all(axis=None)


@pytest.mark.parametrize("seed", range(3))
def test_wild_outcomes_that_follow_nothing_do_not_run_away_up_the_tree(seed):
    frame = trees(120, seed, [2, 3, 5])
    train = units_of(frame, np.random.default_rng(seed).lognormal(0, 4, len(frame)))
    model = CompositionalModel(quick=True).fit(train)
    assert "product" not in set(model.mechanisms()["link"])
    assert model.predict(train)["y1"].max() < 10 * train.outcome.max()
