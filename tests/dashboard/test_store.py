import os

import numpy as np
import pandas as pd

from compcate.dashboard.runtime import fits
from compcate.dashboard.runtime.store import Store
from compcate.experiments import Scenario


def test_values_come_back_as_they_were(tmp_path):
    plain = {("a", 1): [None, True, 1.5, "NA", b"\x00\xff", frozenset({2})]}
    series = pd.Series([1.0, np.nan], pd.Index(["01", "None"], name="unit_id"), name="effect")
    texts = np.array(["a", "b"], object)
    assert Store(tmp_path).save("key", (plain, series, series.index, texts, np.eye(2)))
    found = Store(tmp_path).load("key")
    assert found[0] == plain
    pd.testing.assert_series_equal(found[1], series)
    pd.testing.assert_index_equal(found[2], series.index)
    np.testing.assert_array_equal(found[3], texts, strict=True)
    np.testing.assert_array_equal(found[4], np.eye(2), strict=True)


def test_a_stored_fit_gives_the_same_answers(tmp_path):
    scenario = Scenario("parallel", size=100)
    task = fits.fit_task(scenario, quick=True)
    fit = Store(tmp_path).warm(task)
    found = Store(tmp_path).load(task.key)
    pd.testing.assert_frame_equal(found.predictions, fit.predictions)
    pd.testing.assert_series_equal(found.estimator.effect(scenario.study().test), fit.predictions["effect"])
    assert found.scores.r2 == fit.scores.r2


def test_another_version_finds_nothing(tmp_path, monkeypatch):
    assert Store(tmp_path).save("key", 1)
    monkeypatch.setattr("compcate.io.cache.version", lambda: "next")
    assert Store(tmp_path).load("key") is None


def test_what_would_need_pickle_is_not_stored(tmp_path):
    assert not Store(tmp_path).save("key", object())
    assert not list(tmp_path.iterdir())


def test_the_least_recently_used_entry_makes_way(tmp_path):
    small = Store(tmp_path, max_bytes=25_000)
    for key in "ab":
        small.save(key, bytes(10_000))
    for entry in tmp_path.iterdir():
        os.utime(entry, (0, 0))
    small.load("a")
    small.save("c", bytes(10_000))
    assert [key for key in "abc" if small.load(key)] == ["a", "c"]
