"""Units, Compare and What if on the shipped domains."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate import Units
from compcate.analysis.metrics import score_effects
from compcate.dashboard.runtime import fits
from compcate.domains import DOMAINS, get_domain
from compcate.errors import InputError
from compcate.experiments import Scenario
from compcate.models.compositional import Assembly
from compcate.plots.diagrams.average_effect import _tame_range
from compcate.plots.effects import shared_range

SMALL = {"domain": "parallel", "size": "100"}
SLOW = (": fit", "overlap", "EM4CI")
INTERNAL = re.compile(r"treatment [01]\b|\bunit_[a-z]|\b(?:true_)?y[01]\b|\bnan\b")


@pytest.mark.parametrize("domain", DOMAINS)
def test_units_singles_out_what_ifs_top_contributor(visit, domain):
    visitor = visit("units", {"domain": domain, "size": "100"}).finish(SLOW)
    outlined = {tree["selected"] for arm in (0, 1) if (tree := visitor.element(f"tree-{arm}"))} - {None}
    said = visitor.text
    assert not INTERNAL.findall(said)
    visitor.go("what_if").finish(SLOW)
    assert not INTERNAL.findall(visitor.text)
    assert outlined == {visitor.controls["whatif-node"].value}
    if "by" not in visitor.controls:
        assert "acts most in" not in said and visitor.app.info
        return
    shares = visitor.set("by", "component").table("contributions")
    top = shares.loc[shares["contribution"].abs().idxmax()]
    assert outlined == {top["node_id"]}
    assert f"acts most in **{top['component']}** ({top['node_id']})" in said


def test_a_link_takes_the_apis_names_and_the_old_labels_and_names_what_it_cannot_use(visit):
    old = visit(
        "compare", {"domain": "Synthetic, parallel", "test": "deepest", "models": ["X-learner"], "depth": "any"}
    )
    new = visit("compare", {"domain": "parallel", "split": "depth", "models": ["x-learner"]})
    assert old.text == new.text and not new.app.warning
    assert [new.controls[name].value for name in ("domain", "test", "models")] == ["parallel", "depth", ["x-learner"]]

    visitor = visit("compare", SMALL | {"bias": "99", "seed": "nan", "colour_by": "x", "models": ["tnet", "**no**"]})
    assert re.findall(r"\*\*(\S+)\*\*", visitor.text.partition("passed over")[2].split("\n")[0]) == [
        *("bias=99", "seed=nan", "models=**no**", "colour_by")
    ]
    assert visitor.press("dismiss").address == SMALL | {"models": "tnet"}
    assert not visitor.app.warning


def test_a_link_with_a_bad_edit_keeps_those_before_it_and_names_the_cause(visit):
    visitor = visit("what_if", SMALL | {"edit": ["treat n1", "remove '<b>**gone**</b>'", "treat-all"]}).finish(SLOW)
    assert 'no node "<b>**gone**</b>"' in visitor.text
    assert visitor.app.code[0].value == "treat n1"
    assert "edit" not in visitor.press("whatif-undo").address


def test_what_if_is_checked_by_the_simulator_and_its_download_can_be_trained_on(visit):
    visitor = visit("what_if", SMALL | {"edit": "treat n2", "question": "Check it"}).finish(SLOW)
    run = pd.read_csv(io.BytesIO(visitor.download("what-if-units").content))
    assert run.loc[run["treatment"] == 1, "node_id"].tolist() == ["n2"]
    units = Units.from_pandas(run.assign(outcome=1.0))
    assert units.measured.all()
    truth = get_domain("parallel").simulate(units, units.arm == 1).sum()
    checked = visitor.table("what-if-check").set_index(["source", "quantity"])
    assert checked.loc[("Simulator (the truth)", "y1"), "after"] == pytest.approx(truth)
    assert b"what_if.edit('treat n2')" in visitor.download("what_if-py").content


def test_units_and_what_if_learn_from_part_runs_and_compare_does_not(visit):
    for page, with_parts in (("units", True), ("what_if", True), ("compare", False)):
        visitor = visit(page, {"size": "100"})
        assert fits.fit_task(Scenario(size=100), quick=True, with_parts=with_parts) in visitor.work.wanted


def test_a_model_that_gave_nothing_loses_to_nobody_and_the_page_says_what_to_change(visit):
    visitor = visit("compare", SMALL | {"bias": "2", "models": ["compositional", "linear"]}).finish(["EM4CI"])
    assert "is closest" in visitor.text
    for key, status in visitor.work.arrived.items():
        if isinstance(fit := status.value, fits.Fit) and fit.model == "compositional":
            blank = fit.predictions.assign(effect=np.nan, note="Unknown: a class")
            fit = replace(fit, predictions=blank, scores=score_effects(blank, blank["truth"]))
            visitor.work.arrived[key] = replace(status, value=fit)
    for page in ("compare", "units"):
        text = visitor.go(page).text
        assert "Unknown: a class" in text and "lower **Bias strength**" in text
        assert "is closest" not in text and not INTERNAL.findall(text)


def test_one_wild_model_does_not_flatten_a_chart():
    tame = pd.Series(np.linspace(0, 10, 50))
    assert shared_range([tame, 1.5 * tame, 1e6 * tame])[1] < 20
    low, high = _tame_range([-10, -11, -9, -12, 3600])
    assert low < -12 and -9 < high < 20


def test_a_failed_fit_shows_its_cause_and_can_be_tried_again(visit, monkeypatch):
    def refuse(*args, **settings):
        raise InputError("Too few units")

    with monkeypatch.context() as broken:
        broken.setattr(fits, "evaluate", refuse)
        visitor = visit("units", SMALL | {"seed": "7"}).finish(SLOW)
    assert "Too few units" in visitor.app.error[0].value
    assert visitor.press("retry-1").finish(SLOW).metrics and not visitor.app.error


def test_several_arms_give_the_best_beside_the_truth_and_follow_the_costs(visit):
    visitor = visit("units", {"domain": "query-settings", "size": "100"}).finish(SLOW)
    domain, truth = get_domain("query-settings"), Scenario("query-settings", size=100).study().truth.bounded
    names, unit = dict(zip(domain.arm_labels, domain.arms, strict=True)), visitor.controls["unit"].value
    choice = visitor.table("best-arms").set_index("unit_id").loc[unit]
    assert f"**{names[choice['arm']]}**" in visitor.text and "The planner would choose" in visitor.text
    assert f"Measured, the best is **{names[truth.loc[unit].idxmin()]}**" in visitor.text

    visitor.set("control", "memory").set("treated", "indexes").finish(SLOW)
    effects = visitor.table("effects").set_index("unit_id")["truth"].dropna()
    np.testing.assert_allclose(effects, (truth["indexes"] - truth["memory"])[effects.index], atol=1e-6)
    for at in range(len(names) - 1):
        visitor.set(f"cost-{at}", 1e9)
    assert set(visitor.finish(SLOW).table("best-arms")["arm"]) == {domain.arm_labels[0]}
    assert "Gap closed" in visitor.go("compare").finish(SLOW).text


def test_two_arms_show_nothing_of_that(visit):
    visitor = visit("units", SMALL).finish(SLOW)
    assert not {"control", "treated", "cost-0"} & set(visitor.controls) and "Which arm" not in visitor.text


def test_where_a_parts_effect_cannot_be_learned_no_part_is_singled_out_or_advised(visit, monkeypatch):
    address = SMALL | {"domain": "branching", "unit": "t00042", "question": "Best use of a budget"}
    visitor = visit("what_if", address | {"unit": "t00041"}).finish(SLOW)
    assert "whatif-treat-best" in {button.key for button in visitor.app.button}
    for name, value in (("parts_interact", True), ("part_effects_known", False)):
        monkeypatch.setattr(Assembly, name, value, raising=False)
    visitor = visit("what_if", address)
    assert "whatif-treat-best" not in {button.key for button in visitor.app.button}
    runs = visitor.app.info[0].value
    assert "runs" in runs and runs in [each.value for each in visitor.go("units").app.info]
    assert "acts most in" not in visitor.text and "Contribution" not in visitor.metrics


def test_a_typed_diagram_and_its_given_box_outlast_a_visit_and_a_reload_and_stay_out_of_the_address(visit):
    visitor = visit("em4ci", {"graph": "typed"}).set(
        "typed-diagram", "age -> dose -> cure; age -> cure; dose [exposure]"
    )
    (given,) = (name for name in visitor.controls if "given" in name)
    visitor = visitor.set(given, ["age"]).go("lessons").reloaded().go("em4ci")
    assert visitor.controls["typed-diagram"].value.startswith("age") and visitor.controls[given].value == ["age"]
    assert visitor.address == {"graph": "typed"}
