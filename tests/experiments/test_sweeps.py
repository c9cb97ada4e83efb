import os
import sys

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from compcate import InputError, make_model
from compcate.experiments import Scenario
from compcate.experiments.sweeps import ACCESS_MODELS, Sweep, points_table, run_sweep, summarise, trials
from compcate.experiments.sweeps.paper import FIGURES, figure_sweep

SCENARIO = Scenario("parallel", size=60, depth=3)
SWEEP = Sweep("bias", SCENARIO, ["random-forest"], [0, 5], seeds=2)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPCATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def numbers(points):
    return points_table(points).drop(columns="fit_seconds")


def test_a_point_is_the_score_of_a_fit_by_hand_and_a_band_spans_the_seeds():
    by_hand = []
    for seed in (0, 1):
        study = Scenario("parallel", bias=5, size=60, depth=3, seed=seed).study()
        model = make_model("random-forest", composition="additive", random_state=seed).fit(study.train)
        by_hand.append(r2_score(study.truth.units["effect"], model.effect(study.test)))
    row = summarise(run_sweep(SWEEP), "r2").set_index("value").loc[5]
    assert [row["lowest"], row["mean"], row["highest"]] == pytest.approx([min(by_hand), sum(by_hand) / 2, max(by_hand)])


def test_each_curve_is_finished_before_the_next_is_begun():
    order = [(t.scenario.seed, t.model, t.value) for t in Sweep("bias", SCENARIO, ["tnet", "linear"], [0, 5]).trials()]
    assert order[:5] == [(0, "tnet", 0), (0, "tnet", 5), (0, "linear", 0), (0, "linear", 5), (1, "tnet", 0)]


def test_an_interrupted_sweep_resumes():
    first = next(run_sweep(SWEEP))
    points = list(run_sweep(SWEEP))
    assert [point.cached for point in points] == [True, False, False, False]
    pd.testing.assert_frame_equal(points_table(points[:1]), points_table([first]))


def test_damaged_entries_are_computed_again(cache):
    before = numbers(run_sweep(SWEEP))
    entries = sorted(cache.rglob("*.result"))
    entries[0].write_bytes(entries[3].read_bytes())
    entries[1].write_bytes(b"\xff\x00[")
    entries[2].write_bytes(entries[2].read_bytes().replace(b'"pehe": ', b'"pehe": 1'))
    points = list(run_sweep(SWEEP))
    assert sum(point.cached for point in points) == 1
    pd.testing.assert_frame_equal(numbers(points), before)


def test_other_code_does_not_use_the_cache(monkeypatch):
    trial = next(run_sweep(SWEEP)).trial
    assert trials.cached_point(trial)
    monkeypatch.setattr("compcate.io.cache.version", lambda: "later")
    assert trials.cached_point(trial) is None


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file in the folder's place, which stops root too")
    assert next(run_sweep(SWEEP)).scores.scored == 1000


def test_a_point_that_cannot_be_run_says_why_and_the_rest_go_on():
    impossible, possible = run_sweep(Sweep("depth", SCENARIO, ["random-forest"], [1, 2], seeds=1))
    assert "from depth 2" in impossible.problem
    assert possible.scores.scored == 1000


def test_progress_can_cancel_a_trial_and_nothing_is_kept():
    def cancel(fraction):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        trials.run_trial(SWEEP.trials()[0], cancel)
    assert trials.cached_point(SWEEP.trials()[0]) is None


def test_joblib_and_a_dask_cluster_give_the_numbers_of_one_process(cache, tmp_path, monkeypatch):
    if not os.environ.get("CI"):
        pytest.importorskip("distributed", reason="needs the dask extra")
    from distributed import LocalCluster

    def run(name, **how):
        monkeypatch.setenv("COMPCATE_CACHE", str(cache / name))
        points = list(run_sweep(Sweep("bias", SCENARIO, ["random-forest", "network", Ridge()], [5], seeds=1), **how))
        assert not any(point.cached for point in points)
        return numbers(points)

    alone = run("alone")
    pd.testing.assert_frame_equal(run("joblib", jobs=2), alone, check_exact=True)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster:
        pd.testing.assert_frame_equal(run("dask", scheduler=cluster.scheduler_address), alone, check_exact=True)
        monkeypatch.setattr("compcate.io.cache.version", lambda: "not the workers'")
        with pytest.raises(InputError, match="other code"):
            run("stale", scheduler=cluster.scheduler_address)


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"compcate\[dask\]"):
        next(run_sweep(SWEEP, scheduler="unused"))


def test_default_values_follow_the_domain():
    assert Sweep("depth", Scenario("manufacturing")).values == (3, 4, 5, 6, 7, 8)
    assert {trial.scenario.split for trial in Sweep("classes", SCENARIO).trials()} == {"classes"}
    assert Sweep("access", SCENARIO, ["neural", "tnet"]).models == (*ACCESS_MODELS, "tnet")


@pytest.mark.parametrize("name", FIGURES)
def test_every_point_of_a_papers_figure_has_units_of_both_arms(name):
    for scenario in {trial.scenario for trial in figure_sweep(name, 400, 1, coarse=True).trials()}:
        assert set(scenario.study().assignment["treatment"]) == {0, 1}
