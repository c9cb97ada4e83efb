import os
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from compcate.dashboard.runtime.jobs import Jobs, Limits
from compcate.dashboard.runtime.store import Store
from compcate.dashboard.runtime.tasks import Task
from compcate.errors import InputError

PATIENCE = 30


class Bench:
    """Work that records when it starts and ends, and goes on until it is released."""

    def __init__(self):
        self.started, self.ended, self.release = [], [], threading.Event()

    def __repr__(self):
        return "Bench()"

    def task(self, name, **options):
        return Task(name, held, (self, name), **{"public": True} | options)


def held(bench, name, report):
    bench.started.append(name)
    try:
        report(0.5, f"half of {name}")
        while not bench.release.wait(0.002):
            report(0.5)
        return name
    finally:
        bench.ended.append(name)


def megabyte(bench, name, report):
    bench.started.append(name)
    return np.zeros(1_000_000, np.uint8)


def fails_once(bench, error, report):
    bench.started.append("attempt")
    if len(bench.started) == 1:
        raise error
    return "mended"


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def make(tmp_path):
    made = []

    def make(present=lambda visitor: True, folder=tmp_path, **limits):
        made.append(Jobs(Store(folder), Limits(**{"workers": 1} | limits), present))
        return made[-1]

    yield make
    for jobs in made:
        jobs.close()


def test_thirty_identical_requests_share_one_job(make, bench):
    jobs = make(workers=4)
    for visitor in range(30):
        jobs.request(str(visitor), bench.task("fit"))
    bench.release.set()
    assert {jobs.request(str(visitor), bench.task("fit"), PATIENCE).value for visitor in range(30)} == {"fit"}
    assert bench.started == ["fit"]


def test_a_partial_result_and_progress_show_before_the_end(make, bench):
    jobs = make()
    first = jobs.request("ann", bench.task("fit"))
    until(lambda: jobs.request("ann", bench.task("fit")).value)
    status = jobs.request("ann", bench.task("fit"))
    assert (status.state, status.fraction, status.value) == ("running", 0.5, "half of fit")
    assert status.revision > first.revision


def test_work_is_cancelled_only_when_nobody_wants_it(make, bench):
    jobs = make()
    for visitor in ("ann", "bob"):
        jobs.request(visitor, bench.task("stale"))
    until(lambda: bench.started)
    jobs.request("ann", bench.task("never started"))
    jobs.keep_only("ann", [])
    time.sleep(0.05)
    assert bench.ended == []
    jobs.keep_only("bob", [])
    until(lambda: bench.ended)
    bench.release.set()
    assert jobs.request("ann", bench.task("stale"), PATIENCE).value == "stale"
    assert bench.started == ["stale", "stale"]


def test_visitors_take_turns(make, bench):
    jobs = make()
    for name in ("a1", "a2", "a3", "b1", "b2", "c1"):
        jobs.request(name[0], bench.task(name))
        until(lambda: bench.started)
    bench.release.set()
    until(lambda: len(bench.ended) == 6)
    assert bench.started == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_a_quick_task_does_not_wait_for_a_long_one(make, bench):
    jobs = make()
    jobs.request("ann", bench.task("long"))
    until(lambda: bench.started)
    assert jobs.request("bob", Task("quick", megabyte, (bench, "quick"), quick=True), PATIENCE).done
    assert bench.ended == []


def test_a_full_queue_admits_a_newcomer_and_takes_the_rest_later(make, bench):
    jobs = make(waiting=2)
    names = [f"a{number}" for number in range(10)]
    for name in names:
        assert jobs.request("ann", bench.task(name)).pending
        until(lambda: bench.started)
    jobs.request("bob", bench.task("b"))
    bench.release.set()
    until(lambda: len(bench.ended) == 4)
    time.sleep(0.05)
    assert sorted(bench.started) == ["a0", "a1", "a2", "b"]
    assert [jobs.request("ann", bench.task(name), PATIENCE).value for name in names] == names


