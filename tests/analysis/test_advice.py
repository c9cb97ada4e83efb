"""What-ifs and advice with three arms, on jobs whose every gain is known."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest

from compcate import CompositionalModel, InputError, Units, WhatIf, attribute, best_parts, counterfactual
from compcate.analysis.whatif import PartsUnknownError
from compcate.analysis.whatif.budget import search
from compcate.experiments.lessons import sharing
from compcate.models.compositional import Assembly
from compcate.units import MIXED

ARMS = ("plain", "cache", "rewrite")
SIZES = [1.0, 2.0, 3.0, 4.0, 4.5]


def seconds(arm, size):
    """A cache saves a third of a step. A rewrite costs 2 s and saves four fifths, which pays for large steps only."""
    return np.select([arm == "cache", arm == "rewrite"], [size * 2 / 3, 2 + size / 5], size) + 5


def job(sizes, name="job", **columns):
    """A chain of steps, of which s0 is the last."""
    nodes = [f"s{at}" for at in range(len(sizes))]
    table = {"unit_id": name, "node_id": nodes, "parent_id": ["", *nodes[:-1]], "component": "Step", "size": sizes}
    return pd.DataFrame(table | columns)


@cache
def model(composition="additive"):
    rng, jobs = np.random.default_rng(0), []
    for number in range(150):
        sizes, arm = rng.uniform(0.5, 8, rng.integers(2, 7)), np.array(ARMS[number % 3])
        own = seconds(arm, sizes) + rng.normal(0, 0.02, len(sizes))
        outcome = own if composition == "additive" else own[::-1].cumsum()[::-1]
        jobs.append(job(sizes, f"j{number}", treatment=str(arm), outcome=outcome))
    return CompositionalModel(composition, learner="linear").fit(Units.from_pandas(pd.concat(jobs), control="plain"))


def what_if(sizes=SIZES, composition="additive", **settings):
    return WhatIf(model(composition), Units.from_pandas(job(sizes)), **settings)


def effect(asked):
    return asked.answer().unit.loc["effect", "after"]


def true_effect(sizes, arms, control="plain"):
    return (seconds(np.array(arms), np.array(sizes)) - seconds(np.array(control), np.array(sizes))).sum()


@pytest.mark.parametrize(("control", "treated"), list(itertools.permutations(ARMS, 2)))
def test_any_arm_is_held_against_any_other(control, treated):
    found = effect(what_if(control=control, treated=treated))
    assert found == pytest.approx(true_effect(SIZES, [treated] * 5, control), abs=0.05)


@pytest.mark.parametrize("composition", ["additive", "hierarchical"])
def test_each_part_can_have_an_arm_of_its_own(composition):
    asked = what_if(composition=composition).treat("s1").give("rewrite", "s0", "s4")
    arms = ["rewrite", "cache", "plain", "plain", "rewrite"]
    assert list(asked.assignment.values()) == asked.answer().components["arm"].tolist() == arms
    assert effect(asked) == pytest.approx(true_effect(SIZES, arms), abs=0.05)
    own = [true_effect([size], [arm]) for size, arm in zip(SIZES, arms, strict=True)]
    np.testing.assert_allclose(attribute(asked).nodes["contribution"], own, atol=0.05)
    assert what_if().give_class("rewrite", "Step").untreat("s0").treated == ["s1", "s2", "s3", "s4"]


@pytest.mark.parametrize("composition", ["additive", "hierarchical"])
@pytest.mark.parametrize(("budget", "costs"), [(2, {}), (4, {"rewrite": 3}), (2.2, {"cache": 0.4, "rewrite": 0.7})])
def test_the_advice_is_the_best_of_all_that_the_budget_pays_for(composition, budget, costs):
    sizes, price = [0.9, 2.4, 3.9, 6.0, 7.8], {"plain": 0, "cache": 1, "rewrite": 1} | costs
    affordable = [arms for arms in itertools.product(ARMS, repeat=5) if sum(map(price.get, arms)) <= budget + 1e-9]
    best = min(affordable, key=lambda arms: true_effect(sizes, arms))
    choice = best_parts(what_if(sizes, composition), budget, "less", costs=costs)
    assert choice.exact
    assert choice.arms == {f"s{at}": arm for at, arm in enumerate(best) if arm != "plain"}
    assert choice.effect == pytest.approx(true_effect(sizes, best), abs=0.1)
    assert effect(what_if(sizes, composition).edit(str(choice.edit))) == pytest.approx(choice.predicted, abs=1e-4)


def test_advice_can_be_kept_to_some_arms():
    assert best_parts(what_if(), 5, "less", among=["rewrite"]).arms == dict.fromkeys(["s4", "s3", "s2"], "rewrite")


def test_trying_groups_first_still_finds_the_best_few_of_many_parts(monkeypatch):
    sizes = np.random.default_rng(1).permutation(np.append(np.linspace(0.6, 4, 117), [6, 7, 8]))
    monkeypatch.setattr(search, "_WORK", 0)
    choice = best_parts(what_if(sizes, "hierarchical"), 3, "less")
    assert not choice.exact
    assert choice.arms == {f"s{at}": "rewrite" for at in np.argsort(-sizes)[:3]}


def test_where_nothing_pays_little_is_advised_and_next_to_nothing_is_promised():
    """Twelve classes on which treatment does nothing. The best three predictions would promise a sure gain."""
    promised, flattered, advised = [], [], []
    for seed in range(3):
        rng, classes = np.random.default_rng(seed), [f"c{at}" for at in range(12)]
        jobs = [
            job(np.ones(12), f"j{at}", treatment=at % 2, outcome=rng.normal(10, 1, 12)).assign(component=classes)
            for at in range(40)
        ]
        units = Units.from_pandas(pd.concat(jobs))
        fitted = CompositionalModel("additive", learner="linear", random_state=seed).fit(units, overlap=False)
        choice = best_parts(WhatIf(fitted, units.take([0])), 3, "more")
        flattered.append(fitted.component_effects(units.take([0]))["effect"].nlargest(3).clip(lower=0).sum())
        promised.append(choice.effect), advised.append(len(choice.parts))
    assert np.mean(advised) <= 1
    assert np.mean(promised) <= 0.25 * np.mean(flattered)


def test_a_download_with_its_outcomes_filled_in_is_a_run_to_train_on_and_to_replay():
    asked = what_if().treat("s1").give("rewrite", "s4")
    table = pd.concat([asked.to_pandas(), what_if().treat("s2").to_pandas()])
    table["outcome"] = seconds(table["treatment"].to_numpy(), table["size"].to_numpy()) + 1
    runs = Units.from_pandas(table, arms=ARMS)
    assert (runs.tree_arm.tolist(), runs.measured.all(), list(runs.covariates)) == ([MIXED] * 2, True, ["size"])
    again = WhatIf(model(), runs, run=table["run_id"].iloc[0]).edit(*asked.edits)
    replayed = counterfactual(again)
    assert replayed.arm == MIXED
    assert replayed.outcomes.loc["y1", "this_run"] == pytest.approx(table["outcome"].iloc[:5].sum(), rel=1e-4)


def test_where_a_parts_effect_cannot_be_learned_there_is_no_advice_and_the_runs_to_make_are_named(monkeypatch):
    monkeypatch.setattr(Assembly, "part_effects_known", False)
    for question in (attribute, lambda asked: best_parts(asked, 2, "less")):
        with pytest.raises(PartsUnknownError, match="run units again with parts treated at random"):
            question(what_if())
    assert np.isnan(effect(what_if().treat("s1")))
    assert "run_id" in what_if().treat("s1").answer().note
    assert effect(what_if()) == pytest.approx(true_effect(SIZES, ["cache"] * 5), abs=0.05)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: what_if().give("fast", "s1"), 'no arm "fast"'),
        (lambda: what_if().edit("give cache"), "must read: give ARM NODE"),
        (lambda: what_if().edit("assign s1 cache s2"), "must read: assign NODE ARM"),
        (lambda: what_if(control="cache", treated="cache"), "Name two arms"),
        (lambda: what_if(run="monday"), 'no run "monday"'),
        (lambda: best_parts(what_if(), 2, "less", costs={"cache": 0}), "above 0"),
        (lambda: best_parts(what_if(), 2, "less", costs={"plain": 1}), "which is free"),
        (lambda: best_parts(what_if(), 51, "less"), "from 1 to 50"),
        (lambda: best_parts(what_if(), float("nan"), "less"), "from 1 to 50"),
    ],
)
def test_a_bad_question_names_its_cause(ask, cause):
    with pytest.raises(InputError, match=cause):
        ask()


@pytest.fixture(scope="module")
def shelf():
    """A what-if on an additive unit whose parts take sales from each other."""
    fitted = CompositionalModel("additive", learner="linear").fit(sharing.trials(100, seed=0), overlap=False)
    return WhatIf(fitted, sharing.trials(0, seed=1).take([0]))


def test_where_additive_parts_interact_a_contribution_includes_what_it_takes_from_the_others(shelf):
    alone = np.eye(sharing.PRODUCTS, dtype=int)
    true = np.array([(sharing.sales(shelf.unit, one) - sharing.sales(shelf.unit, 0 * one)).sum() for one in alone])
    shares = attribute(shelf)
    assert shares.method == "exact Shapley" and true.min() < 0 < true.max()
    np.testing.assert_array_equal(np.sign(shares.nodes["contribution"]), np.sign(true))
    assert shares.nodes["contribution"].sum() == pytest.approx(effect(shelf), abs=1e-3)
    assert true[shares.nodes["own_effect"].argmax()] < 0
    assert set(best_parts(shelf, 6, "more").parts) == set(shelf.unit.node_id[true > 0])
