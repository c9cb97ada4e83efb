import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from compcate import CompositionalModel, InputError, Units, write_units
from compcate.cli import app


def run(*arguments):
    result = CliRunner().invoke(app, ["whatif", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def table(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Jobs of two steps. A step takes its size, or half of that when treated. Job 0 has sizes 2 and 6."""
    rows = [
        (job, node, parent, "Build step", job % 2, size, size / (1 + job % 2))
        for job in range(60)
        for node, parent, size in (("a", "", 2 + job % 7), ("b", "a", 6 - job % 5))
    ]
    columns = ["unit_id", "node_id", "parent_id", "component", "treatment", "size", "outcome"]
    units, folder = Units.from_pandas(pd.DataFrame(rows, columns=columns)), tmp_path_factory.mktemp("whatif")
    write_units(units, folder / "jobs.csv")
    CompositionalModel("additive", learner="linear").fit(units).save(folder / "jobs.model")
    return "--model", folder / "jobs.model", "--units", folder / "jobs.csv", "--unit", 0


def test_each_question_has_the_answer_that_arithmetic_gives(files):
    near = {"abs": 0.05}
    edits = "set a size 4", "add 'Build step' b", "set new1 size 3"
    answer = table(*files, *edits, "untreat b")
    assert answer["before"].tolist() == pytest.approx([8, 4, -4], **near)
    assert answer["after"].tolist() == pytest.approx([13, 9.5, -3.5], **near)
    shares = table(*files, *edits, "--show", "contributions")
    assert shares["contribution"].tolist() == pytest.approx([-2, -3, -1.5], **near)
    assert table(*files, *edits, "--budget", 2, "--better", "less")["edit"].tolist() == ["treat b", "treat b a"]
    curve = table(*files, "--curve", "a", "size").query("seen")
    assert curve["effect"].tolist() == pytest.approx((-3 - curve["value"] / 2).tolist(), **near)
    assert table(*files, "--show", "run")["this_run"].tolist() == pytest.approx([8, 4, -4], **near)
    assert table(*files, *edits, "--show", "units")["size"].tolist() == [4, 6, 3]

    names = {}
    exec(run(*files, *edits, "untreat b", "--show", "python").stdout, names)
    assert names["what_if"].answer().unit["after"].tolist() == pytest.approx(answer["after"].tolist(), rel=1e-9)


def test_advice_chooses_among_arms_by_their_costs_and_its_edit_gives_a_run_to_train_on(tmp_path):
    share = {"plain": 1, "half": 0.5, "tenth": 0.1}
    rows = [
        (job, node, parent, "Build step", arm, size, size * share[arm])
        for job, arm in enumerate([*share] * 35)
        for node, parent, size in (("a", "", 2 + job % 7), ("b", "a", 6 - job % 5))
    ]
    jobs = pd.DataFrame(rows, columns=["unit_id", "node_id", "parent_id", "component", "treatment", "size", "outcome"])
    jobs.to_csv(tmp_path / "jobs.csv", index=False)
    model = CompositionalModel("additive", learner="linear").fit(Units.from_pandas(jobs, control="plain"))
    model.save(tmp_path / "jobs.model")
    files = "--model", tmp_path / "jobs.model", "--units", tmp_path / "jobs.csv", "--unit", 0

    advice = table(*files, "--budget", 3, "--better", "less", "--cost", "tenth=2")
    assert advice["edit"].tolist() == ["treat b", "assign b tenth", "assign b tenth a half"]
    assert advice["effect"].tolist() == pytest.approx([-3, -5.4, -6.4], abs=0.1)
    assert table(*files, advice["edit"][2], "--show", "units")["treatment"].tolist() == ["half", "tenth"]
    pair = table(*files, "--control", "half", "--treated", "tenth")
    assert pair["after"].tolist() == pytest.approx([4, 0.8, -3.2], abs=0.1)


def test_a_domains_unit_is_checked_against_its_simulator_and_a_unitary_model():
    found = table("--domain", "parallel", "--size", 40, "remove n2", "--show", "check", "--against", "random-forest")
    after = found.query("quantity == 'y0'").set_index("source")["after"]
    assert list(after.index) == ["compositional", "simulator", "random-forest"]
    assert after["compositional"] == pytest.approx(after["simulator"], rel=0.2)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--budget", 1], "needs --better"),
        (["--budget", 1, "--show", "run"], "one question at a time"),
        (["--unit", "nobody"], 'no unit "nobody"'),
        (["--domain", "branching"], "is additive, and domain branching is hierarchical"),
        (["--cost", "1=2"], "needs --budget"),
        (["--treated", "cache"], 'no arm "cache"'),
        (["--bias", 3], "--model has one"),
        (["remove c"], 'no node "c"'),
    ],
)
def test_a_bad_request_names_its_cause(files, extra, cause):
    with pytest.raises(InputError, match=cause):
        run(*files, *extra)
