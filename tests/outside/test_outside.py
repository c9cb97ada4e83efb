"""Other people's estimators and domains: as objects, by name on the command line, and through entry points."""

import io
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from econml.dml import LinearDML
from econml.metalearners import TLearner
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.tree import ExtraTreeRegressor
from typer.testing import CliRunner

import compcate
from compcate import InputError, domains, models
from compcate.cli import app
from compcate.experiments import Scenario, evaluate
from tests.dashboard.conftest import visit  # noqa: F401

PACKAGE = Path(__file__).parent / "package"
MINE = runpy.run_path(str(PACKAGE / "mine.py"))
LOAVES, BAKERY = MINE["loaves"](), MINE["BAKERY"]


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout


def scores(command):
    return pd.read_csv(io.StringIO(run(command)), index_col="model")


class OneForAll(compcate.Estimator):
    """The difference of the arms' means. It takes neither a composition nor a seed."""

    def _fit(self, units, progress):
        self.means_ = units.outcomes(self.composition).mean()

    def _predict(self, units, interval):
        y0, y1 = self.means_
        return pd.DataFrame(
            {"y0": y0, "y1": y1, "effect": y1 - y0, "lower": np.nan, "upper": np.nan, "note": ""}, units.ids
        )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", folder, PACKAGE], check=True)
    return folder


@pytest.fixture
def apart(tmp_path, monkeypatch):
    """An empty folder, in a process that has not yet looked for entry points, and that forgets what it finds."""

    def forget():
        sys.modules.pop("mine", None)
        for found in (models._INSTALLED, domains._INSTALLED):
            found._loaded.clear()
            for name in ("_points", "_working"):
                vars(found).pop(name, None)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    forget()
    yield tmp_path
    forget()


def test_an_installed_estimator_and_domain_are_in_the_command_and_on_the_page(site, apart, visit, caplog):  # noqa: F811
    sys.path.append(str(site))
    table = scores("compare bakery --model ridge,random-forest --size 100")
    assert table.index[0] == "ridge" and table.loc["ridge", "r2"] > 0.95
    with pytest.raises(InputError, match=r'"broken" \(mine:absent\) cannot be used'):
        run("compare bakery --model broken")

    visitor = visit("compare", {"domain": "bakery", "models": ["ridge", "tnet"], "size": "100"}).finish(
        ["EM4CI", "TNet"]
    )
    assert "Bakery" in visitor.controls["domain"].options and "broken" not in visitor.controls["models"].options
    assert "**ridge** is closest" in visitor.text and "left out" in caplog.text
    assert not [task for task in visitor.work.wanted if task.on_disk] and not list(apart.rglob("*.result"))


def test_code_is_named_on_the_command_line_and_never_by_a_link_or_a_plain_name(apart, visit):  # noqa: F811
    (apart / "mine.py").write_text((PACKAGE / "mine.py").read_text())
    sys.path.append(str(apart))
    visitor = visit("compare", {"domain": "mine:BAKERY", "models": ["mine:ridge"], "size": "100"})
    assert "mine" not in str(visitor.controls["models"].value)
    for call in (lambda: compcate.make_model("mine:ridge"), lambda: Scenario("mine:BAKERY")):
        with pytest.raises(InputError, match="There is no"):
            call()
    assert "mine" not in sys.modules
    sys.path.remove(str(apart))

    found = scores("compare branching --model mine:ridge --size 100").loc["mine:ridge", "pehe"]
    assert found == pytest.approx(evaluate(Scenario("branching", size=100), TLearner(models=Ridge())).scores.pehe)
    run("sweep size mine:BAKERY --model mine:ridge --values 50 --seeds 1 --out s.csv --plot s.html")
    assert pd.read_csv("s.csv")["r2"].item() > 0.95 and "mine:ridge" in (apart / "s.html").read_text()
    LOAVES.to_csv("loaves.csv", index=False)
    for command, words in {
        "compare branching --model mine:absent": "mine:absent: cannot be imported",
        "compare branching --model mine:loaves": "is a DataFrame, not an estimator",
        "compare mine:ridge": "is a TLearner, not a Domain",
        "compare branching --truth y": "--truth is for a units table",
        "fit loaves.csv --model mine:ridge --out model": "cannot go in a model file",
    }.items():
        with pytest.raises(InputError, match=words):
            run(command)


def test_an_econml_estimator_gives_its_own_effects_and_intervals_for_each_of_three_arms():
    rng = np.random.default_rng(0)
    x, arm = rng.uniform(1, 9, 300), np.arange(300) % 3
    y = x * np.array([1, 3, 0.5])[arm] + rng.normal(0, 0.5, 300)
    theirs = LinearDML(model_y=LinearRegression(), model_t=LinearRegression())  # it takes a treatment for a dose
    model = compcate.make_model(theirs).fit(compcate.Units.from_arrays(x, arm, y, control="0"), overlap=False)
    table = model.predict(new := compcate.Units.from_arrays([2, 8]))
    np.testing.assert_allclose(table["effect"], [4, -1, 16, -4], atol=0.7)
    np.testing.assert_allclose(table["y0"], [2, 2, 8, 8], atol=0.7)
    assert ((table["lower"] < table["effect"]) & (table["effect"] < table["upper"])).all()
    np.testing.assert_allclose(model.predict(new, treated=0, control=1)["lower"], -table["upper"].iloc[::2])


def test_a_classifier_gives_a_difference_of_chances():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=2000), np.arange(2000) % 2
    units = compcate.Units.from_arrays(x, arm, (rng.random(2000) < 0.2 + 0.2 * arm) * 1.0)
    assert compcate.make_model(LogisticRegression()).fit(units, overlap=False).effect(units).mean() == pytest.approx(
        0.2, abs=0.05
    )


