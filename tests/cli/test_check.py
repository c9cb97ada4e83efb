import pandas as pd
import pytest
from typer.testing import CliRunner

from compcate import InputError, load_model, read_units
from compcate.cli import app
from tests.analysis.worlds import world_table


def check(*arguments):
    result = CliRunner().invoke(app, ["check", *map(str, arguments), "--composition=additive"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


@pytest.fixture
def runs(tmp_path):
    table = world_table(90)
    table["treatment"] = table["treatment"].map({0: "old", 1: "new"})
    table.replace({"unit_id": {"u0000": "=1+1"}}).to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path / "runs.csv"


def test_check_prints_verdicts_and_writes_decisions_the_model_and_the_report(runs, tmp_path):
    out, model, report = (tmp_path / name for name in ("decisions.csv", "best.model", "report.html"))
    goal = ("--better", "more", "--budget", 10, "--unit", "ms", "--model", "random-forest", "--quick")
    text = check(runs, "--control", "old", *goal, "--out", out, "--save-model", model, "--report", report)
    assert "ms higher under “new” than under “old”" in text and "Give “new” to 10 of 90 units" in text
    decisions = pd.read_csv(out)
    assert decisions["treat"].tolist() == [True] * 10 + [False] * 80 and "'=1+1" in set(decisions["unit_id"])
    assert (load_model(model).about_.unit, load_model(model).about_.better) == ("ms", "more")
    effects = load_model(model).effect(read_units(runs, control="old"))
    assert decisions["effect"].to_numpy() == pytest.approx(effects.sort_values(ascending=False).to_numpy())
    assert "Give “new” to 10 of 90 units" in report.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cost", 1], "--better"),
        (["--better", "less", "--cost", -1], "cost is -1"),
        (["--better", "less", "--cost", "newer=1"], "newer"),
        (["--better", "less", "--cost", "new=dear"], "not a number"),
        (["--model", "x"], "no model"),
        (["--model", "front-door"], "cannot be checked"),
    ],
)
def test_bad_options_are_refused_before_any_fit(runs, options, cause):
    with pytest.raises(InputError, match=cause):
        check(runs, "--control", "old", *options)


def test_the_report_cannot_replace_the_table(runs):
    with pytest.raises(InputError, match="one of the inputs"):
        check(runs, "--control", "old", "--report", runs)
