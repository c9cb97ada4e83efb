from dataclasses import replace

import numpy as np
import pytest

from compcate.domains import get_domain
from compcate.domains.microservices import shop, system
from compcate.domains.microservices.simulation import run_requests
from compcate.domains.part_runs import with_part_runs

DOMAIN = get_domain("microservices")


def test_the_reader_names_every_span_as_the_simulator_does():
    sample, parts = run_requests(80, 0, 1)
    assert set(sample.runs.classes) == set(shop.OPERATIONS) == set(DOMAIN.sample.runs.classes)
    np.testing.assert_allclose(
        sample.runs.tree_outcomes("additive"), sample.runs.timing[sample.runs.root, 1], atol=0.02
    )
    assert 0 < parts["treatment"].mean() < 1


def test_a_session_takes_the_sum_of_its_steps_and_queries_queue_for_the_pool():
    rng = np.random.default_rng(0)
    sessions = shop.draw_requests(500, (1, 0, 0, 0, 0), rng)
    took = np.diff(system.serve(sessions, np.ones(1500), rng))[::3]
    assert took.mean() == pytest.approx(1.5 + 0.8 + 3, rel=0.03)
    slow = [shop.Request([replace(shop.PRODUCTS, ms=100, spread=0)], [-1], 1)] * (system.CONNECTIONS + 1)
    times = system.serve(slow, np.ones(len(slow)), rng)
    assert times[:, 1].max() == pytest.approx(times[:, 0].min() + 200)


def test_the_recorded_truth_is_what_the_simulator_expects():
    truth = DOMAIN.sample.truth.take(slice(0, 8))
    simulated = replace(DOMAIN, replications=60).simulate(truth, truth.arm)
    np.testing.assert_allclose(np.bincount(truth.tree, simulated), truth.tree_outcomes("additive"), rtol=0.2)


def test_runs_with_some_services_released_do_not_take_the_times_of_another_run():
    units = with_part_runs(DOMAIN, DOMAIN.sample.runs.take(slice(0, 5)))
    assert np.isnan(units.timing[:, 0]).tolist() == (units.tree_run[units.tree] == "canary").tolist()
