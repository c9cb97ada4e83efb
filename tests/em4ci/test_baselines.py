import numpy as np
import pandas as pd
import pytest

from compcate.em4ci import Samples, identify
from compcate.em4ci.baselines.frequencies import naive, plug_in
from compcate.em4ci.baselines.werm import NotCoveredError, werm
from compcate.em4ci.benchmarks import Deviation, benchmark, draw_samples, random_network
from compcate.errors import LimitError
from tests.em4ci.enumeration import true_effect


def test_the_kidney_stones_reverse_under_adjustment():
    counts = {"saY": 81, "saN": 6, "laY": 192, "laN": 71, "sbY": 234, "sbN": 36, "lbY": 55, "lbN": 25}
    frame = pd.DataFrame([list(row) for row, n in counts.items() for _ in range(n)], columns=["Z", "X", "Y"])
    diagram, query = benchmark("back-door")
    samples = Samples.from_frame(frame, diagram)
    np.testing.assert_allclose(naive(query, samples)[:, 1], [273 / 350, 289 / 350])
    np.testing.assert_allclose(plug_in(identify(diagram, "Y", "X"), samples)[:, 1], [0.8325, 0.7789], atol=1e-4)


@pytest.mark.parametrize("name", ["model-1", "model-8", "model-9", "back-door", "front-door"])
def test_werm_and_plug_in_reach_the_truth_and_naive_does_not(name):
    diagram, query = benchmark(name)
    network = random_network(diagram, seed=1)
    samples, truth = draw_samples(network, 300_000), true_effect(network, query)
    estimand = identify(diagram, query.outcome, query.do)
    answers = werm(diagram, estimand, samples), plug_in(estimand, samples), naive(query, samples)
    weighted, plugged, confounded = (Deviation.of(answer, truth).mad for answer in answers)
    assert max(weighted, plugged) < 0.006 < 0.012 < confounded


def test_baselines_refuse_what_they_cannot_do():
    diagram, query = benchmark("cone-cloud-45")
    with pytest.raises(LimitError, match="plug-in estimate"):
        plug_in(identify(diagram, query.outcome, query.do), draw_samples(random_network(diagram), 50))
    diagram = benchmark("front-door")[0]
    with pytest.raises(NotCoveredError):
        werm(diagram, identify(diagram, "Y", "X", "M"), draw_samples(random_network(diagram), 50))


def test_deviations_are_means_over_cells():
    deviation = Deviation.of(np.array([0.3, 0.7]), np.array([0.2, 0.8]))
    assert (deviation.mad, deviation.mrd) == pytest.approx((0.1, (0.5 + 0.125) / 2))
