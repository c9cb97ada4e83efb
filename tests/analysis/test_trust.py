from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import compcate
from compcate import InputError
from compcate.analysis.overlap import measure_overlap
from compcate.analysis.trust.checks import check_in_steps
from compcate.analysis.trust.evidence.crossfit import CrossFit, cross_fit
from compcate.analysis.trust.evidence.doubly_robust import doubly_robust
from compcate.analysis.trust.evidence.runs import Runs
from compcate.analysis.trust.mean import Mean
from compcate.analysis.trust.policy import Evidence, choose_units
from compcate.analysis.trust.questions.average import average_effect
from compcate.analysis.trust.questions.composition import check_composition
from compcate.analysis.trust.questions.factual import factual_error
from compcate.analysis.trust.questions.independence import check_independence
from compcate.analysis.trust.questions.overlap import overlap_verdict
from compcate.analysis.trust.questions.placebo import placebo_units, run_placebo
from compcate.analysis.trust.questions.ranking import rank_models
from compcate.analysis.trust.questions.sensitivity import hidden_confounding
from compcate.analysis.trust.results import QUESTIONS
from compcate.analysis.wording import Terms
from compcate.models import MODELS
from compcate.models.estimator import no_progress
from compcate.units import Units
from tests.analysis.worlds import true_effects, world, world_table

TERMS = Terms("run time", "ms", ("old", "new"))


def fitted(units, composition="additive"):
    runs = Runs.of(units, composition, 0, quick=True)
    return runs, cross_fit(runs, "compositional")


def verdicts_up_to(name, units, composition="additive", models=()):
    """Stops before the final fit, which takes longest."""
    return next(c for c in check_in_steps(units, composition, models, 0, no_progress, quick=True) if name in c.verdicts)


def levels(checks):
    return {name: verdict.level for name, verdict in checks.verdicts.items()}


def guess(outcome):
    return CrossFit(outcome, np.empty(0), np.empty(0), np.ones(len(outcome), bool))


@pytest.fixture(scope="module")
def table():
    return world_table(400, bias=1.0)


@pytest.fixture(scope="module")
def sound(table):
    labelled = table.assign(treatment=table["treatment"].map({0: "old", 1: "new"}))
    units = Units.from_pandas(labelled, control="old")
    return compcate.check(units, "additive", models=["random-forest"], quick=True, outcome="run time", unit="ms")


def test_sound_data_passes_every_check(sound):
    assert levels(sound) == dict.fromkeys(QUESTIONS, "pass")
    assert sound.recommended == "compositional"


def test_verdicts_use_the_users_unit_and_arms(sound):
    assert "ms higher under “new” than under “old”" in sound.verdicts["average"].headline
    assert all(" ms" in verdict.detail for name, verdict in sound.verdicts.items() if name != "overlap")


def test_the_average_is_right_where_the_plain_difference_is_not(sound, table):
    truth = true_effects(table).mean()
    assert sound.average.effect.value == pytest.approx(truth, abs=0.15)
    assert sound.average.naive > truth + 0.3


def test_class_errors_are_the_noise_that_was_put_in(sound):
    assert sound.factual.classes["error"].to_numpy() == pytest.approx([0.3] * 3, rel=0.15)


def test_the_order_of_rows_changes_nothing(table):
    shuffled = Units.from_pandas(table.sample(frac=1, random_state=0))
    first, second = (verdicts_up_to("factual", units) for units in (Units.from_pandas(table), shuffled))
    assert first.verdicts == second.verdicts


def test_units_without_overlap_are_counted_and_marked():
    table = world_table(400, bias=30.0)
    unmeasured = (table["unit_id"] < "u0040").to_numpy()
    units = Units.from_pandas(table.assign(outcome=table["outcome"].mask(unmeasured)))
    verdict = overlap_verdict(measure_overlap(units), TERMS)
    assert verdict.level == "warning" and '"scan"' in verdict.detail and '"sort"' not in verdict.detail
    notes = compcate.make_model("linear", composition="additive").fit(units).predict(units)["note"]
    x = table[table["component"] == "scan"].set_index("unit_id")["x"]
    assert notes[x > 0.5].str.endswith("had treatment 0.").all()
    assert notes[x < -0.5].str.endswith("had treatment 1.").all()


