import pandas as pd
import pytest
from typer.testing import CliRunner

from compcate import InputError
from compcate.cli import app


def run(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("simulate microservices --size 150 --otlp before.jsonl after.jsonl")


def test_from_two_exports_to_the_culprit_and_what_fixing_it_would_gain(exported):
    assert "Requests: 300" in run("traces --control before.jsonl --treated after.jsonl --out units.csv")
    assert "The largest part is in “pricing”" in run("changes units.csv --out changes.csv")
    assert set(pd.read_csv("changes.csv")["level"]) == {"all", "group", "class", "endpoint"}
    assert "hidden by work that runs beside" in run("retime units.csv --speed-up pricing=50% --arm 1 --out gain.csv")
    gain = pd.read_csv("gain.csv")
    assert len(gain) == 150 and (gain["in_spans"] <= gain["change"] + 1e-5).all() and gain["change"].mean() < -2


def test_arms_by_name_and_by_attribute(exported):
    assert "--control old" in run("traces --arm old=before.jsonl --arm new=after.jsonl --out units.csv")
    assert "From “old” to “new”" in run("changes units.csv --control old")
    run("traces --control . --by service.version=2.0 --service pricing --out canary.csv")
    assert set(pd.read_csv("canary.csv").query("treatment == 1")["component_group"]) == {"pricing"}
    with pytest.raises(InputError, match="is one of the inputs"):
        run("traces --control . --out before.jsonl")