def test_objects_join_a_comparison_and_a_sweep_and_are_left_as_they_were():
    class Failing(Ridge):
        def fit(self, X, y):
            raise RuntimeError("out of yeast")

    tree = ExtraTreeRegressor()
    table = compcate.compare(BAKERY, [Ridge(), Ridge(alpha=1e9), OneForAll, tree, Failing()], size=100).set_index(
        "model"
    )
    assert table["r2"][["Ridge", "Ridge 2", "OneForAll"]].tolist() == pytest.approx([1, 0, 0], abs=0.2)
    assert table.loc["Failing", "problem"] == "Failing failed in fit. RuntimeError: out of yeast"
    swept = compcate.sweep("size", BAKERY, {"tree": tree}, values=[50, 100], seeds=1)
    assert swept[["model", "value"]].to_numpy().tolist() == [["tree", 50], ["tree", 100]]
    assert swept["pehe"].iloc[1] == table.loc["ExtraTreeRegressor", "pehe"]
    assert tree.random_state is None and not hasattr(tree, "tree_")


def test_a_subclass_may_answer_in_any_order_of_ids_but_not_with_too_few_columns():
    class Sorted(OneForAll):
        def _predict(self, units, interval):
            return super()._predict(units, interval).assign(y0=units.ids.astype(float)).sort_index()

    class Terse(OneForAll):
        def _predict(self, units, interval):
            return super()._predict(units, interval)[["effect"]]

    units = compcate.Units.from_pandas(LOAVES)
    assert Sorted().fit(units, overlap=False).predict(units)["y0"].tolist() == list(range(200))
    assert len(Sorted().fit(units, overlap=False).predict(units, as_given=True)) == 400
    with pytest.raises(InputError, match=r"Terse\._predict must give"):
        Terse().fit(units, overlap=False).predict(units)


def test_an_object_is_ranked_and_chosen_in_the_checks():
    ridge, units = MINE["ridge"], Scenario(BAKERY).study().train
    checks = compcate.check(units, "additive", models={"mine": ridge, "flat": OneForAll}, model=ridge, quick=True)
    assert set(checks.ranking.table.index) == {"compositional", "mine", "flat"} and checks.chosen == "mine"
    assert checks.ranking.table.loc["flat", "clearly_worse"] and "“mine”" in checks.verdicts["placebo"].detail
    weight = LOAVES.groupby(LOAVES["unit_id"].astype(str))["weight"].first()[checks.effects.index]
    np.testing.assert_allclose(checks.effects["effect"], -weight / 2, atol=0.15)


def test_the_contract_passes_a_sound_estimator_and_names_what_another_breaks():
    class Restless(Ridge):
        def fit(self, X, y):
            return super().fit(X, y + np.random.default_rng().normal(0, 0.1, len(y)))

    compcate.check_estimator(MINE["ridge"])
    with pytest.raises(AssertionError, match=r"^1 of \d+ promises are broken.\na_refit_in_another_order"):
        compcate.check_estimator(Restless())
    with pytest.raises(AssertionError, match="a_simple_effect_is_recovered: It explains under half"):
        compcate.check_estimator(OneForAll)


def test_a_table_keeps_its_own_assignment_and_hides_its_truth(apart):
    heavy = (LOAVES["weight"] > 4) ^ (LOAVES["unit_id"] % 5 == 0)
    both = LOAVES.assign(got=heavy * 1)
    one = both[both["got"] == both["treatment"]].drop(columns="got")
    one = one.assign(Plain=2 * one["weight"], Hot=1.5 * one["weight"])
    for domain in (compcate.read_domain(both, assigned="got"), compcate.read_domain(one, truth=["Plain", "Hot"])):
        study = Scenario(domain).study()
        seen = study.train.outcomes("additive").stack().dropna().droplevel(1)
        assert seen.to_dict() == one.set_index(one["unit_id"].astype(str))["outcome"][study.train.ids].to_dict()
        assert list(study.train.covariates) == list(study.test.covariates) == ["weight"]
        weight = study.test.under(0).covariates["weight"]
        np.testing.assert_allclose(study.truth.units["effect"], -weight / 2, atol=0.5 * (domain.truth == "measurement"))
        with pytest.raises(InputError, match="its own assignment"):
            Scenario(domain, bias=3)
    one.to_csv("one.csv", index=False)
    found = scores("compare one.csv --truth Plain --truth Hot --model random-forest")["pehe"].item()
    assert found == pytest.approx(evaluate(Scenario(domain), "random-forest").scores.pehe, rel=0.05)
    with pytest.raises(InputError, match="true effects are not known"):
        run("compare one.csv")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: replace(BAKERY, truth="exact"), 'truth is "exact"'),
        (lambda: replace(BAKERY, better="lower"), 'better is "lower"'),
        (lambda: replace(BAKERY, composition="sum"), "sum"),
        (lambda: replace(BAKERY, arms="ab"), "arms must name"),
        (lambda: replace(BAKERY, arms=("a", "b", "c")).available, "3 names, and the units 2"),
        (lambda: compcate.read_domain(LOAVES, truth=["weight"]), "a column for each arm"),
        (lambda: compcate.read_domain(LOAVES.assign(got=LOAVES["treatment"]), assigned="got"), "one arm for each unit"),
        (lambda: compcate.compare(BAKERY, bais=3), 'no setting "bais"'),
        (lambda: compcate.compare(BAKERY, bias="strong"), "must be a number"),
        (lambda: compcate.compare(BAKERY, {"tnet": Ridge()}), "one of compcate's models"),
    ],
)
def test_a_setting_that_is_not_valid_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()