def test_a_class_that_covariates_do_not_explain_is_named():
    verdict = factual_error(*fitted(world(noise=[0.3, 4.0, 0.3]))).verdict(TERMS)
    assert (verdict.level, verdict.headline) == ("warning", 'Class "filter" is predicted poorly.')


@pytest.mark.parametrize(
    ("cumulative", "stated", "level"),
    [(True, "additive", "warning"), (False, "hierarchical", "warning"), (True, "hierarchical", "pass")],
)
@pytest.mark.parametrize("with_totals", [False, True])
def test_a_wrong_composition_is_flagged(cumulative, stated, level, with_totals):
    table = world_table(200, cumulative=cumulative)
    if with_totals:
        table["unit_outcome"] = table.groupby("unit_id")["outcome"].transform("last" if cumulative else "sum")
    checks = verdicts_up_to("composition", Units.from_pandas(table), stated)
    assert levels(checks)["composition"] == level
    if level == "warning":
        assert ("hierarchical" if cumulative else "additive") in checks.verdicts["composition"].detail


def test_errors_that_share_a_cause_are_flagged_with_their_correlation():
    result = check_independence(*fitted(world(400, shared=0.3)))
    assert result.verdict(TERMS).level == "warning"
    assert result.within_unit.value == pytest.approx(0.5, abs=0.1)  # 0.3² / (0.3² + 0.3²)
    assert result.total_error / result.if_independent == pytest.approx(2**0.5, abs=0.1)


def test_a_hierarchy_passes_on_noise_without_its_errors_being_dependent():
    assert check_independence(*fitted(world(cumulative=True), "hierarchical")).verdict(TERMS).level == "pass"


def test_a_unitary_model_is_recommended_when_the_effect_needs_two_components_at_once():
    table = world_table(500, effect=0.0, slope=0.0)
    scan_x = table.groupby("unit_id")["x"].transform("first")
    table["outcome"] += (table["component"] == "sort") * table["treatment"] * 10 * np.sign(scan_x)
    checks = verdicts_up_to("ranking", Units.from_pandas(table), models=["random-forest"])
    assert checks.recommended == "random-forest"
    assert "a unitary model wins" in checks.verdicts["ranking"].headline


def test_scores_differ_by_the_models_pehe_even_when_every_outcome_model_is_wrong():
    table = world_table(6000, bias=1.5)
    runs, effect = Runs.of(Units.from_pandas(table), "additive", 0), true_effects(table).to_numpy()
    fits = {name: guess(np.column_stack([0 * effect, effect + off]) + 8) for name, off in (("tnet", 2), ("neural", 1))}
    robust = doubly_robust(runs, fits.values())
    ranking = rank_models(runs, fits, robust, {}, MODELS)
    assert ranking.best == "neural" and ranking.table["clearly_worse"].tolist() == [False, True]
    assert np.diff(ranking.table["score"] ** 2) == pytest.approx(2**2 - 1**2, abs=0.3)
    assert average_effect(runs, robust, fits["neural"]).effect.value == pytest.approx(effect.mean(), abs=0.15)


def test_without_an_effect_the_placebo_the_ranking_and_the_average_all_say_so():
    checks = verdicts_up_to("placebo", world(effect=0.0, slope=0.0, seed=2))
    found = levels(checks)
    assert [found[name] for name in ("placebo", "ranking", "average")] == ["warning"] * 3
    assert "cannot be told from zero" in checks.verdicts["average"].headline


def test_a_placebo_favours_the_same_units_but_does_not_follow_the_real_arm():
    runs = Runs.of(world(3000, bias=2.0), "additive", 0)
    sham, x = placebo_units(runs), runs.units.covariates["x"].to_numpy()[::3]
    assert np.corrcoef(sham.tree_arm, x)[0, 1] > 0.35
    chance = 1 / (1 + np.exp(-2 * x))
    assert abs(np.corrcoef(sham.tree_arm - chance, runs.units.tree_arm - chance)[0, 1]) < 0.06