def test_memory_keeps_the_latest_results_that_fit(make, bench):
    jobs = make(memory=2_500_000)
    for name in "abcdcba":
        task = Task(name, megabyte, (bench, name))
        assert jobs.request("ann", task, PATIENCE).done
        jobs.keep_only("ann", [task])
    assert "".join(bench.started) == "abcda"


def test_a_task_is_private_unless_it_says_otherwise(make, bench, tmp_path):
    jobs = make()
    for visitor in ("ann", "bob"):
        assert jobs.request(visitor, Task("upload", megabyte, (bench, "upload")), PATIENCE).done
    assert bench.started == ["upload", "upload"]
    assert not list(tmp_path.iterdir())


def test_leaving_cancels_work_and_forgets_private_results(make, bench):
    here = {"ann"}
    jobs = make(present=here.__contains__, grace=0.05)
    private = Task("upload", megabyte, (bench, "upload"))
    jobs.request("ann", private, PATIENCE)
    jobs.request("ann", bench.task("fit"))
    time.sleep(0.15)
    assert bench.ended == []
    here.clear()
    until(lambda: bench.ended)
    jobs.request("ann", private, PATIENCE)
    assert bench.started.count("upload") == 2


def test_a_reload_in_mid_fit_picks_the_fit_up(make, bench):
    jobs = make(present=lambda visitor: visitor == "after", grace=1.0)
    jobs.request("before", bench.task("fit"))
    time.sleep(0.3)
    jobs.request("after", bench.task("fit"))
    bench.release.set()
    assert jobs.request("after", bench.task("fit"), PATIENCE).done
    assert bench.started == ["fit"]


@pytest.mark.parametrize(
    ("error", "message"), [(InputError("One arm only."), "One arm only."), (KeyError(), "KeyError")]
)
def test_a_failure_is_a_message_until_it_is_retried(make, bench, error, message):
    jobs, task = make(), Task("fit", fails_once, (bench, error))
    assert message in jobs.request("ann", task, PATIENCE).error
    assert jobs.request("ann", task).state == "failed"
    jobs.retry("ann", task)
    assert jobs.request("ann", task, PATIENCE).value == "mended"


def test_a_new_server_finds_warmed_work_and_redoes_damaged_work(make, bench, tmp_path):
    bench.release.set()
    Store(tmp_path).warm(bench.task("fit"))
    assert make().request("ann", bench.task("fit")).value == "fit"
    assert bench.started == ["fit"]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"fit", b"fat"))
    assert make().request("ann", bench.task("fit"), PATIENCE).value == "fit"
    until(lambda: Store(tmp_path).load(bench.task("fit").key) == "fit")


def test_a_cache_that_cannot_be_written_leaves_a_working_queue(make, bench, tmp_path):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    jobs = make(folder=tmp_path / "file" / "cache")
    bench.release.set()
    assert [jobs.request("ann", bench.task(name), PATIENCE).value for name in "aba"] == list("aba")
    assert bench.started == ["a", "b"]


def test_work_with_hidden_inputs_is_refused():
    with pytest.raises(TypeError, match="lambda"):
        Task("fit", lambda report: 1)


EXITS_IN_MID_FIT = """
import threading
import torch
from compcate.dashboard.runtime.jobs import Jobs, Limits
from compcate.dashboard.runtime.store import Store
from compcate.dashboard.runtime.tasks import Task

started = threading.Event()

def endless(report):
    try:
        while True:
            torch.ones(200, 200).matrix_power(8)
            started.set()
            report(0.5)
    finally:
        print("unwound")

Jobs(Store(), Limits(), lambda visitor: True).request("ann", Task("fit", endless, ()))
started.wait()
"""


def test_a_server_that_stops_in_mid_fit_exits_cleanly():
    ended = subprocess.run([sys.executable, "-c", EXITS_IN_MID_FIT], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "unwound\n", "")


def test_a_first_result_does_not_wait_behind_a_sweep(make, bench):
    jobs = make(workers=2)
    for point in range(5):
        jobs.request("ann", bench.task(f"point {point}", bulk=True))
    until(lambda: len(bench.started) == 2)
    jobs.request("bob", bench.task("first"))
    until(lambda: len(bench.started) == 3)
    assert bench.started[2] == "first" and not bench.ended


