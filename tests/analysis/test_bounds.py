import numpy as np
import pandas as pd
import pytest

import compcate
from benchmarks.em4ci_bounds import QUESTION, holds, random_model, reached, unidentifiable
from compcate.diagrams import parse_diagram
from compcate.em4ci.bounds import ContradictedError, inner_ranges, outer_ranges, restarts

BOW, INSTRUMENT = parse_diagram("X -> Y; X <-> Y"), parse_diagram("Z -> X -> Y; X <-> Y")


def counted(names, counts):
    cells = pd.MultiIndex.from_product([[0, 1]] * len(names), names=list(names))
    return pd.Series(np.ravel(counts), cells, name="count").reset_index()


def ranges(*arguments, **options):
    return compcate.bounds(*arguments, "Y", "X", **options).table.set_index("quantity")


def test_the_truth_lies_within_the_outer_ranges_of_random_models():
    rng = np.random.default_rng(1)
    assert all(holds(diagram, rng) for diagram, _ in zip(unidentifiable(rng), range(8), strict=False))


def test_an_instrument_gives_balke_and_pearls_formula_and_with_no_defiers_walds_ratio():
    counts = np.array([[[420, 260], [110, 210]], [[170, 90], [240, 500]]])
    p = counts.transpose(2, 1, 0) / 1000  # (y, x, z)

    def least(p):
        each = [p[1, 1, a] + p[0, 0, b] - 1 for a in (0, 1) for b in (0, 1)]
        each += [p[1, 1, a] - p[1, 1, 1 - a] - p[1, 0, 1 - a] - p[0, 1, a] - p[1, 0, a] for a in (0, 1)]
        return max(each + [p[0, 0, a] - p[0, 1, a] - p[1, 0, a] - p[0, 1, 1 - a] - p[0, 0, 1 - a] for a in (0, 1)])

    effect = ranges(INSTRUMENT, counted("ZXY", counts)).loc["effect"]
    assert (effect.lower, effect.upper, effect.kind) == (
        pytest.approx(least(p)),
        pytest.approx(-least(p[::-1])),
        "sharp",
    )
    assert 0.01 < effect.lower - effect.interval_lower < 0.06
    compliers = ranges(INSTRUMENT, counted("ZXY", counts), monotone="instrument").loc["compliers' effect"]
    assert [compliers.lower, compliers.upper] == pytest.approx([(0.59 - 0.47) / (0.74 - 0.32)] * 2)


def test_a_trial_beside_the_samples_gives_tian_and_pearls_formulas():
    seen, trial = counted("XY", [[400, 100], [150, 350]]), counted("XY", [[700, 300], [400, 600]])
    table = ranges(BOW, seen, experiment=trial)[["lower", "upper"]]
    assert table.loc["benefit"].tolist() == pytest.approx([0.3, min(0.6, 0.7, 0.75, 0.3 + 0.15 + 0.1)])
    assert table.loc["necessity"].tolist() == pytest.approx([(0.45 - 0.3) / 0.35, (0.7 - 0.4) / 0.35])
    no_harm = ranges(BOW, seen, experiment=trial, monotone="outcome")
    assert no_harm.loc["benefit", ["lower", "upper"]].tolist() == pytest.approx([0.3, 0.3])
    with pytest.raises(ContradictedError, match="one population"):
        ranges(BOW, seen, experiment=counted("XY", [[700, 300], [900, 100]]))


def test_only_a_breach_beyond_chance_contradicts_the_diagram():
    breach = np.array([[[6, 1], [2, 1]], [[1, 6], [1, 2]]])  # P(x0, y0 | z0) + P(x0, y1 | z1) is 1.2
    assert ranges(INSTRUMENT, counted("ZXY", breach)).lower.notna().all()
    with pytest.raises(ContradictedError, match='"Z" bears on "Y" only through "X"'):
        ranges(INSTRUMENT, counted("ZXY", 100 * breach))


def test_a_treatment_that_does_not_reach_the_outcome_helps_and_harms_nobody():
    table = ranges(parse_diagram("X <-> Y"), counted("XY", [[40, 10], [15, 35]]))
    assert not table[["lower", "upper"]].to_numpy().any()


def test_empty_cells_are_shared_out_by_what_was_seen():
    frame = pd.concat([counted("XY", [[400, 100], [30, 70]]), pd.DataFrame({"X": [1], "count": [400]})])
    assert ranges(BOW, frame).loc["effect", ["lower", "upper"]].tolist() == pytest.approx([-0.25, 0.75], abs=1e-4)


def test_steered_restarts_span_the_sharp_bounds():
    assert np.nanmin(reached(INSTRUMENT, np.random.default_rng(0))) > 0.9


def test_through_a_mediator_the_inner_range_holds_the_truth_and_lies_well_inside_the_outer():
    diagram = parse_diagram("X -> M -> Y; X <-> M")
    samples, truth = random_model(diagram, np.random.default_rng(3))
    outer = outer_ranges(diagram, samples, QUESTION)
    inner = inner_ranges(restarts(diagram, samples, QUESTION, ks=(4, 8), steer=["effect"]))[0]
    assert not outer.is_sharp and outer.ranges[0, 0] < inner[0] < truth[0] < inner[1] < outer.ranges[0, 1]
    # Y follows M alone, so the effect is Manski's range for M times M's known effect on Y.
    seen, risk = samples.tally(["X", "M"]) / samples.size, samples.tally(["M", "Y"])
    manski = np.array([-seen[1, 0] - seen[0, 1], seen[1, 1] + seen[0, 0]])
    assert inner == pytest.approx(np.sort(manski * np.diff(risk[:, 1] / risk.sum(axis=1))), abs=0.01)
