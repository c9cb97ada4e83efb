"""`compcate fit` and `compcate predict`, on units whose effect is known."""

import io
import os

import numpy as np
import pandas as pd
import pytest

from compcate.cli import main

COLUMNS = ["unit_id", "y0", "y1", "effect", "lower", "upper", "note"]
READING = ("--column", "unit_id=job", "--column", "outcome=ms")


def jobs(size):
    """Chains of 1 to 3 steps, each of which `new` makes 2 faster. Every chain of 3 ran on `new`."""
    rng, rows = np.random.default_rng(0), []
    for job in range(size):
        steps = 1 + job % 3
        engine = "new" if steps == 3 or rng.random() < 0.5 else "old"
        for step in range(steps):
            size = rng.uniform(5, 9)
            ms = size - 2 * (engine == "new") + rng.normal(0, 0.01)
            rows.append((f"={job}", f"s{step}", f"s{step - 1}" if step else "", "@step", engine, ms, size, 2 * ms))
    return pd.DataFrame(rows, columns=["job", "node_id", "parent_id", "component", "treatment", "ms", "size", "heat"])


def run(*arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr("sys.argv", ["compcate", *map(str, arguments)])
        main()
    return stop.value.code


def fit(folder, out, *options):
    return run("fit", folder / "jobs.csv", "--composition", "additive", "--out", out, *READING, *options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    jobs(600).to_csv(folder / "jobs.csv", index=False)
    assert fit(folder, folder / "model", "--control", "old", "--ignore", "heat", "--model", "linear") == 0
    return folder


def predict(folder, *options, units="jobs.csv"):
    return run("predict", folder / "model", folder / units, *READING, *options)


def test_effects_are_right_safe_in_a_spreadsheet_and_flagged_without_overlap(folder, capsys):
    assert predict(folder, "--components", folder / "parts.csv") == 0
    printed = capsys.readouterr()
    effects, steps = pd.read_csv(io.StringIO(printed.out)), 1 + np.arange(600) % 3
    assert list(effects) == COLUMNS
    assert effects["unit_id"].tolist() == [f"'={job}" for job in range(600)]
    np.testing.assert_allclose(effects["effect"], -2 * steps, atol=0.1)
    assert ((effects["lower"] < effects["effect"]) & (effects["effect"] < effects["upper"])).all()
    assert effects["note"].fillna("").str.startswith("No overlap").tolist() == (steps == 3).tolist()
    assert 'treatment "new" minus treatment "old"' in printed.err
    assert "200 no overlap" in printed.err

    parts = pd.read_csv(folder / "parts.csv")
    assert set(parts["component"]) == {"'@step"}
    np.testing.assert_allclose(parts.groupby("unit_id", sort=False)["effect"].sum(), effects["effect"], atol=1e-4)
    assert parts["unit_note"].notna().sum() == 600


def test_shuffled_rows_in_many_chunks_give_the_same_effects(folder, monkeypatch):
    assert predict(folder, "--out", folder / "whole.parquet") == 0
    jobs(600).drop(columns="heat").sample(frac=1, random_state=0).to_csv(folder / "shuffled.csv", index=False)
    monkeypatch.setattr("compcate.io.table_formats._BLOCK_ROWS", 200)
    monkeypatch.setattr("compcate.units.chunks._CHUNK_CELLS", 2000)
    assert predict(folder, "--out", folder / "chunked.parquet", units="shuffled.csv") == 0
    whole, chunked = (pd.read_parquet(folder / f"{name}.parquet").set_index("unit_id") for name in ("whole", "chunked"))
    pd.testing.assert_frame_equal(chunked.loc[whole.index], whole, atol=1e-4)


def test_an_input_is_never_overwritten_under_any_name(folder, capsys):
    (folder / "link.csv").symlink_to("jobs.csv")
    os.link(folder / "model", folder / "twin")
    before = [(folder / name).read_bytes() for name in ("jobs.csv", "model")]
    assert fit(folder, folder / "link.csv", "--control", "old") == 2
    assert predict(folder, "--out", folder / "twin") == 2
    assert predict(folder, "--components", folder / ".." / folder.name / "jobs.csv") == 2
    assert capsys.readouterr().err.count("is one of the inputs") == 3
    assert before == [(folder / name).read_bytes() for name in ("jobs.csv", "model")]


def test_bad_input_gets_a_message_and_leaves_the_old_output(folder, capsys):
    out = folder / "kept.csv"
    out.write_text("kept")
    jobs(9).drop(columns="size").to_csv(folder / "bare.csv", index=False)
    both = pd.concat([jobs(1).assign(treatment=engine) for engine in ("old", "new")])
    both.to_csv(folder / "both.csv", index=False)
    cases = {
        "say which is control": lambda: fit(folder, out),
        "There is no model": lambda: fit(folder, out, "--control", "old", "--model", "best"),
        "OURS=YOURS": lambda: fit(folder, out, "--column", "job"),
        "folder is missing": lambda: fit(folder, folder / "nowhere" / "model"),
        "is named for two outputs": lambda: predict(folder, "--out", out, "--components", out),
        'no column "size"': lambda: predict(folder, "--out", out, units="bare.csv"),
        'no arm "newer"': lambda: predict(folder, "--out", out, "--control", "newer", units="both.csv"),
        "not a compcate model": lambda: run("predict", folder / "jobs.csv", folder / "model", "--out", out),
    }
    for message, command in cases.items():
        assert command() == 2
        assert message in capsys.readouterr().err
    assert out.read_text() == "kept"


def test_several_arms_are_fitted_compared_and_chosen_from_one_sheet_of_a_flat_workbook(tmp_path, capsys):
    cost, arm = np.linspace(1, 9, 90), np.array(["slow", "fast", "plain"] * 30)
    rate = pd.Series({"plain": 2, "fast": 1, "slow": 3})[arm].to_numpy()
    book, model = tmp_path / "runs.xlsx", tmp_path / "model"
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"treatment": arm, "outcome": cost * rate, "cost": cost}).to_excel(writer, sheet_name="Jan")
        pd.DataFrame({"treatment": ["slow", "fast"], "cost": [2, 8]}).to_excel(writer, sheet_name="Feb")
    options = ("--control", "plain", "--model", "planner-cost", "--out", model)
    assert run("fit", book, *options) == 2
    assert run("fit", book, *options, "--sheet", "Jan") == 0
    assert '30 "plain", 30 "fast" and 30 "slow" runs' in capsys.readouterr().err

    def table(command, *options):
        assert run(command, model, book, "--sheet", "Feb", *options) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    every = table("predict")
    assert every["arm"].tolist() == ["fast", "slow"] * 2
    assert every["effect"].tolist() == pytest.approx([-2, 2, -8, 8])
    assert table("predict", "--treated", "slow", "--control", "fast")["effect"].tolist() == pytest.approx([4, 16])
    assert table("predict", "--as-given")["y1"].tolist() == pytest.approx([6, 8])
    assert table("choose", "--better", "less", "--cost", "fast=3")["arm"].tolist() == ["plain", "fast"]
