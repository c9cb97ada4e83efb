"""The shops' truth, and the worlds that the lessons do not visit."""

from dataclasses import replace

import pytest

from compcate.domains.shops import Shops, records
from compcate.errors import InputError
from compcate.experiments.hidden_confounding import UNITARY, WORLDS, MethodResult, estimate, explanation, verdict

METHODS = ("compositional", "front-door", "em4ci")


def gap(shops, column):
    means = records(shops.observe(200_000, 0)).groupby("advert")[column].mean()
    return means[1] - means[0]


@pytest.mark.parametrize("discount", [False, True])
def test_the_truth_is_what_an_experiment_finds(discount):
    truth = Shops(7, 3, discount).new_shops(50_000, 0)[1].mean()
    assert gap(Shops(0, discount=discount), "sales") == pytest.approx(truth, abs=4)


def test_skill_confounds_sales_and_not_baskets_and_is_not_recorded():
    assert gap(Shops(5, 4), "baskets") == pytest.approx(gap(Shops(0), "baskets"), abs=0.3)
    assert gap(Shops(5, 4), "sales") > 1.8 * gap(Shops(0), "sales")
    assert list(Shops().observe(10, 0).covariates) == ["street", "choice", "price"]


@pytest.mark.parametrize(
    ("name", "expected", "headline"),
    [
        ("Nothing hidden", ["right", "right", "right"], "Every method is right."),
        ("Wrong diagram", ["right", "too low", "too low"], "Only the compositional model is right."),
        ("No way through", ["too high", "refuses", "refuses"], "No method gives the right answer."),
    ],
)
def test_who_is_right_in_each_world(name, expected, headline):
    found = [estimate(WORLDS[name], method) for method in METHODS]
    assert [each.judgement for each in found] == expected
    assert verdict(found)[0] == headline


def test_the_true_diagram_mends_the_wrong_one():
    wrong = WORLDS["Wrong diagram"]
    mended = replace(wrong, assumed=wrong.actual, size=3000)
    assert [estimate(mended, method).right for method in ("front-door", "em4ci")] == [True, True]
    assert "they miss" in explanation(wrong) and "miss" not in explanation(mended)


@pytest.mark.parametrize("settings", [{"strength": 11}, {"states": 1}, {"states": 2.5}])
def test_settings_out_of_range_are_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} is"):
        Shops(**settings)


def test_a_method_that_is_called_right_is_not_then_blamed():
    world = WORLDS["No way through"]
    close, far = ([MethodResult(name, 100, found) for name in (UNITARY, "compositional")] for found in (105, 200))
    assert "credit the advert" in explanation(world, far) and "credit the advert" not in explanation(world, close)
