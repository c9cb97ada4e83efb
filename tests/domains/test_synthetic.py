import math
from dataclasses import replace

import numpy as np
import pytest

from compcate import InputError, Units
from compcate.domains import get_domain
from compcate.domains.base import distinct_classes
from compcate.domains.synthetic import MECHANISMS, SEQUENTIAL

NAMES = ["sequential", "branching", "parallel"]


def by_recursion(units, row, treated, composition, rng=None):
    mechanism, x = MECHANISMS[units.classes[units.component[row]]], units.covariates["x"].iloc[row]
    arm = int(treated[row])
    outcome = mechanism.own[arm](x) + (mechanism.noise * rng.normal(size=20_000) if rng else 0)
    if composition == "additive":
        return outcome
    inputs = sum(by_recursion(units, each, treated, composition, rng) for each in np.flatnonzero(units.parent == row))
    return outcome + (mechanism.gain[arm] + mechanism.gain_swing * math.tanh(x - mechanism.centre)) * inputs


@pytest.mark.parametrize("name", NAMES)
def test_the_simulator_matches_plain_recursion_under_any_treatment_of_parts(name):
    domain = get_domain(name)
    units = domain.draw(8, 0).runs.under(0)
    treated = np.random.default_rng(0).random(len(units.tree)) < 0.5
    expected = [by_recursion(units, row, treated, domain.composition) for row in range(len(treated))]
    np.testing.assert_allclose(domain.simulate(units, treated), expected)


def test_the_truth_is_the_mean_of_noisy_runs():
    sample = get_domain("branching").draw(4, 1)
    for root in sample.truth.root:
        runs = by_recursion(sample.truth, root, sample.truth.arm, "hierarchical", np.random.default_rng(root))
        assert sample.truth.outcome[root] == pytest.approx(runs.mean(), abs=4 * runs.std() / len(runs) ** 0.5)
        assert 0 < abs(sample.runs.outcome[root] - sample.truth.outcome[root]) < 5 * runs.std()


def test_a_sequential_units_effect_depends_on_its_inputs_down_to_the_leaf():
    units = SEQUENTIAL.divide("depth", 20, 0)[1].runs.under(0)

    def effect(x):
        edited = replace(units, covariates=x.to_frame())
        return (SEQUENTIAL.simulate(edited, True) - SEQUENTIAL.simulate(edited, False))[units.root]

    x = units.covariates["x"]
    assert np.mean(np.abs(effect(x + (units.height == 0)) - effect(x)) > 1e-3) > 0.9
    own = [MECHANISMS[units.classes[units.component[row]]].own for row in units.root]
    root_alone = [pair[1](value) - pair[0](value) for pair, value in zip(own, x[units.root], strict=True)]
    assert np.corrcoef(root_alone, effect(x))[0, 1] ** 2 < 0.5


@pytest.mark.parametrize("name", NAMES)
def test_drawn_units_pass_validation_and_span_the_depths(name):
    runs = get_domain(name).draw(200, 0).runs
    checked = Units.from_pandas(runs.to_pandas())
    np.testing.assert_array_equal(checked.parent, runs.parent)
    assert checked.classes == runs.classes
    assert set(checked.unit_depth) == set(range(2, 11))
    assert checked.input_count.max() == (1 if name == "sequential" else 2)


@pytest.mark.parametrize("name", NAMES)
def test_the_class_split_trains_on_few_classes_and_tests_on_all(name):
    train, test = get_domain(name).divide("classes", 300, 0, classes=3)
    assert set(train.runs.to_pandas().groupby("unit_id")["component"].nunique()) == {2, 3}
    assert set(distinct_classes(test.runs)) == {10}


def test_the_simulator_names_what_it_cannot_run():
    table = SEQUENTIAL.draw(1, 0).runs.under(0).to_pandas()
    with pytest.raises(InputError, match=r'"n1".*class "Gizmo"'):
        SEQUENTIAL.simulate(Units.from_pandas(table.assign(component="Gizmo")), True)
    with pytest.raises(InputError, match=r"needs a number.* for x"):
        SEQUENTIAL.simulate(Units.from_pandas(table.drop(columns="x")), True)
    with pytest.raises(InputError, match="99 entries"):
        SEQUENTIAL.simulate(Units.from_pandas(table), np.ones(99, bool))
