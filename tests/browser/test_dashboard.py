"""The Units and Compare pages in Chromium. Every visitor also checks that no request leaves loopback."""

import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from compcate.experiments import Scenario, evaluate
from compcate.plots.text import number

SMALL = "domain=branching&size=100"
PROJECTOR = {"width": 1280, "height": 720}


def headline(tab):
    """The unit's predicted effect, interval and true effect."""
    return tab.get_by_test_id("stMetricValue").all_inner_texts()[:3]


def address(tab):
    return {name: values[0] for name, values in parse_qs(urlsplit(tab.url).query).items()}


def downloaded(tab, name):
    return pd.read_csv(tab.download(name).path(), dtype={"unit_id": str})


def open_units(tab, query):
    tab.goto(f"/?{query}")
    tab.locator(".st-key-unit-list tbody tr").first.wait_for()
    tab.pause()


def test_the_first_screen_holds_the_sentence_and_the_whole_tree_and_answers_to_the_keyboard(new_tab, server, hold):
    tab = new_tab(server, viewport=PROJECTOR)
    open_units(tab, "size=100")
    frame, panel = tab.locator(".st-key-tree-0 .frame"), tab.locator(".st-key-component")
    box = frame.bounding_box()
    assert tab.locator(".st-key-sentence").bounding_box()["y"] < box["y"] < box["y"] + box["height"] <= 720
    nodes = tab.nodes("tree-0")
    assert all(box["y"] < y < box["y"] + box["height"] for _, y in nodes.values())
    top = re.search(r"acts most in .* \((\w+)\)", tab.locator(".st-key-sentence").inner_text())[1]
    expect(panel).to_contain_text(f"Node {top}")

    frame.press("ArrowLeft")
    expect(panel).to_contain_text(f"Node {list(nodes)[list(nodes).index(top) - 1]}")
    tab.get_by_role("button", name="Error").press("Enter")
    expect(tab.page).to_have_url(re.compile("sort=error"))
    expect(tab.get_by_role("button", name="Error")).to_be_focused()
    tab.slide("bias", 2)
    expect(tab.page).to_have_url(re.compile("bias=2"))
    tab.pause()
    expect(tab.control("bias").get_by_role("slider")).to_be_focused()


def test_a_heading_only_sorts_and_a_row_always_opens_its_unit(tab, hold):
    open_units(tab, f"{SMALL}&unit=t00007&node=n2")
    truth = Scenario("branching", size=100).study().truth.units["effect"]
    assert headline(tab)[2] == number(truth["t00007"], signed=True)
    tab.get_by_role("columnheader", name="True effect").click()
    row = tab.locator(".st-key-unit-list tbody tr").first
    expect(row).to_contain_text(truth.idxmin())
    assert (address(tab)["unit"], address(tab)["node"]) == ("t00007", "n2")
    for _ in range(2):
        row.click()
        expect(tab.page).to_have_url(re.compile(f"unit={truth.idxmin()}"))
        assert "node" not in address(tab)
        tab.go_back()
        expect(tab.control("unit").get_by_role("combobox")).to_have_value("t00007")

    tab.reload()
    expect(row).to_contain_text(truth.idxmin())
    tab.choose("domain", "parallel")
    expect(tab.page).to_have_url(re.compile("domain=parallel"))
    assert not {"unit", "node"} & set(address(tab))


def test_results_for_other_settings_are_labelled_and_not_handed_out(tab, hold):
    open_units(tab, SMALL)
    hold("fit")
    files = []
    tab.on("download", lambda file: files.append(file))
    tab.control("seed").locator("input").fill("41")  # and no Enter
    tab.locator(".st-key-download-effects button").click(force=True)
    expect(tab.get_by_text("Updating.")).to_be_in_viewport()
    expect(tab.locator(".st-key-download-effects button:visible")).to_be_disabled()
    tab.pause()
    assert not files

    tab.reload()
    hold("overlap")
    expect(tab.get_by_test_id("stMetricValue").nth(1)).to_contain_text(" to ")
    file = tab.download("effects")
    table = pd.read_csv(file.path(), index_col="unit_id")
    alone = evaluate(Scenario("branching", size=100, seed=41), "compositional").predictions
    assert table["effect"].to_dict() == pytest.approx(alone["effect"].to_dict(), rel=1e-4, abs=1e-6)
    assert "seed41" in file.suggested_filename and "seed: 41" in table["made_from"].iloc[0]


def test_a_fresh_server_takes_an_old_deep_link_and_a_click_in_its_first_second(new_tab, fresh_server):
    linked, hasty = new_tab(fresh_server), new_tab(fresh_server)
    link = "/compare?domain=Synthetic,+branching&size=100&bias=4"
    linked.goto(f"{link}&models=Compositional&models=Random+forest", wait_until="commit")
    hasty.goto(link, wait_until="commit")
    hasty.get_by_role("link", name="Units").click()

    expect(linked.locator(".st-key-scores").get_by_role("cell", name="done")).to_have_count(2)
    expect(linked.control("bias")).to_contain_text("4")
    scores = downloaded(linked, "comparison").set_index("model")
    assert (scores["seconds"] > 0).all()
    plotted = downloaded(linked, "random-forest")
    assert scores["pehe"]["Random forest"] == pytest.approx(((plotted["effect"] - plotted["truth"]) ** 2).mean())

    assert hasty.nodes("tree-0")
    assert address(hasty).items() >= {"bias": "4", "size": "100"}.items()


def test_a_sweep_draws_a_point_for_each_setting_and_seed(tab):
    tab.goto(f"/compare?{SMALL}&models=Compositional,+linear&view=Sweeps&seeds=2")
    tab.settle()
    points = downloaded(tab, "sweep-bias")
    assert points.groupby("bias")["r2"].count().to_dict() == dict.fromkeys(range(0, 11, 2), 2)
    expect(tab.locator(".st-key-chart-sweep-bias .scatterlayer .point")).to_have_count(6)
    toolbar, legend = (
        tab.locator(f".st-key-chart-sweep-bias .{name}").bounding_box() for name in ("modebar", "legend")
    )
    assert toolbar["y"] > legend["y"] + legend["height"]
