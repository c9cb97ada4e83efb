"""A visitor's own data, with no truth, as the domain of the pages."""

import time

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from compcate.dashboard.runtime import imports
from compcate.domains.base import Sample
from compcate.domains.recorded import RecordedDomain
from compcate.errors import InputError
from compcate.units import Units


def own_domain():
    """Two parts in a row. Treatment adds 2 to each, so 4 to the unit."""
    rng = np.random.default_rng(0)
    arm, x = np.repeat(rng.integers(2, size=120), 2), rng.normal(size=240)
    table = {"unit_id": np.repeat(np.arange(120), 2), "node_id": ["a", "b"] * 120, "parent_id": ["", "a"] * 120}
    table |= {"component": "**x**", "treatment": arm, "x": x, "outcome": x + 2 * arm + rng.normal(0, 0.01, 240)}
    units = Units.from_pandas(pd.DataFrame(table))
    about = {"label": "Mine", "description": "", "outcome": "time", "outcome_unit": "", "arms": ("old", "new")}
    about |= {"composition": "additive", "better": "less", "truth": "unknown", "bias_covariate": ""}
    return RecordedDomain(load=lambda: Sample(units, units), **about)


def script(domain):
    from compcate.dashboard import shell
    from compcate.dashboard.views.scenario import sidebar

    sidebar.offer_own_domain(domain)
    shell.run()


def visit(domain, until):
    imports.ready.set()  # no other thread is importing
    return wait(AppTest.from_function(script, args=(domain,), default_timeout=60), until)


def wait(app, until):
    deadline = time.monotonic() + 120
    while not until(app.run()):
        assert not app.exception and time.monotonic() < deadline
        time.sleep(0.3)
    assert not app.exception
    return app


def test_own_data_gets_effects_and_leaves_nothing_on_disk(monkeypatch):
    saved = []
    monkeypatch.setattr("compcate.dashboard.runtime.store.Store.save", lambda store, key, value: saved.append(key))
    app = visit(own_domain(), lambda app: len(app.metric) > 1 and " to " in app.metric[1].value)
    assert float(app.metric[0].value.replace("\\", "")) == pytest.approx(4, abs=0.05)
    assert "True effect" not in [metric.label for metric in app.metric]
    assert app.subheader[0].value == r"\*\*x\*\*"
    assert saved == []


def test_a_failed_fit_shows_its_cause_and_can_be_tried_again(monkeypatch):
    def refuse(*args, **settings):
        raise InputError("Too few units")

    with monkeypatch.context() as broken:
        broken.setattr("compcate.dashboard.runtime.fits.evaluate", refuse)
        app = visit(own_domain(), lambda app: app.error)
    assert "Too few units" in app.error[0].value
    assert app.selectbox("domain").value == "own"
    app.button[0].click()
    assert not wait(app, lambda app: app.metric).error
