"""The Your data page in Chromium: from an upload to the downloads, with names that try to be markup."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

CLASSES = ["<b>bold</b>", "</script><script>throw 1</script>", "**x**", "=1+1"]
UNIT = "=<b>job</b> **{}**"


def hostile_table():
    """Chains of one part of each class, as a German spreadsheet saves them. Treatment adds 2 to each part."""
    rng, rows = np.random.default_rng(0), []
    for unit in range(80):
        for node, name in enumerate(CLASSES):
            size, arm = rng.uniform(1, 5), ("*old*", "<i>new</i>")[unit % 2]
            time = size + 2 * (unit % 2) + rng.normal(0, 0.01)
            rows.append((UNIT.format(unit), f"n{node}", f"n{node - 1}" if node else "", name, arm, time, size, time))
    columns = ["Job", "Node ID", "Parent ID", "Component", "Treatment", "Outcome", "<b>size</b>", "heat"]
    return ("Runs\n" + pd.DataFrame(rows, columns=columns).to_csv(sep=";", decimal=",", index=False)).encode("cp1252")


def upload(tab, key, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    tab.locator(f".st-key-{key} input[type=file]").set_input_files(file)


def choose(tab, name, option):
    tab.control(name).scroll_into_view_if_needed()  # beforehand, since scrolling closes an open list
    tab.pause()
    tab.choose(name, option)
    tab.locator("h1").click()


def downloaded(tab, label):
    with tab.expect_download() as download:
        tab.get_by_role("button", name=label).first.click()
    return download.value.path().read_bytes()


def table(tab, label):
    return pd.read_csv(io.BytesIO(downloaded(tab, label)))


def assert_names_stay_text(tab, tree):
    frame = tab.locator(f".st-key-{tree} .frame:has(canvas)")
    frame.scroll_into_view_if_needed()
    titles = frame.evaluate("frame => frame.network.body.data.nodes.get().map(n => n.title.textContent ?? n.title)")
    assert [title.split(" (n")[0] for title in titles] == CLASSES
    assert tab.locator("b:text-is('bold'), b:text-is('job'), i:text-is('new'), em:text-is('old')").count() == 0
    assert tab.locator("strong:text-is('x')").count() == 0


def test_an_upload_is_mapped_trained_and_downloaded_with_its_names_as_text(tab, new_tab, server, hold):
    hold("Compositional: ")  # the sample's fits
    tab.goto("/your-data")
    upload(tab, "own-table", "first.csv", hostile_table() + b"\n")
    expect(tab.get_by_text("say which of your columns is")).to_contain_text("unit_id")
    choose(tab, "own-column-unit_id", "Job")
    expect(tab.get_by_text("say which arm is control")).to_be_visible()
    choose(tab, "own-control", "*old*")
    choose(tab, "own-ignore", "heat")
    upload(tab, "own-table", "**runs**.csv", hostile_table())  # the answers hold for this file too
    tab.pause()
    expect(tab.locator(".st-key-own-train button")).to_be_disabled()
    assert_names_stay_text(tab, "own-tree-0")
    tab.get_by_text("The sum of its parts").click()
    tab.control("own-better").get_by_text("Lower").click()
    choose(tab, "own-model", "Compositional, linear")
    hold(": fit", "Compositional: quick", "overlap")
    tab.locator(".st-key-own-train button").click()
    expect(tab.get_by_text("This is a quick first fit")).to_be_visible()

    tab.reload()
    expect(tab.get_by_text("This is a quick first fit")).to_be_visible()
    expect(tab.control("own-ignore")).to_contain_text("heat")
    hold("Compositional: fit", "overlap")
    effects, parts = table(tab, "Effects (CSV)"), table(tab, "Components (CSV)")
    assert effects["unit_id"].tolist() == ["'" + UNIT.format(unit) for unit in range(80)]
    assert effects["effect"].to_numpy() == pytest.approx(8, abs=0.1)
    assert re.search(r"\*\*runs\*\*.csv.*left out: heat; model: Compositional, linear", effects["made_from"][0])
    assert parts["component"][:4].tolist() == [*CLASSES[:3], "'=1+1"]
    assert_names_stay_text(tab, "tree-0")
    for node, name in enumerate(CLASSES):
        tab.click_node("tree-0", f"n{node}")
        expect(tab.locator(".st-key-component h3")).to_have_text(re.compile("\u2060?".join(map(re.escape, name))))
    assert tab.url.endswith("/your-data")
    assert tab.get_by_role("button", name="Download as CSV").count() == 0  # Streamlit's own, which escapes nothing
    model = downloaded(tab, "Model file")

    tab.locator(".st-key-to-units button").click()
    expect(tab.get_by_test_id("stSidebar")).to_contain_text("80 units from **runs**.csv")
    expect(tab.get_by_test_id("stMetricValue").first).to_contain_text(re.compile(r"^\+(8\.|7\.)"))
    tab.choose("chosen-unit", "job")
    tab.pause()
    assert tab.url.endswith("?domain=own")

    other = new_tab(server)
    other.goto("/your-data?have=Saved+model")
    other.get_by_text("This is a sample").wait_for()
    assert "runs" not in other.locator("body").inner_text()
    upload(other, "own-model-units", "runs.csv", hostile_table())
    upload(other, "own-model-file", "model.compcate", model)
    np.testing.assert_allclose(table(other, "Effects (CSV)")["effect"], effects["effect"], rtol=1e-5)
