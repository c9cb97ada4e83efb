from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate.domains import DOMAINS, get_domain
from compcate.domains.base import Sample
from compcate.domains.recorded import RecordedDomain
from compcate.errors import InputError
from compcate.experiments import Scenario
from compcate.experiments.em4ci.average_effect import average_effect
from compcate.experiments.em4ci.binned import Bins, bin_scenario, binning_error
from compcate.units import Units


def pumps(x, outcome, treatment=None, composition="additive"):
    """A pump feeds a tank, and each has half of `outcome(x, arm)`. Without a `treatment`, both arms are measured."""
    frames = []
    for arm in (0, 1):
        for node, parent in (("tank", ""), ("pump", "tank")):
            columns = {"unit_id": np.arange(len(x)), "node_id": node, "parent_id": parent, "component": node}
            frame = pd.DataFrame(columns | {"treatment": arm, "unit_x": x, "outcome": outcome(x, arm) / 2})
            frames.append(frame if treatment is None else frame[treatment == arm])
    units = Units.from_pandas(pd.concat(frames))
    about = {"label": "Pumps", "description": "", "outcome": "flow", "outcome_unit": "l", "arms": ("old", "new")}
    about |= {"composition": composition, "better": "more", "bias_covariate": "unit_x"}
    truth = "measurement" if treatment is None else "unknown"
    return RecordedDomain(load=lambda: Sample(units, units), truth=truth, **about)


def test_it_removes_a_known_bias():
    rng = np.random.default_rng(0)
    domain = pumps(rng.integers(3, size=2400).astype(float), lambda x, arm: 10 * x + arm * (1 + x))
    scenario = Scenario(domain, 5, "covariates")
    result, test = average_effect(scenario), scenario.study().test
    assert result.effect == pytest.approx(1 + test.covariates["unit_x"].mean(), abs=0.05)
    assert result.naive > 10
    assert result.chosen == 4 and result.unsupported == 0
    assert result.binning_error == pytest.approx(0, abs=1e-9)  # every value has a bin of its own


def test_binning_error_equals_a_plain_calculation():
    scenario = Scenario("parallel", 6, "covariates", size=300)
    study, binned = scenario.study(), bin_scenario(scenario)
    test = study.truth.sample.runs.outcomes("additive").assign(score=binned.test_scores)
    chances = study.assignment.sort_values("score")
    test["p1"] = np.interp(test.score, chances.score, chances.probability)
    test["p0"] = 1 - test.p1
    train, limit = study.train.outcomes("additive"), 0
    for arm, sign in ((0, -1), (1, 1)):
        edges, seen = [-np.inf, *binned.outcome_bins.edges, np.inf], train[f"y{arm}"].dropna()
        value = seen.groupby(pd.cut(seen, edges, labels=False)).mean()
        other = train[f"y{1 - arm}"].dropna()
        value = value.combine_first(other.groupby(pd.cut(other, edges, labels=False)).mean())
        for _, group in test.groupby(pd.cut(test.score, [-np.inf, *binned.score_bins.edges, np.inf]), observed=True):
            rounded = value[pd.cut(group[f"y{arm}"], edges, labels=False)]
            limit += sign * len(group) / len(test) * np.average(rounded, weights=group[f"p{arm}"])
    assert binning_error(binned, scenario) == pytest.approx(limit - (test.y1 - test.y0).mean())


def test_with_coarse_bins_and_many_units_binning_is_nearly_the_whole_error(monkeypatch):
    monkeypatch.setattr("compcate.experiments.em4ci.binned.bin_count", lambda rows: 2)
    domain = pumps(np.random.default_rng(0).random(8000), lambda x, arm: 10 * x + arm)
    result = average_effect(Scenario(domain, 6, "covariates", size=7000))
    assert result.truth == pytest.approx(1)
    assert result.binning_error > 0.5
    assert result.effect - 1 == pytest.approx(result.binning_error, abs=0.2)


@pytest.mark.parametrize("name", [name for name in DOMAINS if len(get_domain(name).arms) == 2])
def test_on_every_domain_it_is_nearer_the_truth_than_the_naive_difference(name):
    result = average_effect(Scenario(name, 4, "covariates", size=800))
    assert abs(result.effect - result.truth) < abs(result.naive - result.truth) / 2
    assert result.effects[0] == pytest.approx(result.naive, rel=0.02, abs=result.margin / 10)  # k_hyp 1
    assert result.margin > 0 and np.isfinite(result.binning_error)
    assert len(result.diagram.observed) == 3  # their trees vary


def test_components_join_the_diagram_where_the_tree_is_fixed():
    x = np.random.default_rng(0).random(100)

    def into_outcome(scenario):
        return set(bin_scenario(scenario).problem.diagram.parents["outcome"]) - {"whole unit", "treatment", "depth"}

    assert into_outcome(Scenario(pumps(x, np.add))) == {"pump outcome", "tank outcome"}
    assert into_outcome(Scenario(pumps(x, np.add, composition="hierarchical"))) == {"pump outcome"}
    assert into_outcome(Scenario("sequential", depth=2, size=100)) == {"n2 outcome"}


def test_units_deeper_than_any_in_training_are_unsupported():
    assert bin_scenario(Scenario("sequential", depth=4, split="depth", size=200)).unsupported == 1
    assert bin_scenario(Scenario("sequential", depth=4, size=200)).unsupported == 0


def test_the_estimate_does_not_depend_on_what_the_test_units_turn_out_to_do():
    x = np.random.default_rng(0).random(200)
    scenario = Scenario(pumps(x, np.add), 3, "covariates")
    tested = np.isin(np.arange(200).astype(str), scenario.study().test.ids)
    first = average_effect(scenario)
    second = average_effect(replace(scenario, domain=pumps(x, lambda x, arm: x + arm + 50 * arm * tested)))
    assert first.effects == second.effects and second.truth == pytest.approx(first.truth + 50)


def test_own_data_is_adjusted_by_its_propensity_and_has_no_errors_to_show():
    rng = np.random.default_rng(1)
    x = rng.integers(2, size=1500).astype(float)
    result = average_effect(Scenario(pumps(x, lambda x, arm: 10 * x + 2 * arm, rng.random(1500) < 0.2 + 0.6 * x)))
    assert result.biasing_variable == "propensity"
    assert result.effect == pytest.approx(2, abs=0.1) and result.naive > 7
    assert np.isnan([result.truth, result.binning_error]).all()


def test_one_arm_is_refused_and_a_constant_outcome_has_no_effect():
    x = np.arange(60.0)
    with pytest.raises(InputError, match="under each arm"):
        average_effect(Scenario(pumps(x, np.add, np.zeros(60))))
    assert average_effect(Scenario(pumps(x, lambda x, arm: 0 * x + 3, x % 2))).effect == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("make", [Bins.equally_full, Bins.narrow])
def test_no_bin_is_empty_and_two_values_never_share_one(make):
    rng = np.random.default_rng(0)
    for _ in range(200):
        values = rng.lognormal(0, 2, rng.integers(1, 60)).round(rng.integers(-1, 2)) * rng.choice([-1, 1])
        bins = make(values, count := int(rng.integers(2, 13)))
        assert min(2, len(set(values))) <= len(set(bins.of(values))) == len(bins) <= count