def test_a_placebo_refits_the_model_from_scratch(monkeypatch):
    runs, fit = fitted(world(100))
    seen, real = [], compcate.CompositionalModel.fit
    monkeypatch.setattr(compcate.CompositionalModel, "fit", lambda *a, **k: seen.append(a[1]) or real(*a, **k))
    run_placebo(runs, MODELS["compositional"], fit, no_progress)
    arms = pd.Series(runs.units.tree_arm, runs.units.ids)
    assert seen and all(0.3 < np.mean(units.tree_arm == arms[units.ids]) < 0.7 for units in seen)


def test_an_effect_that_a_hidden_cause_made_is_fragile_and_within_the_bound():
    table = world_table(3000, effect=0.0, slope=0.0, noise=1.0, shared=0.15, hidden_bias=0.5)
    runs, fit = fitted(Units.from_pandas(table))
    result = hidden_confounding(runs, doubly_robust(runs, [fit]))
    assert result.effect.lower > 0 and result.verdict(TERMS).level == "warning"
    # The cause explains 0.45² / (0.45² + 3) of the outcome, and 1 - 4 / (2 + 2 exp(0.5² / 2)) of the weights: both 6%.
    assert result.to_erase == pytest.approx(0.062, abs=0.025)
    assert result.bias(result.to_erase) == pytest.approx(result.effect.value)


def test_intervals_cover_the_mean_of_a_long_tail():
    samples = np.random.default_rng(0).lognormal(0, 1.5, (600, 200))
    covered = [each.lower < np.exp(1.5**2 / 2) < each.upper for each in map(Mean.of, samples)]
    assert 0.87 < np.mean(covered) < 0.96


@pytest.mark.parametrize(("cost", "budget"), [(3.0, None), (0.0, 100), (4.5, 200)])
def test_a_policy_treats_the_right_units_and_knows_its_gain(sound, table, cost, budget):
    policy, gain = sound.policy("more", cost=cost, budget=budget), true_effects(table) - cost
    treat = policy.decisions["treat"][gain.index]
    best = (gain > 0) & (gain.rank(ascending=False) <= (budget or len(gain)))
    assert (treat == best).mean() > 0.95 and treat.sum() <= (budget or len(gain))
    assert policy.over_none.value == pytest.approx((treat * gain).mean(), abs=0.1)
    assert policy.over_all.value == pytest.approx((treat * gain - gain).mean(), abs=0.1)
    assert policy.verdict(sound.terms).level == "pass"


def test_nothing_is_treated_when_less_is_better_and_treatment_adds(sound):
    assert sound.policy("less", cost=1.0).verdict(sound.terms).headline == "Give “new” to no unit."


def test_choosing_by_noise_is_not_counted_as_a_gain():
    estimated, robust = np.random.default_rng(1).normal(size=(2, 2000))
    evidence = Evidence(estimated[:, None], robust[:, None], np.ones(1, bool), np.zeros((2000, 1), bool))
    policy = choose_units(pd.DataFrame({"effect": estimated, "note": ""}), evidence, "more", np.zeros(1), None)
    assert abs(policy.over_none.value) < 0.05 and policy.verdict(TERMS).level == "warning"


@pytest.mark.parametrize("goal", [{"cost": -1.0}, {"cost": np.nan}, {"budget": -1}, {"budget": 0.5}])
def test_a_senseless_goal_is_refused(sound, goal):
    with pytest.raises(InputError, match=next(iter(goal))):
        sound.policy("more", **goal)


def both_arms(size):
    """Treatment adds 1 to two components, and removes the third from the tree."""
    control = world_table(size, effect=0.0, slope=0.0).assign(treatment=0)
    treated = control[control["component"] != "scan"].assign(treatment=1, outcome=lambda rows: rows["outcome"] + 1)
    return pd.concat([control, treated]), 2 - control.loc[control["component"] == "scan", "outcome"].mean()


def test_with_both_arms_measured_the_average_is_the_measured_one():
    table, truth = both_arms(60)
    checks = verdicts_up_to("placebo", Units.from_pandas(table))
    assert checks.average.effect.value == pytest.approx(truth)
    assert "measured under both arms" in checks.verdicts["sensitivity"].headline
    assert levels(checks)["placebo"] == "pass"


