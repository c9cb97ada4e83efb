from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compcate import InputError, Units, changes, read_traces
from compcate.domains.microservices.export import exports
from tests.traces.spans import S, otlp, upload

LEVELS = [0.5, 0.95, 0.99]


def single_parts(outcome, treatment, **more):
    columns = {"unit_id": range(len(outcome)), "node_id": "n", "parent_id": "", "component": "part"}
    return Units.from_pandas(pd.DataFrame(columns | {"outcome": outcome, "treatment": treatment} | more))


def requests(arm, endpoint, count, calls):
    """`calls` are (service, ms, version), one after another, and the root adds 1 ms."""
    spans = []
    for number in range(count):
        trace, ends = f"{arm}{endpoint}{len(calls)}-{number}", np.cumsum([0, *(ms for _, ms, _ in calls)]).tolist()
        spans.append(S("r", "", "web", endpoint, 0, ends[-1] + 1, "server", {}, trace))
        for at, (service, _, version) in enumerate(calls):
            spans.append(S(f"s{at}", "r", service, "op", *ends[at : at + 2], "server", {"v": version}, trace))
    return spans


def test_paired_units_give_their_plain_quantiles():
    outcome = np.random.default_rng(0).lognormal(size=(2, 400)) * [[1], [2]]
    found = changes(single_parts(outcome.ravel(), np.repeat([0, 1], 400), unit_id=[*range(400)] * 2), "hierarchical")
    expected = np.vstack([outcome.mean(axis=1), np.quantile(outcome, LEVELS, axis=1, method="inverted_cdf")])
    np.testing.assert_allclose(found.overall[["control", "treated"]], expected)
    assert found.groups.empty and found.endpoints.empty and set(found.to_pandas()["level"]) == {"all"}


def test_intervals_cover_nine_times_in_ten_and_a_tail_needs_enough_runs():
    arm, covered = np.arange(240) % 2, []
    truth = np.array([1, *stats.expon.ppf(LEVELS[:2])])
    units = single_parts(np.zeros(240), arm)
    for seed in range(30):
        outcome = np.random.default_rng(seed).exponential(1 + arm)
        overall = changes(replace(units, outcome=outcome, other_arm_unknown=np.ones(240, bool)), "additive").overall
        covered.append((overall["lower"][:3] <= truth) & (truth <= overall["upper"][:3]))
    assert 0.82 <= np.mean(covered) <= 0.98
    assert np.isnan(overall.loc["p99", "lower"]) and "about 300" in overall.loc["p99", "note"]


def test_quantiles_of_any_table_are_adjusted_for_what_decided_treatment():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    arm = rng.random(3000) < stats.logistic.cdf(x)
    overall = changes(single_parts(3 * x + arm + rng.normal(size=3000), arm.astype(int), x=x), "additive").overall
    np.testing.assert_allclose(overall["change"][:3], 1, atol=0.45)
    assert (overall["unadjusted"][:3] > 2.5).all()


def test_a_changed_mix_is_no_change_and_extra_calls_are_one():
    control = requests("c", "/light", 30, [("auth", 5, "")]) + requests("c", "/heavy", 10, [("pay", 100, "")])
    treated = requests("t", "/light", 10, [("auth", 5, "")] * 3) + requests("t", "/heavy", 30, [("pay", 100, "")])
    new = requests("t", "/new", 4, [("pay", 900, "")])
    found = changes(read_traces(upload(otlp(control)), upload(otlp(treated + new))).units)
    assert found.groups["change"].to_dict() == pytest.approx({"auth": 5, "pay": 0, "web": 0})
    assert found.groups["unadjusted"].idxmax() == "pay" and found.groups["clear"].tolist() == [True, False, False]
    means = found.endpoints.xs("mean", level="statistic")
    assert means["change"].to_dict() == pytest.approx({"web: /light": 10, "web: /heavy": 0})
    assert means.loc["web: /light", ["share_control", "share_treated", "mostly_in"]].tolist() == [0.75, 0.25, "auth"]
    assert "“auth”" in found.headline and "It occurs 1.50 times" in found.headline and "4 of 84" in found.notes[0]


def test_a_canary_is_compared_with_requests_that_went_to_its_service_as_often():
    old, new = ("cart", 10, "1"), ("cart", 14, "2")
    spans = [
        *requests("a", "/page", 50, []),
        *requests("b", "/page", 30, [old]),
        *requests("c", "/page", 3, [new]),
        *requests("d", "/page", 5, [old] * 3),
        *requests("e", "/page", 9, [old, new, old]),
    ]
    found = changes(read_traces(upload(otlp(spans)), by=("v", "2")).units)
    assert found.overall.loc["mean", "change"] == pytest.approx(4) and found.runs == (35, 12)
    assert "Only 40% of their visits" in found.notes[0]


def test_the_shops_culprit_comes_first_though_the_mix_points_elsewhere():
    found = changes(read_traces(*exports(300, 0, {"inventory": 1.5}), covariates=["items"]).units)
    assert found.groups.index[0] == "inventory" != found.groups["unadjusted"].idxmax()
    assert found.groups["change"].sum() == pytest.approx(found.overall.loc["mean", "change"])


def test_runs_that_were_cut_short_stay_in_the_tail():
    outcome, limit = [1, 1, 1, 1, 1, np.nan], [np.nan] * 5 + [60]
    found = changes(single_parts(outcome, [0, 0, 0, 1, 1, 1], unit_outcome_at_least=limit), "hierarchical")
    assert found.overall.loc["p95", "change"] == 59 and "cut short" in found.notes[0]


def test_one_arm_and_several_arms_are_told_what_to_do():
    with pytest.raises(InputError, match=r'at least 3 measured runs of each arm. Arm "1" has 0'):
        changes(single_parts([1.0] * 5, 0), "additive")
    units = replace(single_parts(np.arange(9) % 3 * 2.0, 0), arm=np.arange(9) % 3, arm_labels=("a", "b", "c"))
    with pytest.raises(InputError, match="Say which"):
        changes(units, "additive")
    assert changes(units, "additive", control="b", treated="c").overall["change"].tolist() == pytest.approx([2] * 4)
