import numpy as np
import pytest

from compcate import InputError, Units, WhatIf, make_model, read_traces, retime
from compcate.domains.microservices.export import otlp as shop_otlp
from compcate.domains.microservices.shop import USUAL_MIX, draw_requests
from compcate.domains.microservices.system import factors, serve
from compcate.io.files import Upload
from tests.traces.spans import fan_out, otlp, upload


@pytest.fixture(scope="module")
def request_():
    """Its calls take 64 and 34 ms, side by side."""
    return read_traces(upload(otlp(fan_out()))).units


@pytest.mark.parametrize(
    ("question", "change"),
    [
        ({"speed_up": {"slow: work": 25}}, -15),
        ({"speed_up": {"slow": 100}}, -30),
        ({"speed_up": {"fast": 100}}, 0),
        ({"speed_up": {"slow": 75, "fast": 50}}, -47),
        ({"speed_up": {"web": 50}}, -10),
        ({"speed_up": {"01": 50}, "with_calls": True}, -49.5),
        ({"delay": {"fast": 29}}, 0),
        ({"delay": {"fast": 40}}, 10),
        ({"delay": {"06": 7}}, 7),
    ],
)
def test_a_span_counts_only_past_its_parallel_siblings(request_, question, change):
    played = retime(request_, **question)
    assert played.requests[["before", "change"]].to_numpy().tolist() == [[99, change]]
    assert played.after.timing[0, 1] == pytest.approx(99 + change)


def test_a_swap_gives_one_service_the_other_arms_times():
    control, treated = (
        upload(otlp([span for n in range(3) for span in fan_out(f"{arm}{n}", 999 * n, *(ms + n for ms in times))]))
        for arm, times in (("c", (60, 30)), ("t", (50, 70)))
    )
    units = read_traces(control, treated).units
    assert retime(units, swap=["slow"]).requests["change"].tolist() == [-10] * 3
    assert retime(units, swap=["fast"]).requests["change"].tolist() == [10] * 3
    assert retime(units, swap=["fast"], arm=1).requests["change"].tolist() == [-20] * 3
    by_model = WhatIf(make_model("linear", composition="additive").fit(units), units.take([0]))
    assert "retime" in by_model.treat_class("fast: work").answer().note and "retime" not in by_model.answer().note


def test_replayed_traces_agree_with_the_simulator_run_again(monkeypatch):
    monkeypatch.setattr("compcate.domains.microservices.system.CONNECTIONS", 1000)
    requests = draw_requests(150, USUAL_MIX, np.random.default_rng(0))
    before, after = (
        serve(requests, factors(requests, release), np.random.default_rng(1)) for release in ({}, {"reviews": 0.25})
    )
    traces = [f"{number:04}" for number in range(len(requests))]
    units = read_traces(Upload("shop", shop_otlp(requests, traces, before, np.zeros(len(before), bool)))).units
    played = retime(units, speed_up={"reviews: list": 75}).requests.loc[traces]
    roots = np.concatenate([request.parent for request in requests]) < 0
    np.testing.assert_allclose(played["after"], np.diff(after[roots])[:, 0], atol=0.01)
    assert played["in_spans"].sum() < 1.1 * played["change"].sum() < 0


def test_a_question_that_cannot_be_played_is_refused(request_):
    with pytest.raises(InputError, match=r'no service, class or span "slov". The nearest: "slow"'):
        retime(request_, delay={"slov": 1})
    with pytest.raises(InputError, match="from 0 to 100"):
        retime(request_, speed_up={"slow": 150})
    with pytest.raises(InputError, match="no times of spans"):
        retime(Units.from_pandas(request_.to_pandas().drop(columns="span_end_ms")), delay={"slow": 1})
