"""The HTML report, opened as a file."""

import io

import pandas as pd
from playwright.sync_api import expect

import compcate
from tests.analysis.worlds import CLASSES, world_table

NAMES = ["<b>x</b>", "</script><i>y", "=1+1"]


def test_the_report_draws_offline_and_keeps_text_as_text(new_tab, tmp_path):
    table = world_table(90).replace({"component": dict(zip(CLASSES, NAMES, strict=True))})
    units = compcate.Units.from_pandas(table.replace({"unit_id": {"u0000": "<u>{{ 7 * 7 }}"}}))
    checks = compcate.check(
        units, "additive", models=[], quick=True, outcome="<s>time", unit="<em>", arms=("<b>old", "<b>new")
    )
    page = compcate.html_report(checks, checks.policy("more", cost=3), title="</title><b>t")
    (tmp_path / "report.html").write_text(page, "utf-8")

    tab = new_tab(None, offline=True)
    tab.goto((tmp_path / "report.html").as_uri())
    expect(tab.locator(".js-plotly-plot")).to_have_count(8)
    assert tab.left_loopback.pop() == tab.url  # and no other request, as `new_tab` checks
    assert tab.locator("b, i, u, s, em").count() == 0
    assert tab.title().startswith("</title><b>t")
    expect(tab.locator("#units")).to_contain_text("<u>{{ 7 * 7 }}")
    assert sorted(tab.locator("#figure-class-errors .ytick").all_text_contents()) == sorted(NAMES)
    with tab.expect_download() as download:
        tab.locator("#factual a").click()
    assert "'=1+1" in set(pd.read_csv(io.BytesIO(download.value.path().read_bytes()))["component"])
