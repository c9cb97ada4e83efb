"""No single row decides a fit."""

import numpy as np
import pytest

from compcate import CompositionalModel, read_units, write_units
from tests.models.systems import noisy, run, trees, units_of

FRAME, TEST = trees(300, 0, [2, 3, 4]), units_of(trees(50, 1, [6]))
SYSTEMS = {
    "hierarchical": noisy(lambda row, inputs: sum(inputs) + 2 + row.x + row.arm * (row.kind - row.x / 2), 0.2),
    "additive": lambda row, inputs, rng: np.exp(row.x * (1 + row.kind / 2) - row.arm / 2 + rng.normal(0, 0.1)),
}
SLIPS = {
    "a hundred times": lambda frame: frame.assign(outcome=100 * frame["outcome"]),
    "a billion": lambda frame: frame.assign(outcome=1e9),
    "negative": lambda frame: frame.assign(outcome=-frame["outcome"]),
    "zero": lambda frame: frame.assign(outcome=0.0),
    "blank": lambda frame: frame.assign(outcome=np.nan),
    "covariate": lambda frame: frame.assign(x=1000 * frame["x"]),
    "class": lambda frame: frame.assign(kind=7),
}


def fitted(frame, composition):
    return CompositionalModel(composition).fit(units_of(frame, frame["outcome"]), overlap=False)


@pytest.fixture(scope="module", params=SYSTEMS)
def clean(request):
    frame = FRAME.assign(outcome=run(FRAME, SYSTEMS[request.param], np.random.default_rng(1)))
    return request.param, frame, fitted(frame, request.param)


def test_nothing_is_set_aside_from_a_clean_table(clean):
    assert not clean[2].set_aside_


@pytest.mark.parametrize("slip", SLIPS)
def test_changing_any_one_training_row_moves_the_effects_by_little(clean, slip):
    composition, frame, model = clean
    row = np.random.default_rng(list(slip.encode())).integers(len(frame))
    changed = frame.copy()
    changed.loc[[row]] = SLIPS[slip](frame.loc[[row]])
    before, after = model.effect(TEST), fitted(changed, composition).effect(TEST)
    assert np.sqrt(np.mean((after - before) ** 2)) < 0.1 * before.std()


def test_the_fit_names_the_line_of_a_slip_and_not_that_of_the_node_it_feeds(tmp_path):
    outcome = run(FRAME, SYSTEMS["hierarchical"], np.random.default_rng(1))
    row = np.flatnonzero(FRAME["parent_id"] == "n1")[5]
    outcome[row] = 12345
    write_units(units_of(FRAME, outcome), tmp_path / "runs.csv")
    model = CompositionalModel(quick=True).fit(read_units(tmp_path / "runs.csv"))
    [sentence] = model.set_aside_
    assert f"runs.csv, line {row + 2}: the outcome 12345 was set aside" in sentence
    assert sentence in model.describe()


def test_an_outcome_that_cannot_be_is_set_aside_and_the_rest_stay_risks():
    outcome = (np.random.default_rng(0).random(len(FRAME)) < 0.3).astype(float)
    outcome[7] = 2
    model = CompositionalModel("additive", quick=True).fit(units_of(FRAME, outcome))
    assert len(model.set_aside_) == 1 and "are 0 or 1" in model.set_aside_[0]
    assert set(model.mechanisms()["noise"]) == {"0 or 1"}


def test_rare_claims_among_zeros_are_the_outcome_and_no_slips():
    frame, rng = trees(4000, 0, [1]), np.random.default_rng(0)
    outcome = np.where(frame.index % 500 == 1, rng.uniform(100, 5000, len(frame)), 0)  # all in arm 1
    model = CompositionalModel("additive", quick=True).fit(units_of(frame, outcome))
    assert not model.set_aside_
    assert model.effect(units_of(frame)).mean() == pytest.approx(outcome.sum() / 2000, rel=0.1)