def test_a_tree_per_arm_with_some_measured_twice_and_some_timed_out():
    table, truth = both_arms(200)
    number = table["unit_id"].str[1:].astype(int)
    cut = (number < 3) & (table["treatment"] == 0)
    table["unit_outcome_at_least"] = np.where(cut, 9.0, np.nan)
    table["outcome"] = table["outcome"].mask(cut | ((number >= 50) & (number % 2 == table["treatment"])))
    checks = verdicts_up_to("placebo", Units.from_pandas(table))
    assert checks.average.effect.value == pytest.approx(truth, abs=0.2)
    assert checks.average.units == 200 and "timed out (3)" in checks.verdicts["average"].detail


def test_without_the_other_arms_tree_models_are_ranked_but_no_effect_is_claimed():
    units = replace(world(100), other_arm_unknown=np.ones(100, bool))
    checks = verdicts_up_to("placebo", units, models=["random-forest", "x-learner"])
    assert checks.recommended == "compositional" and list(checks.ranking.unranked) == ["x-learner"]
    assert {levels(checks)[name] for name in ("average", "sensitivity", "placebo")} == {"unknown"}


def test_without_components_outcomes_only_the_checks_that_need_them_cannot_tell():
    checks = verdicts_up_to("independence", world(150).with_totals_only("additive"))
    assert levels(checks) == {"overlap": "pass", "factual": "unknown", "independence": "unknown"}
    assert checks.factual.unit_error == pytest.approx(0.3 * 3**0.5, rel=0.5)


@pytest.mark.parametrize(("other_error", "level"), [(0.5, "warning"), (0.9, "pass")])
def test_without_components_outcomes_compositions_are_compared_on_units(monkeypatch, other_error, level):
    runs = Runs.of(world(100).with_totals_only("additive"), "additive", 0, quick=True)
    unmeasured = np.full(len(runs.units.tree), np.nan)
    own, other = (
        CrossFit(runs.outcome + error, unmeasured, unmeasured, np.ones(100, bool)) for error in (1.0, other_error)
    )
    monkeypatch.setattr("compcate.analysis.trust.questions.composition.cross_fit", lambda *args, **_: other)
    assert check_composition(runs, own, no_progress).verdict(TERMS).level == level


@pytest.mark.parametrize(("own_error", "fits", "level"), [(0.2, 1, "pass"), (0.5, 2, "warning")])
def test_a_full_fit_that_is_far_ahead_settles_the_composition_and_one_that_is_nearer_does_not(
    monkeypatch, own_error, fits, level
):
    runs, made = Runs.of(world(100, cumulative=True), "hierarchical", 0), []
    errors = np.ones(len(runs.units.tree))
    quick = CrossFit(runs.outcome, errors, errors, np.ones(100, bool))  # the same with inputs as without
    monkeypatch.setattr(
        "compcate.analysis.trust.questions.composition.cross_fit", lambda *args, **_: made.append(args) or quick
    )
    found = check_composition(runs, replace(quick, residual=own_error * errors), no_progress)
    assert (len(made), found.verdict(TERMS).level) == (fits, level)


def test_too_little_data_is_said_and_nothing_is_recommended():
    checks = compcate.check(world(12), "additive")
    assert set(levels(checks).values()) == {"unknown"} and checks.recommended is None
    with pytest.raises(InputError, match="too little data"):
        checks.policy("more")


def test_the_fits_that_are_ranked_are_those_that_users_get_and_a_clear_loser_is_fitted_once(monkeypatch, table):
    made = []

    def make(model, **settings):
        name = getattr(model, "name", model)
        made.append((name, settings["quick"]))
        return compcate.make_model(name.replace("compositional", "linear"), **settings | {"quick": True})

    monkeypatch.setattr("compcate.analysis.trust.evidence.crossfit.make_model", make)
    steps = check_in_steps(Units.from_pandas(table), "additive", ["random-forest"], 0, no_progress)
    ranked = next(checks for checks in steps if checks.ranking).ranking.table
    compositions = [("compositional", True)] * 2
    assert made == [("compositional", False)] * 3 + compositions + [("random-forest", False)]
    assert ranked["units"].tolist() == [400, 134] and ranked["clearly_worse"].tolist() == [False, True]
    assert ranked["score"].is_monotonic_increasing


def test_without_a_refit_there_is_every_verdict_but_no_model():
    done = []
    checks = compcate.check(world(60), "additive", models=[], quick=True, refit=False, progress=done.append)
    assert list(checks.verdicts) == list(QUESTIONS) and checks.model is None and 0.75 < max(done) <= 1
    with pytest.raises(InputError, match="refit=False"):
        checks.policy("more")


