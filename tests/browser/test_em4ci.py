"""The EM4CI page, and EM4CI on the Compare page, in Chromium."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from compcate.em4ci.benchmarks import benchmark, random_network
from compcate.experiments import Scenario
from tests.em4ci.enumeration import true_effect


def downloaded(tab, name):
    return pd.read_csv(tab.download(name).path())


def test_the_page_opens_where_naive_is_wrong_and_bounds_the_bow(tab):
    tab.goto("/em4ci")
    tab.settle()
    diagram, query = benchmark("front-door")
    assert set(tab.nodes("diagram")) == set(diagram.parents)
    answer, truth = downloaded(tab, "em4ci-answer"), true_effect(random_network(diagram, seed=2), query).ravel()
    assert np.abs(answer["probability"] - truth).mean() < np.abs(answer["naive answer"] - truth).mean() / 3
    expect(tab.locator(".katex").first).to_be_visible()
    expect(tab.locator(".st-key-chart-k-hyp-mad .scatterlayer .point")).to_have_count(5)
    assert downloaded(tab, "em4ci-restarts")["restart"].nunique() == 8

    tab.choose("graph", "Bow")
    tab.settle()
    expect(tab.get_by_test_id("stAlert")).to_contain_text('Not identifiable. "X" and "Y" share a hidden cause')
    effect, restarts = downloaded(tab, "bounds").iloc[0], downloaded(tab, "bounds-restarts").query("fits")
    bow, query = benchmark("bow")
    assert effect.lower < np.diff(true_effect(random_network(bow, seed=2), query)[:, 1]) < effect.upper
    assert [effect.upper - effect.lower, np.ptp(restarts.effect)] == pytest.approx([1, 1], abs=0.05)
    expect(tab.locator(".st-key-chart-bounds-restarts")).to_contain_text("truth")


def test_a_typed_diagram_keeps_its_names_as_text_survives_a_reload_and_a_cycle_is_named(tab):
    tab.goto("/em4ci?graph=Type+your+own&sweep_to=4")
    tab.settle()
    box = tab.control("typed-diagram").locator("textarea")
    box.fill('"<b>x</b>" -> "**m**" -> "=1+1"; "<b>x</b>" <-> "=1+1"')
    box.press("Control+Enter")
    expect(tab.get_by_test_id("stAlert").first).to_contain_text("**m**")
    tab.settle()
    assert list(downloaded(tab, "em4ci-answer"))[:2] == ["<b>x</b>", "'=1+1"]
    expect(tab.locator(".st-key-chart-em4ci-answer")).to_contain_text("do(<b>x</b>=0)")
    assert "x" not in tab.url.partition("?")[2]

    tab.control("private-typed-given").scroll_into_view_if_needed()  # scrolling would close its open list
    tab.settle()
    tab.choose("private-typed-given", "**m**")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("heading", name="**m**)?")).to_be_visible()
    tab.reload()
    expect(tab.get_by_role("heading", name="**m**)?")).to_be_visible()
    expect(box).to_have_value('"<b>x</b>" -> "**m**" -> "=1+1"; "<b>x</b>" <-> "=1+1"')

    box.fill("A -> B -> A")
    box.press("Control+Enter")
    expect(tab.get_by_test_id("stAlert").first).to_contain_text("cycle")


def test_your_data_reads_counts_names_a_missing_edge_and_bounds_what_is_not_identifiable(tab):
    """With z recorded, P(y | do(x = NA)) is (.8 + .4) / 2, where the samples show .7 at first sight."""
    counts = {"NA;01;True": 240, "NA;01;None": 60, "NA;02;True": 40, "NA;02;None": 60}
    counts |= {"b;01;True": 50, "b;01;None": 50, "b;02;True": 60, "b;02;None": 240}
    table = "X;Z;Y;n\n" + "".join(f"{row};{n}\n" for row, n in counts.items())

    def typed(name, text):
        box = tab.control(name).get_by_role("textbox")
        box.fill(text)
        box.press("Control+Enter")

    tab.goto("/your-data?have=Diagram+and+samples")
    typed("own-diagram-text", "z -> x -> y; z -> y; x [exposure]; y [outcome]")
    expect(tab.get_by_text("Add the samples")).to_be_visible()
    file = {"name": "cases.csv", "mimeType": "text/csv", "buffer": table.encode()}
    tab.locator(".st-key-own-cases input[type=file]").set_input_files(file)
    expect(tab.get_by_text("could be a state or a missing value")).to_be_visible()
    tab.get_by_text("How to read the samples").click()
    typed("own-missing", '""')
    expect(tab.get_by_text("800 samples")).to_be_visible()
    tab.settle()
    answer = pd.read_csv(tab.download("em4ci-answer").path(), dtype=str, keep_default_na=False)
    assert float(answer.set_index(["x", "y"]).loc[("NA", "True"), "probability"]) == pytest.approx(0.6, abs=0.01)

    typed("own-diagram-text", "z -> x -> y; x [exposure]; y [outcome]")
    expect(tab.get_by_text('They reject that "z" and "y" are independent given "x"')).to_be_visible()
    typed("own-diagram-text", "x -> y; x <-> y")
    expect(tab.locator(".st-key-chart-bounds")).to_be_visible()
    tab.settle()
    assert downloaded(tab, "bounds").loc[0, ["lower", "upper"]].tolist() == pytest.approx(
        [(280 - 110 - 400) / 800, (280 - 110 + 400) / 800]
    )


def test_compare_sets_em4ci_beside_the_others_on_the_average_effect_only(tab):
    tab.goto("/compare?domain=Synthetic,+branching&size=100&bias=4&models=Compositional")
    tab.settle()
    assert set(tab.nodes("average-diagram")) == {"whole unit", "depth", "treatment", "outcome"}
    table = downloaded(tab, "average-effects").set_index("model")
    truth = Scenario("branching", bias=4, size=100).study().truth.units["effect"].mean()
    assert (table["average_effect"] - table["error"]).tolist() == pytest.approx([truth] * 3)
    assert abs(table["error"]["Compositional"]) == pytest.approx(downloaded(tab, "comparison")["ate_error"][0])
    assert table["per_unit_effects"]["EM4CI"] == "not applicable"
    expect(tab.locator(".st-key-chart-average-k-hyp .point")).to_have_count(5)
    expect(tab.get_by_text("binning alone causes")).to_be_visible()
