"""The What if page in Chromium, while a fit is pending and the page keeps being redrawn."""

import pandas as pd
from playwright.sync_api import expect


def test_the_edits_are_exactly_those_that_were_made_and_outlast_a_reload_and_a_visit(tab, hold):
    tab.goto("/what-if?domain=branching&size=100")
    answer, history = tab.locator(".st-key-whatif-answer"), tab.locator(".st-key-whatif-history")
    root, first, second, *_ = tab.nodes("whatif-tree-0")
    unedited = answer.inner_text()
    for node in (first, second, root):
        tab.choose("whatif-node", f"({node})")
    tab.pause()
    assert "edit=" not in tab.url and answer.inner_text() == unedited

    tab.control("whatif-value").locator("input").fill("0.25")
    tab.click_node("whatif-tree-0", first)  # which also commits the value, for the node that it was typed for
    expect(history).to_have_text(f"set {root} x 0.25")
    tab.get_by_role("tab", name="Treatment").click()
    tab.locator(".st-key-whatif-treat button").click()
    expect(history).to_contain_text("treat")
    tab.click_node("whatif-tree-0", second)
    tab.get_by_role("tab", name="Structure").click()
    tab.choose("whatif-action", "Remove it and all")
    tab.pause()
    tab.locator(".st-key-whatif-apply button").click()
    edits = [f"set {root} x 0.25", f"treat {first}", f"remove-subtree {second}"]
    expect(history).to_have_text("\n".join(edits))
    tab.pause()
    edited = answer.inner_text()
    assert edited != unedited and second not in tab.nodes("whatif-tree-0")

    tab.get_by_role("link", name="Hidden confounding").click()
    tab.control("strength").wait_for()
    tab.reload()
    tab.control("strength").wait_for()
    tab.get_by_role("link", name="What if").click()
    expect(answer).to_have_text(edited, use_inner_text=True)
    tab.get_by_role("button", name="Download").first.click()
    assert f"what_if.edit('treat {first}')" in tab.download("what_if-py").path().read_text()
    tab.keyboard.press("Escape")

    tab.get_by_role("tab", name="Best use of a budget").click()
    tab.locator(".st-key-download-budget button").wait_for()
    tab.control("budget").locator("input").fill("2")  # and no Enter
    budgets = pd.read_csv(tab.download("budget").path())
    assert budgets["budget"].tolist() == [1, 2] and budgets["made_from"][0].endswith("budget: 2")

    tab.get_by_role("tab", name="Check it").click()
    expect(tab.get_by_role("row").filter(has_text="Simulator")).to_be_visible()
    tab.locator(".st-key-whatif-undo button").click()
    tab.pause()
    expect(history).to_have_text("\n".join(edits[:2]))
    tab.locator(".st-key-whatif-reset button").click()
    expect(answer).to_have_text(unedited, use_inner_text=True)
    tab.pause()
    assert "edit=" not in tab.url