def test_decisions_come_from_the_model_that_was_asked_for_even_if_another_wins():
    checks = compcate.check(world(120), "additive", models=[], model="random-forest", quick=True)
    assert (checks.recommended, checks.chosen) == ("compositional", "random-forest")
    assert type(checks.model) is type(compcate.make_model("random-forest"))
    assert np.isfinite(checks.evidence.held_out).all()


def test_units_without_an_outcome_are_counted_and_many_in_one_arm_are_a_warning():
    table = world_table(200)
    lost = (table["treatment"] == 1) & (table["unit_id"] < "u0060")
    count = table.loc[lost, "unit_id"].nunique()
    checks = verdicts_up_to("average", Units.from_pandas(table.assign(outcome=table["outcome"].mask(lost))))
    verdict = checks.verdicts["average"]
    assert f"{count} of 200" in checks.summary and f"0 under “control” and {count} under “treated”" in verdict.detail
    assert verdict.level == "warning" and "have no outcome" in verdict.headline


def test_without_any_overlap_no_ranking_average_or_decision_passes():
    table = world_table(300, bias=1e6)
    checks = compcate.check(Units.from_pandas(table), "additive", models=[], quick=True)
    assert "pass" not in {levels(checks)[name] for name in ("overlap", "ranking", "average", "sensitivity")}
    for better in ("more", "less"):
        verdict = checks.policy(better).verdict(checks.terms)
        assert verdict.level == "warning" and "lack overlap" in verdict.headline


def test_a_model_that_leaves_confounding_in_its_effects_is_a_warning():
    runs = Runs.of(world(2000, bias=2.0), "additive", 0)
    blind = guess(np.tile(np.nanmean(runs.outcome, axis=0), (2000, 1)))
    average = average_effect(runs, doubly_robust(runs, [blind]), blind)
    assert average.effect.value == pytest.approx(3, abs=0.25) and average.modelled > 3.7
    assert "effects disagree" in average.verdict(TERMS).headline and average.verdict(TERMS).level == "warning"


def three_arms(size):
    """Two runs of each unit, and one that treats a single part. "up" adds 2x to each component; "flat" adds 0.3."""
    rng, table = np.random.default_rng(0), world_table(size, effect=0.0, slope=0.0, noise=0.0)
    arm = np.repeat(rng.choice(["old", "flat", "up"], size), 3)
    runs = [table.assign(run_id=run, treatment=arm) for run in "ab"]
    table = pd.concat([*runs, table.assign(run_id="c", treatment=["up", "old", "old"] * size)], ignore_index=True)
    gain = (table["treatment"] == "up") * 2 * table["x"] + (table["treatment"] == "flat") * 0.3
    return table.assign(outcome=table["outcome"] + gain + rng.normal(0, 0.3, len(table)))


def test_each_of_several_arms_is_set_against_the_control_and_each_unit_gets_its_best():
    table = three_arms(300)
    checks = compcate.check(Units.from_pandas(table, control="old"), "additive", models=["random-forest"], quick=True)
    up = 2 * table[table["run_id"] == "a"].groupby("unit_id")["x"].sum()
    assert checks.against("flat").average.effect.value == pytest.approx(0.9, abs=0.15)
    assert checks.against("up").average.effect.value == pytest.approx(up.mean(), abs=0.15)
    assert checks.average.units == 300 and len(checks.answers) == 12
    assert "“up” against “old”: What is the average effect?" in checks.text()

    policy = checks.policy("more", cost={"flat": 0.4, "up": 0.1})
    decisions = policy.decisions.loc[up.index]
    assert (decisions["arm"] == np.where(up - 0.1 > 0.5, "up", "flat")).mean() > 0.9 and decisions["treat"].all()
    assert policy.over_none.value == pytest.approx(np.maximum(up - 0.1, 0.5).mean(), abs=0.15)
    assert policy.over_all.value == pytest.approx(np.maximum(up - 0.6, 0).mean(), abs=0.15)
    assert policy.verdict(checks.terms).level == "pass"
    assert compcate.html_report(checks, policy).count('id="figure-average-') == 2
