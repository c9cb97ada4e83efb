import json
from dataclasses import replace

import numpy as np
import pytest

from compcate import Units
from compcate.domains import DEFAULT_DOMAIN, get_domain
from compcate.domains.manufacturing import MANUFACTURING
from compcate.domains.manufacturing.orders import draw_orders, layouts, plan
from compcate.domains.manufacturing.plant import PROCESSES, Process, Station, run_line
from compcate.domains.manufacturing.simulation import lines, replicate
from compcate.domains.manufacturing.trials import draw_design
from compcate.files import DATA_FOLDER
from tests.domains import plain_plant

FLAWLESS = Process((), (0, 0), (1, 1), setup_minutes=0, scrap=0, rework=0)
PLENTY = 10**6


def mean_made(stations, hours=40, runs=30):
    return run_line(stations, 1000, hours, np.random.default_rng(0), runs).mean(axis=0)


def test_the_compiled_plant_gives_the_very_runs_of_a_plain_simpy_model():
    orders = draw_orders(50, seed=7)
    for line in lines(orders, np.random.default_rng(0).integers(2, size=len(orders.tree))):
        rng = np.random.default_rng([3])
        np.testing.assert_array_equal(replicate(line, 2, [3]), [plain_plant.run_line(*line, rng) for _ in range(2)])


def test_a_lone_station_works_at_its_standard_time():
    assert mean_made([Station(FLAWLESS, -1, 4.0, 0.5, PLENTY, PLENTY, 0)])[0] == pytest.approx(2400 / 4, rel=0.02)


@pytest.mark.parametrize(("arms", "workers"), [([0] * 20, 5), ([1] * 20, 15 / 1.25)])
def test_twenty_stations_make_only_what_the_shared_crew_can(arms, workers):
    stations = [Station(FLAWLESS, -1, 4.0, 0.5, PLENTY, PLENTY, arm) for arm in arms]
    assert mean_made(stations).sum() == pytest.approx(workers * 2400 / 4, rel=0.02)


@pytest.mark.parametrize(("arm", "mean_square_lack_of_skill"), [(0, 0.15**2 + 0.05**2), (1, 0.4**2 + 0.1**2)])
def test_skill_sets_scrap(arm, mean_square_lack_of_skill):
    made = mean_made([Station(replace(FLAWLESS, scrap=1.0), -1, 0.1, 1.0, 1000, PLENTY, arm)], runs=100)[0]
    assert 1 - made / 1000 == pytest.approx(mean_square_lack_of_skill, rel=0.1)


def test_the_recording_has_the_papers_shape_and_effects_of_both_signs():
    assert get_domain(DEFAULT_DOMAIN) is MANUFACTURING
    sample = MANUFACTURING.sample
    assert len(sample.runs) == 10_000
    assert len({tuple(layout) for layout in layouts()}) == 50
    assert MANUFACTURING.depths == (3, 8)
    assert sample.runs.covariates["unit_demand"].agg(["min", "max"]).tolist() == [5, 1000]
    effect = sample.truth.outcomes("hierarchical").eval("y1 - y0")
    assert (effect > 10).mean() > 0.2
    assert (effect < -10).mean() > 0.2


def test_no_station_makes_more_than_its_inputs_its_stock_or_its_order():
    runs = MANUFACTURING.sample.runs
    fed = runs.parent >= 0
    assert (runs.outcome[runs.parent[fed]] <= runs.outcome[fed]).all()
    limits = runs.covariates[["order", "raw_material", "fasteners", "electronics", "misc_parts"]].min(axis=1)
    assert (runs.outcome <= limits).all()
    fewest, most = np.array([PROCESSES[name].inputs for name in runs.classes])[runs.component].T
    assert ((fewest <= runs.input_count) & (runs.input_count <= most)).all()


def test_the_recording_is_what_the_plant_gives_today():
    about = json.loads((DATA_FOLDER / "manufacturing.json").read_text())
    orders, sample = draw_orders(about["units"], about["seed"]), MANUFACTURING.sample
    np.testing.assert_array_equal(orders.covariates, sample.runs.under(1).covariates)
    for number in (0, 4321):
        line = next(lines(unit := orders.take([number]), np.ones(len(unit.tree), int)))
        made = replicate(line, 1 + about["replications"], [about["seed"], number, 1])
        np.testing.assert_array_equal(made[0], sample.runs.take([number]).under(1).outcome)
        np.testing.assert_array_equal(made[1:].mean(axis=0), sample.truth.take([number]).under(1).outcome)


def test_simulating_a_unit_in_any_row_order_gives_its_recorded_truth():
    truth = MANUFACTURING.sample.truth.take(slice(100, 104))
    shuffled = Units.from_pandas(truth.to_pandas().sample(frac=1, random_state=0))
    simulated = MANUFACTURING.simulate(shuffled, shuffled.arm == 1)
    np.testing.assert_allclose(simulated, shuffled.outcome, rtol=0.1, atol=12)


def test_an_edit_reaches_the_planned_covariates_and_the_plant():
    unit = MANUFACTURING.sample.runs.take([5]).under(0)
    edited = replace(unit, covariates=unit.covariates.assign(unit_demand=3.0, unit_hours=100.0, minutes=2.0))
    planned = plan(edited).covariates.iloc[0]
    assert (planned["order"], planned["unit_work_minutes"]) == (3, 2 * len(unit.tree))
    assert MANUFACTURING.simulate(edited, unit.depth == 2)[0] == pytest.approx(3, abs=0.1)


def test_the_runs_with_some_stations_treated_are_what_the_plant_gives_today():
    orders = draw_orders(10_000, seed=0)
    arm, first = draw_design(orders, 0)["few"], orders.take([0])
    recorded = MANUFACTURING.part_runs(first.ids).query("run_id == 'few'")
    np.testing.assert_array_equal(recorded["treatment"], arm[: len(first.tree)])
    made = replicate(next(lines(first, arm[: len(first.tree)])), 1, [0, 12, 0, 1])
    np.testing.assert_array_equal(recorded["outcome"], made[0])


def test_the_design_treats_any_share_a_few_stations_or_exactly_one_class():
    orders = draw_orders(500, seed=3)
    share, few, one_class = draw_design(orders, 3).values()
    shares = np.bincount(orders.tree, share) / orders.tree_size
    assert np.quantile(shares, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.07)
    assert set(np.bincount(orders.tree, few)) == {1, 2, 3, 4}
    chosen = np.maximum.reduceat(np.where(one_class, orders.component, -1), orders.root)
    np.testing.assert_array_equal(one_class, orders.component == chosen[orders.tree])
