"""The shipped recording is what our generator and our commands make."""

import json

import numpy as np
import pandas as pd
import pytest

from compcate.domains import get_domain
from compcate.domains.queries import FOLDER, SETTINGS_FOLDER
from compcate.io.files import Upload, read_bytes
from compcate.postgres import plan_table, plan_table_by_arm, read_plans
from compcate.postgres.benchmark import generate_queries


@pytest.fixture(scope="module")
def lines():
    return [read_bytes(FOLDER / f"{arm}.jsonl.gz").splitlines() for arm in ("control", "treated")]


def test_every_generated_query_is_in_the_recording():
    domain = get_domain("queries")
    assert domain.available >= 1500
    assert [domain.text(unit_id) for unit_id in domain.sample.runs.ids] == generate_queries(domain.available)


def test_the_queries_vary_in_structure():
    units = get_domain("queries").sample.runs
    assert {"Hash Join", "Merge Join", "Nested Loop", "Aggregate", "Sort", "WindowAgg", "CTE Scan"} < set(units.classes)
    control = units.under(0)
    assert pd.Series(control.component).groupby(control.tree).agg(tuple).nunique() > 500


def test_a_units_outcome_is_the_median_of_its_runs_or_a_lower_bound(lines):
    units = get_domain("queries").sample.runs
    for arm, outcomes in enumerate(units.outcomes("additive").to_numpy().T):
        medians = np.array([np.median([ms or np.inf for ms in json.loads(line)["runs_ms"]]) for line in lines[arm]])
        np.testing.assert_allclose(np.nan_to_num(outcomes, nan=np.inf), medians, atol=1e-4)
        np.testing.assert_array_equal(np.isinf(medians), units.at_least[units.tree_of[:, arm]] > 0)


def test_the_shipped_table_is_what_the_plans_give_today(lines):
    made = plan_table(*(read_plans(Upload("plans", b"\n".join(arm[::8]))) for arm in lines)).frame
    shipped = pd.read_parquet(FOLDER / "units.parquet")
    shipped = shipped[shipped.unit_id.isin(made.unit_id)].reset_index(drop=True)
    kept = made.columns.drop(["input_role", "component_group"])  # the recording is older than these
    pd.testing.assert_frame_equal(shipped[kept], made[kept])


def test_the_settings_recording_has_the_same_queries_their_fastest_runs_and_the_planners_choice():
    domain = get_domain("query-settings")
    units, labels = domain.sample.runs.take(slice(None, None, 16)), domain.arm_labels
    lines = {arm: read_bytes(SETTINGS_FOLDER / f"{arm}.jsonl.gz").splitlines()[::16] for arm in labels}
    records = [list(map(json.loads, arm)) for arm in lines.values()]
    assert [domain.text(name) for name in units.ids] == [get_domain("queries").text(name) for name in units.ids]
    fastest = np.array([[min(record["runs_ms"]) for record in arm] for arm in records]).T
    np.testing.assert_allclose(units.outcomes("additive"), fastest, atol=1e-4)

    costs = np.array([[record["plan"][0]["Plan"]["Total Cost"] for record in arm] for arm in records]).T
    chosen = costs[np.arange(len(costs)), domain.own_choice(units).map(labels.index)]
    np.testing.assert_array_equal(chosen, costs.min(axis=1))

    made = plan_table_by_arm({arm: read_plans(Upload(arm, b"\n".join(lines[arm]))) for arm in labels}).frame
    shipped = pd.read_parquet(SETTINGS_FOLDER / "units.parquet")
    pd.testing.assert_frame_equal(shipped[shipped.unit_id.isin(units.ids)].reset_index(drop=True), made)
