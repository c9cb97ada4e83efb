"""The Your data page in Chromium: from an upload to the downloads, with names that try to be markup."""

import io
import json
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


def choose(tab, key, option):
    """These widgets' keys end in a number that stands for the file's columns."""
    box = tab.locator(f"[class*=st-key-{key}-]").get_by_role("combobox")
    tab.settle()
    box.scroll_into_view_if_needed()  # beforehand, since scrolling closes an open list
    tab.settle()
    box.click()
    tab.get_by_role("option", name=option).first.click()
    tab.locator("h1").click()
    tab.settle()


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


def test_an_upload_is_mapped_trained_and_downloaded_with_its_names_as_text(tab, new_tab, server):
    tab.goto("/your-data")
    upload(tab, "own-table", "**runs**.csv", hostile_table())
    expect(tab.get_by_text("say which of your columns is")).to_contain_text("unit_id")
    choose(tab, "own-column-unit_id", "Job")
    expect(tab.get_by_text("say which arm is control")).to_be_visible()
    choose(tab, "own-control", "*old*")
    choose(tab, "own-ignore", "heat")
    expect(tab.locator(".st-key-own-train button")).to_be_disabled()
    assert_names_stay_text(tab, "own-tree-0")
    tab.get_by_text("The sum of its parts").click()
    tab.settle()
    tab.locator(".st-key-own-better").get_by_text("Lower").click()
    choose(tab, "own-model", "Compositional, linear")
    tab.locator(".st-key-own-train button").click()

    effects, parts = table(tab, "Effects (CSV)"), table(tab, "Components (CSV)")
    assert effects["unit_id"].tolist() == ["'" + UNIT.format(unit) for unit in range(80)]
    assert effects["effect"].to_numpy() == pytest.approx(8, abs=0.1)
    assert parts["component"][:4].tolist() == [*CLASSES[:3], "'=1+1"]
    assert_names_stay_text(tab, "tree-0")
    for node, name in enumerate(CLASSES):
        tab.click_node("tree-0", f"n{node}")
        tab.settle()
        assert tab.locator(".st-key-component h3").inner_text().replace("\u2060", "").strip() == name
    assert "node=" not in tab.url
    assert tab.get_by_role("button", name="Download as CSV").count() == 0  # Streamlit's own, which escapes nothing
    model = downloaded(tab, "Model file")
    assert b"heat" not in model

    tab.get_by_test_id("stPageLink").get_by_text("Units").click()
    expect(tab.get_by_test_id("stSidebar")).to_contain_text("80 units from **runs**.csv")
    expect(tab.get_by_test_id("stMetricValue").first).to_contain_text(re.compile(r"^\+(8\.0|7\.9)"))
    tab.choose("private-unit", "job")
    tab.settle()
    assert "unit=" not in tab.url
    tab.get_by_role("link", name="Your data").click()
    assert table(tab, "Effects (CSV)").equals(effects)
    tab.get_by_role("tab", name="New units").click()
    upload(tab, "own-new", "new.csv", b"\n".join(hostile_table().splitlines()[:10]))
    expect(tab.get_by_test_id("stMetricValue").first).to_have_text("2")

    other = new_tab(server)
    other.goto("/your-data?have=Saved+model")
    upload(other, "own-model", "cut.compcate", model[:-9])
    expect(other.get_by_test_id("stAlert")).to_contain_text("cut.compcate: is damaged")
    assert "runs" not in other.locator("body").inner_text()
    upload(other, "own-model-units", "runs.csv", hostile_table())
    choose(other, "own-saved-column-unit_id", "Job")
    choose(other, "own-saved-control", "*old*")
    upload(other, "own-model", "model.compcate", model)
    np.testing.assert_allclose(table(other, "Effects (CSV)")["effect"], effects["effect"], rtol=1e-5)


def plans(arm, queries):
    """A scan takes cost/10 ms. Treatment puts an index scan, at a tenth of the cost, in its place."""
    lines = []
    for query in queries:
        cost = (100 + 10 * query) / 10**arm
        node = {"Node Type": ("Seq Scan", "Index Scan")[arm], "Relation Name": "t", "Plan Rows": 5, "Plan Width": 4}
        node |= {"Startup Cost": 0, "Total Cost": cost, "Actual Total Time": cost / 10, "Actual Loops": 1}
        plan = [{"Plan": node | {"Actual Rows": 5, "Actual Startup Time": 0}, "Execution Time": cost / 10 + 0.01}]
        lines.append(json.dumps({"query_id": f"q{query}", "query": f"select {query}", "plan": plan}))
    return "\n".join(lines).encode()


def test_uploaded_plans_list_the_unpaired_and_answer_for_a_pasted_pair(tab):
    tab.goto("/your-data?have=Many+plans")
    upload(tab, "own-control", "before.jsonl", plans(0, range(41)))
    expect(tab.get_by_text("needs plans from both arms")).to_be_visible()
    upload(tab, "own-treated", "after.jsonl", plans(1, range(40)))
    expect(tab.get_by_text("Queries that stayed unpaired: 1", exact=True)).to_be_visible()
    choose(tab, "own-plans-model", "Compositional, linear")
    tab.locator(".st-key-own-train button").click()
    effects = table(tab, "Effects (CSV)").set_index("unit_id")
    assert effects.loc["q10", "effect"] == pytest.approx(-18, rel=0.1)
    assert effects.loc["q10", "query"] == "select 10"
    assert np.isnan(effects.loc["q40", "effect"]) and effects.loc["q40", "note"].startswith("Missing")

    tab.get_by_text("One query", exact=True).click()
    pair = {"control": "Seq Scan on t  (cost=0.00..300.00", "treated": "Index Scan using i on t  (cost=0.00..30.00"}
    for arm, plan in pair.items():
        box = tab.locator(f".st-key-own-pair-{arm} textarea")
        box.fill(plan + " rows=5 width=4)")
        box.press("Control+Enter")
        tab.settle()
    expect(tab.get_by_text("The times are those of")).to_contain_text("your server")
    times = tab.locator(".st-key-own-pair-answer").get_by_test_id("stMetricValue").all_inner_texts()[:2]
    assert [float(time.removesuffix(" ms")) for time in times] == pytest.approx([30, 3], rel=0.1)


def test_a_typed_diagram_and_uploaded_samples_give_the_adjusted_answer(tab):
    """With z recorded, P(y | do(x = NA)) is (.8 + .4) / 2, where the samples show .7 at first sight."""
    counts = {"NA;01;True": 240, "NA;01;None": 60, "NA;02;True": 40, "NA;02;None": 60}
    counts |= {"b;01;True": 50, "b;01;None": 50, "b;02;True": 60, "b;02;None": 240}
    tab.goto("/your-data?have=Diagram+and+samples")
    box = tab.locator(".st-key-own-diagram-text textarea")
    box.fill("z -> x -> y; z -> y; x [exposure]; y [outcome]")
    box.press("Control+Enter")
    expect(tab.get_by_text("Add the samples")).to_be_visible()
    upload(tab, "own-cases", "cases.csv", ("X;Z;Y\n" + "".join(f"{row}\n" * n for row, n in counts.items())).encode())
    answer = pd.read_csv(io.BytesIO(downloaded(tab, "Download CSV")), dtype=str, keep_default_na=False)
    assert float(answer.set_index(["x", "y"]).loc[("NA", "True"), "probability"]) == pytest.approx(0.6, abs=0.01)
