"""The Units page when the cache on disk lets it down."""

import time

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from compcate.dashboard.runtime import imports, workers
from compcate.experiments import Scenario, evaluate
from compcate.plots.text import number


def script():
    from compcate.dashboard import shell

    shell.run()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Only quick fits are made, which are all that these tests look at."""
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "compcate.dashboard.runtime.fits.evaluate", lambda *args, **settings: evaluate(*args, quick=True)
    )
    monkeypatch.setattr(workers.Worker, "attempt", staticmethod(workers.attempt))
    imports.ready.set()  # no other thread is importing
    yield tmp_path / "cache"
    st.cache_resource.clear()


@pytest.fixture(scope="module")
def expected():
    effects = evaluate(Scenario("parallel", size=100), "compositional", quick=True).predictions["effect"]
    return number(effects["t00007"], signed=True)


def effect_on_a_new_server():
    st.cache_resource.clear()
    app = AppTest.from_function(script, default_timeout=60)
    app.query_params.update(domain="Synthetic, parallel", size="100", unit="t00007")
    deadline = time.monotonic() + 120
    while not app.run().metric or app.metric[1].value == "on its way":
        assert not app.exception and not app.error and time.monotonic() < deadline
        time.sleep(0.3)
    assert not app.exception and not app.error
    return app.metric[0].value.replace("\\", "")


def test_damaged_cache_entries_leave_the_same_answer(cache, expected):
    assert effect_on_a_new_server() == expected
    entries = list(cache.rglob("*.result"))
    assert entries
    for position, entry in enumerate(entries):
        content = entry.read_bytes()
        middle = len(content) // 2
        entry.write_bytes(content[:middle] + (b"\xff" * 64 + content[middle + 64 :]) * (position % 2))
    assert effect_on_a_new_server() == expected


def test_a_cache_folder_that_cannot_be_written_leaves_the_same_answer(cache, expected):
    cache.write_text("a file in the folder's place, which stops root too")
    assert effect_on_a_new_server() == expected
