import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from compcate import InputError
from compcate.cli import app
from compcate.experiments import Scenario, evaluate


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_compare_with_a_training_depth_scores_on_the_deepest_units():
    table = pd.read_csv(io.StringIO(run("compare parallel --size 60 --depth 3 --model random-forest").stdout))
    expected = evaluate(Scenario("parallel", size=60, depth=3, split="depth"), "random-forest").scores
    assert table.loc[0, "pehe"] == pytest.approx(expected.pehe)


def test_a_sweep_writes_a_row_per_point_and_a_page_that_needs_no_network(tmp_path):
    command = "sweep size parallel --values 40,60 --seeds 1 --model random-forest --out s.csv --plot s.html"
    assert "[2/2]" in run(command).stderr
    assert pd.read_csv("s.csv")["trained_on"].tolist() == [40, 60]
    assert "<script src=" not in (tmp_path / "s.html").read_text()
    assert run(command).stderr.count("cached") == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare --model oracle", "no model"),
        ("compare sequential --depth 1 --model random-forest", "from depth 2"),
        ("sweep bias parallel --values low,high", "must be numbers"),
        ("sweep bias parallel --values 20", "from 0 to 10"),
        ("sweep access parallel --values 1", "no values"),
        ("sweep bias parallel --out missing/s.csv", "cannot be written"),
        ("figures --only 9z", "no figure"),
    ],
)
def test_bad_options_are_named(command, message):
    with pytest.raises(InputError, match=message):
        run(command)
