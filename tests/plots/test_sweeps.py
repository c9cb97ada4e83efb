import pytest

from compcate.analysis.metrics import METRICS, Scores
from compcate.experiments import Scenario
from compcate.experiments.sweeps import AXES, Sweep
from compcate.experiments.sweeps.trials import Point
from compcate.plots.sweeps import sweep_figure


def points_with(sweep, r2):
    return [
        Point(trial, Scores(value, 4, 2, 1, 0.9, 10, 0, 0), 100)
        for trial, value in zip(sweep.trials(), r2, strict=False)
    ]


def test_the_line_is_the_mean_and_the_band_is_the_range():
    sweep = Sweep("bias", Scenario("parallel"), ["tnet"], [0, 10], seeds=2)
    band, line = sweep_figure(sweep, points_with(sweep, [1.0, 0.5, 0.5, 0.0])).data
    assert (line.x, line.y, band.y) == ((0, 10), (0.75, 0.25), (1.0, 0.5, 0.0, 0.5))


def test_a_hopeless_score_is_drawn_at_the_floor_and_the_chart_says_so():
    sweep = Sweep("bias", Scenario("parallel"), ["tnet"], [0], seeds=1)
    figure = sweep_figure(sweep, points_with(sweep, [-40.0]))
    assert (figure.data[1].y[0], figure.data[1].customdata[0][0]) == (-0.5, -40)
    assert "drawn at -0.5" in figure.layout.title.subtitle.text


@pytest.mark.parametrize("axis", AXES)
def test_a_sweep_is_drawn_before_and_after_its_first_point(axis):
    sweep = Sweep(axis, Scenario("parallel"))
    assert not sweep_figure(sweep, []).data
    for metric in METRICS:
        assert sweep_figure(sweep, points_with(sweep, [0.5]), metric).data[-1].name == "Compositional"
