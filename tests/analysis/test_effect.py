import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import compcate
from compcate.diagrams import parse_diagram
from compcate.errors import InputError

BACK_DOOR = parse_diagram("Z -> {X Y}; X -> Y")


def confounded(z, rng):
    x = rng.binomial(1, expit(z))
    return x, 2 * x + 3 * z + rng.normal(size=len(z))


def test_a_continuous_confounder_is_adjusted_for_and_rows_without_an_outcome_still_count():
    rng = np.random.default_rng(0)
    z = rng.normal(size=2000)
    x, y = confounded(z, rng)
    frame = pd.DataFrame({"Z": z, "X": x, "Y": np.where(rng.random(2000) < expit(z - 1), np.nan, y)})
    found = compcate.effect(BACK_DOOR, frame, "Y", "X")
    assert found.method == "doubly robust" and list(found.table)[:4] == ["X", "mean", "lower", "upper"]
    assert found.table["mean"].tolist() == pytest.approx([0, 2], abs=0.25)
    row = found.contrasts().iloc[1]
    assert 1.7 < row.difference_lower < 2 < row.difference_upper < 2.3 and np.isnan(row.ratio)
    with pytest.raises(InputError, match='X = "2" has an outcome in 1 of'):
        compcate.effect(BACK_DOOR, frame.fillna(0).assign(X=[2, *x[1:]]), "Y", "X")


def test_numbered_sites_are_not_taken_for_a_measurement():
    rng = np.random.default_rng(1)
    site = rng.integers(60, size=1500)
    x, y = confounded(rng.normal(size=60)[site], rng)
    table = compcate.effect(BACK_DOOR, pd.DataFrame({"Z": site, "X": x, "Y": y}), "Y", "X").contrasts()
    assert table.difference[1] == pytest.approx(2, abs=0.2)


def test_a_front_door_with_continuous_columns_is_binned_and_says_what_that_costs():
    rng = np.random.default_rng(2)
    hidden = rng.binomial(1, 0.5, 4000)
    x = rng.binomial(1, 0.2 + 0.6 * hidden)
    m = x + rng.normal(size=4000)
    frame = pd.DataFrame({"X": x, "M": m, "Y": 2 * m + 3 * hidden + rng.normal(size=4000)})
    found = compcate.effect(parse_diagram("X -> M -> Y; X <-> Y"), frame, "Y", "X", k=2, restarts=2, bootstrap=8)
    row = found.contrasts().iloc[1]
    assert found.bins == {"M": 12, "Y": 12} and 0 < row.binning < 0.3 and "half as many bins" in found.how
    assert row.difference == pytest.approx(2, abs=0.3) and row.difference_lower < 2 < row.difference_upper


def test_confounders_drawn_as_unrelated_are_still_standardised_together():
    """A and B nearly always agree, and then the risk is .1. Drawn apart, they would give about .5."""
    cells = [(a, b, x, y) for a in (0, 1) for b in (0, 1) for x in (0, 1) for y in (0, 1)]
    rows = [(a, b, x, y, (900, 100)[y] if a == b else (10, 90)[y]) for a, b, x, y in cells]
    frame = pd.DataFrame(rows, columns=["A", "B", "X", "Y", "n"])
    found = compcate.effect(parse_diagram("{A B} -> {X Y}; X -> Y"), frame, {"Y": 1}, "X")
    assert found.table.probability.tolist() == pytest.approx([190 / 1100] * 2, abs=0.005)
    assert [(rejection.edge, rejection.matters) for rejection in found.rejected] == [(("A", "B"), False)]
