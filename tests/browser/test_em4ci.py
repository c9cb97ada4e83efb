"""The EM4CI page, and EM4CI on the Compare page, in Chromium."""

import io

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from compcate.em4ci.benchmarks import benchmark, random_network
from compcate.experiments import Scenario
from tests.em4ci.enumeration import true_effect


def downloaded(tab, name):
    with tab.expect_download() as download:
        tab.locator(f".st-key-download-{name} button").click()
    return pd.read_csv(io.BytesIO(download.value.path().read_bytes()))


def test_the_page_opens_where_naive_is_wrong_and_refuses_the_bow(tab):
    tab.goto("/em4ci")
    tab.settle()
    diagram, query = benchmark("front-door")
    answer, truth = downloaded(tab, "em4ci-answer"), true_effect(random_network(diagram, seed=2), query).ravel()
    assert np.abs(answer["probability"] - truth).mean() < np.abs(answer["naive answer"] - truth).mean() / 3
    assert set(tab.nodes("diagram")) == set(diagram.parents)
    expect(tab.locator(".katex").first).to_be_visible()
    expect(tab.locator(".st-key-chart-k-hyp-mad .scatterlayer .point")).to_have_count(5)
    assert downloaded(tab, "em4ci-restarts")["restart"].nunique() == 8

    tab.choose("graph", "Bow")
    tab.settle()
    expect(tab.get_by_test_id("stAlert")).to_contain_text("Not identifiable")
    expect(tab.get_by_test_id("stPlotlyChart")).to_have_count(0)


def test_a_typed_diagram_keeps_its_names_as_text_and_a_cycle_is_named(tab):
    tab.goto("/em4ci?graph=Type+your+own&sweep_to=4")
    tab.settle()
    box = tab.locator(".st-key-typed-diagram textarea")
    box.fill('"<b>x</b>" -> "**m**" -> "=1+1"; "<b>x</b>" <-> "=1+1"')
    box.press("Control+Enter")
    expect(tab.get_by_test_id("stAlert").first).to_contain_text("**m**")
    tab.settle()
    assert list(downloaded(tab, "em4ci-answer"))[:2] == ["<b>x</b>", "'=1+1"]
    expect(tab.locator(".st-key-chart-em4ci-answer")).to_contain_text("do(<b>x</b>=0)")
    assert "x" not in tab.url.partition("?")[2]

    box.fill("A -> B -> A")
    box.press("Control+Enter")
    expect(tab.get_by_test_id("stAlert").first).to_contain_text("cycle")


def test_compare_sets_em4ci_beside_the_others_on_the_average_effect_only(tab):
    tab.goto("/compare?domain=Synthetic,+branching&size=100&bias=4&models=Compositional")
    tab.settle()
    table = downloaded(tab, "average-effects").set_index("model")
    truth = Scenario("branching", bias=4, size=100).study().truth.units["effect"].mean()
    assert (table["average_effect"] - table["error"]).tolist() == pytest.approx([truth] * 3)
    assert abs(table["error"]["Compositional"]) == pytest.approx(downloaded(tab, "comparison")["ate_error"][0])
    assert table["per_unit_effects"]["EM4CI"] == "not applicable"
    assert set(tab.nodes("average-diagram")) == {"whole unit", "depth", "treatment", "outcome"}
    expect(tab.locator(".st-key-chart-average-k-hyp .point")).to_have_count(5)
    expect(tab.get_by_text("binning alone causes")).to_be_visible()
