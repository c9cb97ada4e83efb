import json

import pandas as pd
from playwright.sync_api import expect

from tests.traces.spans import fan_out, jaeger, zipkin


def test_two_exports_lead_to_the_culprit_a_request_and_what_a_fix_would_gain(tab):
    tab.goto("/your-data?have=Traces")
    expect(tab.get_by_text("The largest part is in “pricing”")).to_be_visible()
    for arm, form, slow in (("control", jaeger, 60), ("treated", zipkin, 90)):
        spans = [span for number in range(8) for span in fan_out(f"{arm}{number}", 999 * number, slow + number)]
        file = {"name": f"{arm}.json", "mimeType": "application/json", "buffer": json.dumps(form(spans)).encode()}
        tab.locator(f".st-key-traces-{arm} input").set_input_files(file)
        tab.settle()
    tab.get_by_role("tab", name="What changed").click()
    expect(tab.get_by_text("The largest part is in “slow”")).to_be_visible()
    table = pd.read_csv(tab.download("changes").path())
    assert table.query("level == 'all'")["change"].round(6).tolist() == [30] * 4

    tab.get_by_role("tab", name="One request").click()
    expect(tab.get_by_text("Request treated7 took 136 ms, 33.5 ms more")).to_be_visible()
    assert len(tab.nodes("request-tree")) == 6

    tab.get_by_role("tab", name="What if it were faster?").click()
    expect(tab.get_by_text("a change of −48.8 ms")).to_be_visible()
    tab.settle()
