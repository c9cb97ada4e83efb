import time

from streamlit.testing.v1 import AppTest

from compcate.dashboard.runtime import imports
from compcate.domains.base import Sample
from compcate.domains.recorded import RecordedDomain
from tests.analysis.worlds import world


def script(units, domain):
    from compcate.dashboard.runtime import background
    from compcate.dashboard.views.your_data.checks import checks_view

    with background.watched():
        checks_view(units, domain)


def test_verdicts_come_first_and_the_policy_follows_the_budget(monkeypatch):
    saved, units = [], world(90)
    monkeypatch.setattr("compcate.dashboard.runtime.store.Store.save", lambda store, key, value: saved.append(key))
    about = {"label": "Mine", "description": "", "outcome": "parts", "outcome_unit": "", "arms": ("old", "**new**")}
    about |= {"composition": "additive", "better": "more", "truth": "unknown", "bias_covariate": ""}
    imports.ready.set()
    app = AppTest.from_function(script, args=(units, RecordedDomain(load=lambda: Sample(units, units), **about)))
    app.session_state["checks-models"] = []

    def text():
        return " ".join(each.value for each in app.markdown)

    deadline, partial = time.monotonic() + 180, False
    while not app.run(timeout=60).number_input:
        assert not app.exception and not app.error and time.monotonic() < deadline
        partial |= "Both arms hold similar units" in text()
        time.sleep(0.3)
    assert partial and "Waiting" not in text() and saved == []
    app.number_input("checks-budget").set_value(7).run(timeout=60)
    assert r"Give “\*\*new\*\*” to 7 of 90 units" in text()
    assert app.dataframe[0].value["treat"].sum() == 7