def test_a_small_sweep_starts_while_another_visitors_long_fits_hold_every_worker(make, bench):
    jobs = make(workers=2)
    for fit in range(5):
        jobs.request("ann", bench.task(f"long {fit}"))
    until(lambda: len(bench.started) == 2)
    jobs.request("cy", bench.task("intervals", refines=True))
    for point in range(3):
        jobs.request("bob", bench.task(f"point {point}", bulk=True))
    until(lambda: len(bench.started) == 3)
    time.sleep(0.05)
    assert bench.started[2:] == ["point 0"] and not bench.ended


def test_a_refinement_stands_still_while_a_quick_task_runs(make, bench):
    jobs, other = make(), Bench()
    jobs.request("bob", other.task("first", quick=True))
    until(lambda: other.started)
    jobs.request("ann", bench.task("intervals", refines=True))
    until(lambda: bench.started)
    bench.release.set()
    assert jobs.request("ann", bench.task("intervals", refines=True), 0.1).pending
    other.release.set()
    assert jobs.request("ann", bench.task("intervals", refines=True), PATIENCE).done


def in_a_worker(mode, report):
    print("Libraries print.")
    if mode == "refuse":
        raise InputError("One arm only.")
    while mode == "endless":
        report(0.5, os.getpid())
        time.sleep(0.01)
    return os.getpid()


def test_a_worker_process_reports_helps_out_is_cancelled_fails_and_is_replaced_if_it_dies(make, bench):
    jobs = make()
    endless, refused, ends = (Task(mode, in_a_worker, (mode,), apart=True) for mode in ("endless", "refuse", "ends"))
    until(lambda: jobs.request("ann", endless).value)
    worker = psutil.Process(jobs.request("ann", endless).value)
    assert worker.ppid() == os.getpid()
    jobs.request("bob", bench.task("takes the quick lane", quick=True))
    until(lambda: bench.started)
    assert (
        jobs.request("cy", Task("first", in_a_worker, ("first",), quick=True, apart=True), PATIENCE).value == worker.pid
    )
    bench.release.set()
    revision = jobs.request("ann", endless).revision
    until(lambda: jobs.request("ann", endless).revision > revision)
    jobs.keep_only("ann", [])
    until(lambda: not jobs._busy["process"])
    assert jobs.request("ann", refused, PATIENCE).error == "One arm only."

    until(lambda: jobs.request("ann", endless).value)
    assert jobs.request("ann", endless).value == worker.pid
    worker.kill()
    assert "process was stopped" in jobs.request("ann", endless, PATIENCE).error
    until(lambda: not jobs._busy["process"])
    replacement = jobs.request("ann", ends, PATIENCE).value
    assert replacement not in (None, worker.pid, os.getpid())
    jobs.close()
    assert not psutil.pid_exists(replacement)


def test_work_goes_on_when_its_tab_is_left_until_its_data_changes(make, bench):
    jobs, check, point = make(workers=2), bench.task("check"), bench.task("point", bulk=True)
    for task in (check, point):
        jobs.request("ann", task)
    jobs.keep_only("ann", [check, point], "checks")
    until(lambda: len(bench.started) == 2)
    jobs.keep_only("ann", [], "effects")
    until(lambda: bench.ended)
    time.sleep(0.05)
    assert bench.ended == ["point"]
    jobs.abandon("ann", ["checks"])
    jobs.keep_only("ann", [], "effects")
    until(lambda: bench.ended == ["point", "check"])


def test_a_reloaded_tab_finds_its_browsers_private_work_and_another_browser_does_not(make, bench):
    jobs = make()
    bench.release.set()
    for tab, browser, fits in (("first", "ann", 1), ("reloaded", "ann", 1), ("other", "bob", 2)):
        jobs.admit(tab, browser)
        assert jobs.request(tab, bench.task("fit", public=False), PATIENCE).done and len(bench.started) == fits
