import itertools
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.random_edits import KINDS, random_edit
from compcate import (
    CompositionalModel,
    InputError,
    Units,
    WhatIf,
    attribute,
    best_parts,
    counterfactual,
    effect_curve,
    make_model,
)
from compcate.analysis.whatif import Edit, attribution
from compcate.analysis.whatif.budget import search
from compcate.analysis.whatif.game import Game
from compcate.domains.manufacturing.orders import PLANNED, plan
from compcate.domains.queries import QUERIES
from compcate.experiments import Scenario
from compcate.experiments.whatif import simulated, unitary_answer, what_if_in
from compcate.experiments.whatif.snippets import file_snippet, scenario_snippet
from compcate.units.editable import Tree

DOMAINS = ("sequential", "branching", "parallel", "queries", "matrices", "manufacturing")


@cache
def fitted(name):
    """An ensemble with intervals for the branching domain, and quick fits for the others."""
    scenario = Scenario(name, size=400 if name == "branching" else 100)
    settings = {"learner": "spline"} if name == "branching" else {"quick": True}
    return scenario, CompositionalModel(scenario.system.composition, **settings).fit(scenario.study().with_parts)


def what_ifs(name, count, sizes=range(1, 99)):
    scenario, model = fitted(name)
    runs = scenario.study().truth.sample.runs
    chosen = np.flatnonzero(np.isin(runs.tree_size[runs.tree_of[:, 0]], sizes))[:count]
    return (what_if_in(scenario.system, model, runs.take([position])) for position in chosen)


def edited(name, count):
    """Each of some units after three random edits."""
    rng = np.random.default_rng(0)
    for what_if in what_ifs(name, count):
        for kind in rng.choice(list(KINDS), 3):
            what_if = random_edit(what_if, kind, rng) or what_if
        yield what_if


def effect(what_if):
    return what_if.answer().unit.loc["effect", "after"]


def unit(*rows, **columns):
    """From rows of node, parent and class."""
    return Units.from_pandas(
        pd.DataFrame(rows, columns=["node_id", "parent_id", "component"]).assign(unit_id="u", **columns)
    )


@pytest.fixture
def small():
    rows = ("a", "", "Line"), ("b", "a", "Bowl"), ("c", "a", "Wave"), ("d", "b", "Step")
    scenario, model = fitted("branching")
    return what_if_in(scenario.system, model, unit(*rows, x=[1.0, 1.5, 2.0, 0.5]))


@pytest.mark.parametrize("name", DOMAINS)
def test_treating_all_nodes_gives_the_models_effect_and_interval(name):
    scenario, model = fitted(name)
    for start in what_ifs(name, 2):
        expected = model.predict(start.unit, scenario.system.interval).iloc[0]
        answer = start.treat().treat(*dict(start.arms.components), *start.arms.parts).answer().unit
        found = [*answer["after"], *answer.loc["effect", ["lower", "upper"]]]
        np.testing.assert_allclose(found, expected.iloc[:5].astype(float), rtol=1e-5, atol=1e-5)
        assert effect(start.treat()) == 0


