import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from compcate import InputError, read_units
from compcate.cli import app
from compcate.domains import DOMAINS, get_domain
from compcate.domains.recordings import read_recording


def simulate(*arguments):
    result = CliRunner().invoke(app, ["simulate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("domain", DOMAINS)
def test_every_domain_writes_a_table_of_one_arm_with_the_truth_apart(domain, tmp_path):
    simulate(domain, "--size", 30, "--bias", 3, "--out", tmp_path / "u.csv", "--truth", tmp_path / "t.csv")
    labels = get_domain(domain).arm_labels
    units = read_units(tmp_path / "u.csv", arms=labels)
    assert len(units) == units.measured.sum() == 30
    assert "true_outcome" not in units.covariates
    assert pd.read_csv(tmp_path / "t.csv").groupby("unit_id")["treatment"].nunique().tolist() == [len(labels)] * 30


def test_the_plant_is_recorded_afresh(tmp_path):
    simulate("manufacturing", "--record", "--size", 3, "--repeats", 2, "--out", tmp_path / "plant.csv")
    sample = read_recording(tmp_path / "plant.csv")
    assert sample.runs.measured.tolist() == [True] * 6
    assert not np.array_equal(sample.runs.outcome, sample.truth.outcome)
    assert json.loads((tmp_path / "plant.json").read_text())["replications"] == 2


def test_runs_with_some_stations_treated_join_the_table_or_are_recorded_afresh(tmp_path):
    simulate("manufacturing", "--parts", "--size", 4, "--bias", 0, "--out", tmp_path / "lines.csv")
    assert read_units(tmp_path / "lines.csv").measured.tolist() == [True] * 16
    simulate("manufacturing", "--parts", "--record", "--size", 4, "--out", tmp_path / "parts.csv")
    assert pd.read_csv(tmp_path / "parts.csv").groupby(["unit_id", "run_id"]).ngroups == 12


def test_two_machines_recordings_are_paired(tmp_path):
    a, b, both = (tmp_path / f"{name}.parquet" for name in ("a", "b", "both"))
    for path in (a, b):
        simulate("matrices", "--record", "--threads", 1, "--size", 25, "--wait", 0, "--out", path)
    simulate("matrices", "--pair", a, b, "--out", both)
    paired = read_units(both).outcomes("additive")
    for column, path in (("y0", a), ("y1", b)):
        np.testing.assert_allclose(paired[column], read_units(path).outcomes("additive")["y0"])
    with pytest.raises(InputError, match="two arms already"):
        simulate("matrices", "--pair", a, both)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sequential --record", "--record is for"),
        ("manufacturing --record", "needs --out"),
        ("manufacturing --record --out missing/plant.csv", "cannot be written"),
        ("manufacturing --full-grid", "matrices only"),
        ("matrices --threads 1", "needs --record"),
        ("parallel --out same.csv --truth same.csv", "two outputs"),
    ],
)
def test_options_that_would_be_ignored_or_lose_work_are_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        simulate(*arguments.split())
