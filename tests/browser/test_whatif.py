"""The What if page in Chromium."""

import io
from urllib.parse import urlencode

import pandas as pd
from playwright.sync_api import expect

from compcate import Units
from compcate.experiments import Scenario
from compcate.plots.text import number

PAGE = "/what-if?domain=Synthetic,+branching&size=100"


def answer(tab):
    return tab.locator(".st-key-whatif-answer").inner_text()


def press(tab, key):
    tab.locator(f".st-key-whatif-{key} button").click()
    tab.settle()


def open_tab(tab, name):
    tab.get_by_role("tab", name=name, exact=True).click()
    tab.settle()


def downloaded(tab, name):
    with tab.expect_download() as download:
        tab.locator(f".st-key-download-{name} button").click()
    return download.value.path().read_text()


def test_edits_outlast_a_reload_and_the_simulator_checks_them(tab):
    tab.goto(PAGE)
    tab.settle()
    answers, (root, first, second, *_) = [answer(tab)], tab.nodes("whatif-tree-0")

    tab.click_node("whatif-tree-0", root)
    tab.settle()
    tab.locator(".st-key-whatif-value input").fill("0.25")
    tab.locator(".st-key-whatif-value input").press("Enter")
    tab.settle()
    answers.append(answer(tab))

    tab.click_node("whatif-tree-0", first)
    open_tab(tab, "Treatment")
    press(tab, "treat")
    answers.append(answer(tab))

    tab.click_node("whatif-tree-0", second)
    open_tab(tab, "Structure")
    tab.choose("whatif-action", "Remove it and all")
    tab.settle()
    press(tab, "apply")
    answers.append(answer(tab))
    assert len(set(answers)) == 4
    assert second not in tab.nodes("whatif-tree-0")

    tab.reload()
    tab.settle()
    assert answer(tab) == answers[-1]
    edits = tab.locator(".st-key-whatif-history").inner_text().split("\n")
    assert edits == [f"set {root} x 0.25", f"treat {first}", f"remove-subtree {second}"]

    tab.get_by_role("button", name="Download").first.click()
    table = pd.read_csv(io.StringIO(downloaded(tab, "what-if-units")), keep_default_na=False)
    assert f"what_if.edit('treat {first}')" in downloaded(tab, "what_if-py")
    tab.keyboard.press("Escape")
    treated = Scenario("branching").system.simulate(Units.from_pandas(table), table["treatment"].to_numpy() == 1)
    tab.get_by_role("tab", name="Check it").click()
    tab.locator(".st-key-whatif-simulate button").click()
    expect(tab.get_by_role("row").filter(has_text="Simulator")).to_contain_text(number(treated[0]))
    expect(tab.get_by_text("cannot treat some parts only")).to_be_visible()
    open_tab(tab, "This very run")

    press(tab, "undo")
    assert answer(tab) == answers[-2]
    press(tab, "reset")
    assert answer(tab) == answers[0]
    assert "edit=" not in tab.url


def test_a_link_with_a_bad_edit_keeps_those_before_it_and_names_the_cause(tab):
    edits = ["set n1 x 1", "remove '<b>**gone**</b>'", "treat n1"]
    tab.goto(f"{PAGE}&node=nowhere&{urlencode({'edit': edits}, doseq=True)}")
    tab.settle()
    expect(tab.locator(".st-key-whatif-editor")).to_contain_text('no node "<b>**gone**</b>"')
    assert tab.locator(".st-key-whatif-history").inner_text() == "set n1 x 1"

    edited, unit = answer(tab), tab.locator(".st-key-unit").get_by_role("combobox")
    opening = unit.input_value()
    for name, same in (("t00001", False), (opening, True)):
        unit.fill(name)
        tab.get_by_role("option", name=name).click()
        tab.settle()
        assert (answer(tab) == edited, "edit=" in tab.url) == (same, same)