@pytest.mark.parametrize("name", DOMAINS)
def test_contributions_sum_to_the_effect(name):
    for what_if in edited(name, 4):
        shares = attribute(what_if)
        for table in (shares.nodes, shares.classes):
            assert table["contribution"].sum() == pytest.approx(effect(what_if), rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("name", DOMAINS)
def test_an_edit_and_its_undo_change_nothing(name):
    rng, (start,) = np.random.default_rng(1), what_ifs(name, 1, range(5, 12))
    (untouched,) = what_ifs(name, 1, range(5, 12))
    for kind in KINDS:
        changed = random_edit(start, kind, rng)
        changed.answer()
        for _ in changed.edits:
            changed = changed.undo()
        pd.testing.assert_frame_equal(changed.edit("treat-all").answer().unit, untouched.answer().unit)
        pd.testing.assert_frame_equal(changed.to_pandas(), untouched.to_pandas())


@pytest.mark.parametrize("name", DOMAINS)
def test_the_units_table_and_the_edits_text_give_the_same_answer_again(name):
    model = fitted(name)[1]
    for what_if in edited(name, 2):
        again = what_if.reset().edit(*map(str, what_if.edits))
        pd.testing.assert_frame_equal(again.answer().unit, what_if.answer().unit)
        predicted = model.predict(Units.from_pandas(what_if.to_pandas())).iloc[0]
        assert predicted["effect"] == pytest.approx(effect(what_if.treat_all()), rel=1e-4, abs=1e-3)
        as_given = model.predict(Units.from_pandas(what_if.to_pandas()), as_given=True)["y1"]
        assert np.isclose(as_given, what_if.answer().unit.loc["y1", "after"], rtol=1e-4, atol=1e-3).any()


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (["add Bump c"], "a:Line b>a:Bowl c>a:Wave d>b:Step new1>c:Bump"),
        (["insert Bump a"], "a>new1:Line b>a:Bowl c>a:Wave d>b:Step new1:Bump"),
        (["add-subtree b c"], "a:Line b>a:Bowl c>a:Wave d>b:Step new1>c:Bowl new2>new1:Step"),
        (["remove b"], "a:Line c>a:Wave d>a:Step"),
        (["remove-subtree b", "remove a"], "c:Wave"),
        (["replace b Hinge"], "a:Line b>a:Hinge c>a:Wave d>b:Step"),
        (["replace-subtree b c"], "a:Line c>a:Wave new1>a:Wave"),
        (["move b c"], "a:Line b>a:Bowl c>b:Wave d>a:Step"),
        (["move-subtree b c"], "a:Line b>c:Bowl c>a:Wave d>b:Step"),
        (["add Bump c", "new Cubic", "add Line new2"], "new2:Cubic new3>new2:Line"),
    ],
)
def test_each_edit_makes_the_tree_that_it_describes(small, edits, expected):
    table = small.edit(*edits).to_pandas().sort_values("node_id")
    found = table["node_id"] + (">" + table["parent_id"]).str.removesuffix(">") + ":" + table["component"]
    assert " ".join(found) == expected


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("", "There is no edit"),
        ("__class__ a", "There is no edit"),
        ("set a x", "must read: set NODE COVARIATE VALUE"),
        ("set a x 'open", "quote that is not closed"),
        ("set z x 1", 'no node "z"'),
        ("set a y 1", 'no covariate "y"'),
        ("set a x 1,200", "must be a number"),
        ("set a x nan", "must be a number"),
        ("set a x 1e999", "must be from -1000 to 1000"),
        ("add Line a", "at most 2 inputs"),
        ("add Sieve c", 'no class "Sieve"'),
        ("treat-class Sieve", 'no class "Sieve"'),
        ("treated: treat a", "cannot be for one arm"),
        ("remove a", "separate trees"),
        ("remove-subtree a", "the whole unit"),
        ("move-subtree b d", "cannot feed itself"),
        ("move b b", "to itself"),
        ("treat " + "a " * 20_000, "limit of 20,000 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_edit_is_refused_with_its_cause(small, edit, cause):
    with pytest.raises(InputError, match=cause):
        small.edit(edit)


def test_a_unit_and_its_history_cannot_grow_without_limit():
    (start,) = what_ifs("parallel", 1)
    with pytest.raises(InputError, match="limit of 2,000 components"):
        start.edit(*["add-subtree n1 n1"] * 30)
    with pytest.raises(InputError, match="at most 200 edits"):
        start.edit(*["treat-all"] * 201)


def test_any_name_survives_the_text_of_an_edit():
    edit = Edit("set", ('it\'s a "node"\n', "treated:", "#$(x) \\"), 1)
    assert Edit.parse(str(edit)) == edit


def test_treatment_follows_nodes_and_classes_through_later_edits(small):
    assert small.treat_class("Bowl").add("Bowl", "c").treated == ["b", "new1"]
    assert small.untreat("a").add("Bowl", "c").remove("d").treated == ["b", "c", "new1"]
    assert small.treat("a").treat_also("d").add("Bowl", "c").treated == ["a", "d"]


def test_a_change_travels_to_the_root_and_nowhere_else(small):
    table = small.set("d", "x", 1.5).answer().components
    moved = ~np.isclose(table["y1_after"], table["y1_before"], atol=1e-5)
    assert set(table["node_id"][moved]) == {"a", "b", "d"}


def test_answers_are_close_to_the_simulators():
    domain = fitted("branching")[0].system
    pairs = [(each.answer().unit, simulated(each, domain)) for each in edited("branching", 12)]
    predicted, true = (pd.concat(side)["change"].to_numpy() for side in zip(*pairs, strict=True))
    assert np.mean((predicted - true) ** 2) < 0.02 * true.var()


def test_an_edit_beyond_the_training_data_is_marked_on_its_node(small):
    assert small.answer().note == ""
    for value in (small.catalogue["Wave"]["x"].high + 0.01, 50):
        table = small.set("c", "x", value).answer().components
        assert table["node_id"][table["note"].str.startswith("Extrapolated")].tolist() == ["c"]


def test_a_curve_holds_the_answer_to_each_of_its_values(small):
    curve = effect_curve(small.treat("b", "d"), "b", "x")
    assert set(curve.points["seen"]) == {True, False}
    for point in curve.points.iloc[::8].itertuples():
        assert point.effect == pytest.approx(effect(small.treat("b", "d").set("b", "x", point.value)), abs=1e-5)


def shapley_by_definition(what_if):
    parts = what_if.arms.parts
    worth = cache(lambda chosen: effect(what_if.treat(*chosen)))
    totals = dict.fromkeys(parts, 0.0)
    for order in itertools.permutations(parts):
        for count, part in enumerate(order):
            totals[part] += worth(frozenset(order[: count + 1])) - worth(frozenset(order[:count]))
    return np.array(list(totals.values())) / math.factorial(len(parts))


@pytest.mark.parametrize("edits", [[], ["treated: replace b Hinge", "control: set c x 1", "treated: add Bump c"]])
def test_contributions_in_a_hierarchy_are_shapley_values(small, edits):
    what_if = small.edit(*edits)
    shares = attribute(what_if)
    assert shares.method == "exact Shapley"
    np.testing.assert_allclose(shares.nodes["contribution"], shapley_by_definition(what_if), atol=1e-4)
    assert shares.nodes["own_effect"][0] == pytest.approx(shares.effect)
    assert shares.nodes["contribution"][0] != pytest.approx(shares.effect, abs=0.01)


def test_sampled_shapley_values_are_close_to_exact_ones(monkeypatch):
    (what_if,) = what_ifs("branching", 1, [10])
    exact = attribution._exact(Game(what_if, what_if.arms, what_if.arms.parts), np.ones(10, int)).mean(axis=1)
    monkeypatch.setattr(attribution, "_WORK", 20 * 2 * 40 * what_if.assembly.samples // 2)
    sampled = attribute(what_if)
    assert sampled.method == "sampled Shapley"
    np.testing.assert_allclose(sampled.nodes["contribution"], exact, atol=0.03 * np.abs(exact).max())


def test_where_the_plan_changes_a_class_contributes_its_time_under_one_arm_less_the_other():
    what_if = next(each for each in what_ifs("queries", 10) if each.arms.changes_shape)
    expected = fitted("queries")[1].component_effects(what_if.unit).groupby("component")["effect"].sum()
    found = attribute(what_if).classes.set_index("component")["contribution"]
    np.testing.assert_allclose(found[expected.index], expected, atol=1e-6)


@pytest.mark.parametrize(("name", "better"), [("sequential", "more"), ("sequential", "less"), ("queries", "less")])
def test_without_any_doubt_the_budgets_choice_is_the_best_of_all(name, better):
    for what_if in what_ifs(name, 2, range(5, 8)):
        subsets = [each for size in range(3) for each in itertools.combinations(what_if.arms.parts, size)]
        totals = np.array([each.total.mean() for each in what_if.estimates(list(map(what_if.arms.assigned, subsets)))])
        choice = best_parts(what_if, 2, better)
        assert choice.exact
        assert choice.effect == pytest.approx({"more": max, "less": min}[better](totals) - totals[0], abs=1e-4)
        assert choice.effect == pytest.approx(effect(what_if.treat(*choice.parts)), abs=1e-4)


def test_the_search_for_large_units_finds_what_enumeration_does(monkeypatch):
    (what_if,) = what_ifs("branching", 1, [12])
    exact = best_parts(what_if, 4, "more")
    monkeypatch.setattr(search, "ALWAYS_EXACT", 0)
    monkeypatch.setattr(search, "_WORK", 1000 * what_if.assembly.samples)
    found = best_parts(what_if, 4, "more")
    assert (exact.exact, found.exact, found.parts) == (True, False, exact.parts)


@pytest.mark.parametrize("name", DOMAINS)
def test_a_run_replayed_without_change_is_the_run_itself(name):
    composition = fitted(name)[0].system.composition
    for what_if in what_ifs(name, 2):
        totals = what_if_in(fitted(name)[0].system, fitted(name)[1], what_if.unit.with_totals_only(composition))
        for arm, each in itertools.product((0, 1), (what_if, totals)):
            measured = what_if.unit.outcomes(composition).iloc[0, arm]
            assert counterfactual(each, arm).outcomes["this_run"].iloc[arm] == pytest.approx(
                measured, rel=1e-4, abs=1e-4
            )


def test_a_counterfactual_follows_the_runs_own_noise():
    scenario, model = fitted("branching")
    domain, rng, errors = scenario.system, np.random.default_rng(0), []
    for start in what_ifs("branching", 10, range(5, 15)):
        tree = start.unit.under(0)
        noise = 0.25 * rng.normal(size=len(tree.tree))
        y0, y1 = (domain._outcomes(tree, np.full(len(noise), arm), noise) for arm in (0, 1))
        result = counterfactual(WhatIf(model, Units.from_pandas(tree.to_pandas().assign(outcome=y0))))
        errors.append(result.outcomes.loc["y1", ["this_run", "average"]].to_numpy() - y1[tree.root[0]])
    this_run, average = np.mean(np.square(errors), axis=0)
    assert this_run < 0.25 * average


def test_a_very_lucky_run_never_gives_a_negative_time():
    model = fitted("queries")[1]
    for start in what_ifs("queries", 6):
        table = start.unit.under(0).to_pandas().assign(outcome=lambda table: table["outcome"] * 1e-3)
        lucky = pd.concat([table, start.unit.under(1).to_pandas().assign(outcome=np.nan)])
        outcomes = counterfactual(WhatIf(model, Units.from_pandas(lucky))).outcomes.loc["y1"]
        assert 0 < outcomes["this_run"] < outcomes["average"]


def test_a_unit_without_outcomes_has_no_run_to_replay(small):
    with pytest.raises(InputError, match="no measured outcome"):
        counterfactual(small)


def test_a_plan_that_was_seen_under_one_arm_has_no_answer_under_the_other():
    table = next(what_ifs("queries", 1)).unit.under(0).to_pandas().assign(other_arm_unknown=1)
    what_if = WhatIf(fitted("queries")[1], Units.from_pandas(table)).set("overhead", "cost", 1)
    assert what_if.answer().unit["after"].isna().tolist() == [False, True, True]
    with pytest.raises(InputError, match="tree under the other arm is not known"):
        attribute(what_if)


def test_an_edited_line_is_planned_again_and_stays_valid():
    for what_if in edited("manufacturing", 8):
        units = Units.from_pandas(what_if.to_pandas())
        pd.testing.assert_frame_equal(units.covariates[list(PLANNED)], plan(units).covariates[list(PLANNED)])
        joining = np.array(units.classes)[units.component] == "Joining"
        assert (units.input_count[joining] == 2).all()
    with pytest.raises(InputError, match="follows from other covariates"):
        what_if.set(what_if.arms.control.root, "order", 3)


def test_rows_that_an_edit_adds_to_a_plan_reach_the_operators_above():
    start = next(each for each in what_ifs("queries", 50) if ("Seq Scan", "sort-1") in each.arms.control.shape.values())
    scan = next(name for name, place in start.arms.control.shape.items() if place == ("Seq Scan", "sort-1"))
    before = start.arms.control.nodes
    after = start.set(scan, "rows_out", 3 * before[scan].number("rows_out"), arm=0).arms
    assert after.treated == start.arms.treated
    for name in ("rows_in", "bytes_in", "cost", "rows_out"):
        assert after.control.nodes["sort-1"].number(name) == pytest.approx(3 * before["sort-1"].number(name), rel=1e-4)
    total = sum(node.number("cost") for node in after.control.nodes.values())
    assert after.control.nodes["overhead"].number("subtree_cost") == pytest.approx(total, rel=1e-4)
    for edit, cause in ((f"add Sort {scan}", "no inputs"), ("remove overhead", 'root must be of class "Overhead"')):
        with pytest.raises(InputError, match=cause):
            start.edit(edit)


def test_an_edit_that_implies_nothing_leaves_a_plans_estimates_as_they_were():
    runs, rules = QUERIES.sample.runs, QUERIES.rules
    for position in range(0, len(runs.tree_unit), 23):
        tree = Tree.from_units(runs.take_trees(np.array([position])))
        touched = tree.with_nodes({name: node.with_values({"keys": 99.0}) for name, node in tree.nodes.items()})
        for name, node in rules.imply(tree, touched, ()).nodes.items():
            for key, value in touched.nodes[name].covariates.items():
                expected = value if isinstance(value, str) else pytest.approx(value, rel=1e-3, abs=1e-3)
                assert node.covariates[key] == expected, (name, key)


def test_a_unitary_model_answers_an_edit_but_not_the_treatment_of_a_part(small):
    forest = make_model("random-forest", quick=True).fit(fitted("branching")[0].study().train.take(slice(60)))
    removed = small.remove_subtree("b")
    expected = forest.effect(unit(("a", "", "Line"), ("c", "a", "Wave"), x=[1.0, 2.0])).iloc[0]
    assert unitary_answer(removed, forest).unit.loc["effect", "after"] == pytest.approx(expected)
    partly = unitary_answer(removed.treat("c"), forest)
    assert np.isnan(partly.unit.loc["effect", "after"])
    assert "cannot treat some parts" in partly.note
    with pytest.raises(InputError, match="needs a compositional model"):
        WhatIf(forest, small.unit)


@pytest.mark.parametrize("name", ["sequential", "queries"])
def test_a_snippet_runs_and_gives_the_same_numbers(name, tmp_path):
    (scenario, model), (what_if,) = fitted(name), edited(name, 1)
    model.save(tmp_path / "it's.model")
    for script in (
        scenario_snippet(what_if, scenario, quick=True),
        file_snippet(what_if, str(tmp_path / "it's.model")),
    ):
        names = {}
        exec(script, names)
        pd.testing.assert_frame_equal(names["what_if"].answer().unit, what_if.answer().unit)
