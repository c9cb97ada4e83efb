"""The Units and Compare pages in Chromium. Every visitor also checks that no request leaves loopback."""

import io
import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from compcate.experiments import Scenario, evaluate
from compcate.plots.text import number

SMALL = "domain=Synthetic,+branching&size=100"


def headline(tab):
    """The unit's predicted effect, interval and true effect."""
    return tab.get_by_test_id("stMetricValue").all_inner_texts()[:3]


def address(tab):
    return {name: values[0] for name, values in parse_qs(urlsplit(tab.url).query).items()}


def downloaded(tab, name):
    with tab.expect_download() as download:
        tab.locator(f".st-key-download-{name} button").click()
    return pd.read_csv(io.BytesIO(download.value.path().read_bytes()), dtype={"unit_id": str})


def test_sliders_and_a_click_change_the_numbers_on_query_plans(tab):
    tab.goto(f"/?{SMALL}")
    tab.choose("domain", "Quer")
    tab.settle()
    effects = [downloaded(tab, "effects")["effect"].tolist()]
    for slider, steps in (("bias", 8), ("depth", -2)):
        tab.slide(slider, steps)
        tab.settle()
        effects.append(downloaded(tab, "effects")["effect"].tolist())
    assert effects[0] != effects[1] != effects[2]
    assert address(tab)["bias"] == "8"

    panel, seen = tab.locator(".st-key-component"), set()
    for node in list(tab.nodes("tree-0"))[:2]:
        tab.click_node("tree-0", node)
        expect(panel).to_contain_text(f"Node {node}", use_inner_text=True)
        tab.settle()
        seen.add(panel.get_by_test_id("stTable").inner_text())
    assert len(seen) == 2


def test_the_page_shows_the_packages_truth_and_its_url_restores_it(tab, new_tab, server):
    tab.goto(f"/?{SMALL}&bias=3&seed=2&unit=t00007")
    tab.settle()
    truth = Scenario("branching", bias=3, size=100, seed=2).study().truth.units["effect"]
    assert headline(tab)[2] == number(truth["t00007"], signed=True)
    tab.click_node("tree-0", list(tab.nodes("tree-0"))[-1])
    tab.settle()

    other = new_tab(server)
    other.goto(tab.url)
    other.settle()
    assert "node" in address(other)
    assert headline(other) == headline(tab)
    assert other.locator(".st-key-component").inner_text() == tab.locator(".st-key-component").inner_text()

    largest = downloaded(tab, "effects")["unit_id"][0]
    grid = tab.locator(".st-key-unit-list .dvn-scroller")
    grid.hover()
    tab.settle()  # Streamlit's grid can drop a click that comes in the instant of a scroll
    grid.click(position={"x": 40, "y": 50}, delay=100)
    expect(tab.page).to_have_url(re.compile(f"unit={largest}"), timeout=30_000)


def test_a_fresh_server_takes_a_deep_link_and_a_click_in_its_first_second(new_tab, fresh_server):
    linked, hasty = new_tab(fresh_server), new_tab(fresh_server)
    linked.goto(f"/compare?{SMALL}&bias=4&models=Compositional&models=X-learner", wait_until="commit")
    hasty.goto(f"/compare?{SMALL}&bias=4", wait_until="commit")
    hasty.get_by_role("link", name="Units").click()

    linked.settle()
    expect(linked.locator(".st-key-bias")).to_contain_text("4")
    scores = downloaded(linked, "comparison")
    assert scores["model"].tolist() == ["Compositional", "X-learner"]
    assert (scores["seconds"] > 0).all()
    plotted = downloaded(linked, "x-learner")
    assert scores["pehe"][1] == pytest.approx(((plotted["effect"] - plotted["truth"]) ** 2).mean())

    hasty.settle()
    assert hasty.nodes("tree-0")
    assert address(hasty).items() >= {"bias": "4", "size": "100"}.items()


def test_the_scenario_outlasts_a_visit_to_every_page(tab):
    tab.goto(f"/?{SMALL}&bias=3&seed=2&depth=5")
    tab.settle()
    before, links = headline(tab), tab.get_by_test_id("stTopNavLink")
    for position in [*range(1, links.count()), 0]:
        title = tab.locator("h1").inner_text()
        links.nth(position).click()
        expect(tab.locator("h1").first).not_to_have_text(title)
    tab.settle()
    assert headline(tab) == before
    assert address(tab).items() >= {"bias": "3", "seed": "2", "depth": "5", "size": "100"}.items()


def test_a_sweep_draws_a_point_for_each_setting_and_seed(tab):
    tab.goto(f"/compare?{SMALL}&models=Compositional,+linear&view=Sweeps&seeds=2")
    tab.settle()
    points = downloaded(tab, "sweep-bias")
    assert points.groupby("bias")["r2"].count().to_dict() == dict.fromkeys(range(0, 11, 2), 2)
    expect(tab.locator(".st-key-chart-sweep-bias .scatterlayer .point")).to_have_count(6)


def test_a_reload_in_mid_fit_ends_with_the_same_numbers(tab):
    tab.goto(f"/?{SMALL}&seed=41&unit=t00003")
    tab.locator(".st-key-progress-card").wait_for()
    tab.reload()
    tab.settle()
    alone = evaluate(Scenario("branching", size=100, seed=41), "compositional").predictions
    assert headline(tab)[0] == number(alone.loc["t00003", "effect"], signed=True)
