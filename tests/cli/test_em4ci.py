import io
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from compcate.cli import main
from compcate.em4ci import Settings, read_network
from compcate.em4ci.benchmarks import benchmark, random_network
from tests.em4ci.enumeration import true_effect

DIAGRAM, QUERY = benchmark("front-door")
TRUTH = random_network(DIAGRAM)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.txt").write_text("dag { X -> M -> Y; X <-> Y }")
    (tmp_path / "bow.txt").write_text("dag { X -> Y; X <-> Y }")
    TRUTH.sample(5000, 0).to_csv("s.tsv", sep="\t", index=False)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["compcate", *command.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


def test_effect_writes_the_answer_and_the_network(run):
    status, out, messages = run("effect d.txt s.tsv --do X --outcome Y --baselines --network n.bif")
    table, truth = pd.read_csv(io.StringIO(out)), true_effect(TRUTH, QUERY).ravel()
    assert status == 0 and "front-door" in messages
    assert list(table) == ["X", "Y", "probability", "lower", "upper", "spread", "naive", "plug-in", "WERM", "note"]
    assert np.abs(table.probability - truth).max() < 0.03 < 0.08 < np.abs(table.naive - truth).max()
    np.testing.assert_allclose(read_network("n.bif").query("Y", do="X").probability, table.probability, atol=0.005)


def test_a_state_can_be_picked(run):
    out = run("effect d.txt s.tsv --do X=1 --outcome Y=0.0 --given M --k 2 --bootstrap 0 --contrast")[1]
    assert pd.read_csv(io.StringIO(out))[["X", "M", "Y"]].to_numpy().tolist() == [[1, 0, 0], [1, 1, 0]]


def test_a_table_of_counts_gets_its_bounds_and_shows_what_was_read(run, tmp_path):
    (tmp_path / "n.csv").write_text("X,Y,patients\nno,0,40\nNo,1,10\nyes,0,20\nyes,1.0,30\n")
    status, out, messages = run("bounds bow.txt n.csv --do X --outcome Y=1 --count patients")
    assert (status, *pd.read_csv(io.StringIO(out)).iloc[0, :4]) == (0, "effect", -0.3, 0.7, "sharp")
    assert "100 samples" in messages and 'Y: "0", "1"' in messages


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("effect bow.txt s.tsv --do X --outcome Y", 3, '"X" and "Y" share a hidden cause'),
        ("effect bow.txt s.tsv --do X --outcome Y", 3, "compcate bounds"),
        ("effect d.txt s.tsv --do X --outcome Y --level 95", 2, "between 0 and 1"),
        ("bounds d.txt s.tsv --do X,M --outcome Y", 2, "one treatment and one outcome"),
        ("bounds bow.txt s.tsv --do X --outcome Y --monotone instrument", 2, "needs an instrument"),
        ("effect d.txt s.tsv --do X --outcome Y --latent M", 3, "not identifiable"),
        ("effect d.txt s.tsv --do Q --outcome Y", 2, '"Q" is not in the diagram'),
        ("effect d.txt s.tsv --do X=7 --outcome Y", 2, 'no state "7"'),
        ("effect d.txt s.tsv --do X --outcome X", 2, "twice"),
        ("effect d.txt s.tsv --do X --outcome Y --k 0", 2, "k_hyp must be"),
        ("effect d.txt s.tsv --do X --outcome Y --out s.tsv", 2, "another name"),
        ("sweep k-hyp diamond-65 --values 2,512", 2, "largest k_hyp that fits"),
        ("sweep k-hyp diamond-64", 2, "9, 13, 17"),
    ],
)
def test_refusals_have_their_status_and_no_table(run, command, status, message):
    found, out, messages = run(command)
    assert (found, out) == (status, "") and message in messages


def test_a_sweep_shows_that_one_state_cannot_confound(run):
    table = pd.read_csv(io.StringIO(run("sweep k-hyp front-door --values 1,2,4 --rows 10000 --restarts 2")[1]))
    mad = dict(zip(table.k_hyp.astype(object).fillna(table.method), table.mad, strict=True))
    assert max(mad[2], mad[4], mad["plug-in"], mad["WERM"]) < min(mad[1], mad["naive"]) / 3
    assert table.k_hyp[table.chosen.eq(True)].tolist() == [2]


def test_a_sweep_of_own_samples_has_likelihoods_and_no_errors(run):
    table = pd.read_csv(io.StringIO(run("sweep k-hyp d.txt s.tsv --do X --outcome Y --values 1,2 --restarts 2")[1]))
    assert table.mad.isna().all() and table.held_out[1] > table.held_out[0]


def test_the_poster_has_three_tables(run, monkeypatch):
    monkeypatch.setattr("compcate.experiments.em4ci.poster.Settings", partial(Settings, restarts=2, max_iter=20))
    assert run("poster --seeds 1 --largest-k 2 --out tables")[0] == 0
    tables = [pd.read_csv(f"tables/{name}.csv") for name in ("plug-in", "werm", "k-hyp")]
    assert [len(table) for table in tables] == [8, 6, 3]
    assert not any(table.isna().any(axis=None) for table in tables)


def test_em4ci_loads_no_heavy_library():
    code = "import sys, compcate; compcate.EM4CI; print({'torch', 'numba', 'sklearn', 'pydot'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_compare_scores_em4ci_on_the_average_effect_only(run):
    status, out, _ = run("compare parallel --size 300 --bias 4 --model em4ci")
    (row,) = pd.read_csv(io.StringIO(out)).itertuples()
    assert (status, row.model, row.trained_on) == (0, "em4ci", 300)
    assert row.ate_error >= 0 and np.isnan(row.pehe) and "not applicable" in row.problem
