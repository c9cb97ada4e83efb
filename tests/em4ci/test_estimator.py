import numpy as np
import pandas as pd
import pytest

from benchmarks.em4ci_coverage import measure
from compcate.em4ci import EM4CI, NotIdentifiableError, Query, TooWideError, identify, parse_diagram
from compcate.em4ci.benchmarks import benchmark, draw_samples, random_network
from compcate.em4ci.learning.learner import Learner, Settings
from compcate.em4ci.rejections import rejections
from compcate.em4ci.samples import read_observations
from compcate.errors import InputError, LimitError
from tests.em4ci.enumeration import dirichlet_network, random_diagram, true_effect

FRONT_DOOR, QUERY = benchmark("front-door")
TRUTH = random_network(FRONT_DOOR)


def error(model, network, query):
    return np.abs(model.answer(query).probability - true_effect(network, query).ravel()).mean()


def test_error_shrinks_as_samples_grow_on_random_diagrams():
    rng, errors = np.random.default_rng(4), []
    while len(errors) < 6:
        diagram = random_diagram(rng, 4)
        query = Query(diagram.observed[-1:], (diagram.observed[rng.integers(2)],))
        try:
            if not diagram.latents or identify(diagram, query.outcome, query.do).kind == "no effect":
                continue
        except NotIdentifiableError:
            continue
        network, model = dirichlet_network(diagram, rng), EM4CI(diagram, k=4, prior=0.1, restarts=3, bootstrap=0)
        errors.append([error(model.fit(draw_samples(network, n)), network, query) for n in (100, 3000, 100_000)])
    small, medium, large = np.mean(errors, axis=0)
    assert small > 2 * medium > 4 * large
    assert large < 0.005


def test_one_fit_answers_many_queries_and_refuses_the_rest():
    diagram = benchmark("model-2")[0]
    network = random_network(diagram)
    model = EM4CI(diagram, bootstrap=0).fit(draw_samples(network, 100_000))
    for query in (Query(("Y",), ("X1", "X2")), Query(("Y", "Z"), ("R",)), Query(("Y",), ("X2",), ("X1",))):
        assert error(model, network, query) < 0.015
    with pytest.raises(NotIdentifiableError):
        model.query("Y", do="X1")


def test_the_default_finds_that_two_states_are_too_few():
    diagram = parse_diagram("X <-> Y; X -> M -> Y")
    samples = draw_samples(random_network(diagram, d=5, k=6), 20_000)
    assert EM4CI(diagram, restarts=2, bootstrap=0).fit(samples).k_ > 2
    assert EM4CI(FRONT_DOOR, restarts=2, bootstrap=0).fit(draw_samples(TRUTH, 20_000)).k_ == 2


def test_the_bic_rule_stops_at_the_first_rise():
    model = EM4CI(FRONT_DOOR, k="bic", prior=0.1, restarts=2, bootstrap=0).fit(draw_samples(TRUTH, 1000))
    assert (model.k_, list(model.search_)) == (2, [2, 4])
    assert model.search_[2] == pytest.approx(np.log(1000) - 2 * model.fit_.log_likelihood)


def test_intervals_cover_about_nine_times_in_ten():
    truth, covered = true_effect(TRUTH, QUERY).ravel(), []
    for seed in range(20):
        model = EM4CI(FRONT_DOOR, k=2, prior=0.03, restarts=2, random_state=seed)
        table = model.fit(draw_samples(TRUTH, 1000, seed)).answer(QUERY)
        covered.append((table.lower <= truth) & (truth <= table.upper))
        assert not table.note.any()
    assert 0.8 <= np.mean(covered) <= 0.98


def test_empty_cells_are_summed_out_and_not_dropped():
    frame = TRUTH.sample(40_000, 0)
    # Dropping these rows would bias every table that follows Y. The sample's own seed would tie the gaps to the latent.
    frame.loc[(frame.Y == "1") & (np.random.default_rng(1).random(len(frame)) < 0.7), "M"] = None
    model = EM4CI(FRONT_DOOR, k=2, prior=0.1, restarts=4, bootstrap=0)
    assert error(model.fit(frame), TRUTH, QUERY) < 0.01 < 0.05 < error(model.fit(frame.dropna()), TRUTH, QUERY)


def test_a_cell_without_positivity_says_so():
    diagram = benchmark("back-door")[0]
    frame = random_network(diagram).sample(2000, 0)
    table = EM4CI(diagram).fit(frame[(frame.Z == "0") | (frame.X == "1")]).query({"Y": "1"}, do="X").set_index("X")
    assert 'Z = "1" with X = "0"' in table.note["0"] and table.note["1"] == ""
    widths = table.upper - table.lower
    assert widths["0"] > 0.2 > widths["1"]


def test_a_mediator_that_copies_the_treatment_supports_no_front_door():
    frame = TRUTH.sample(2000, 0)
    table = EM4CI(FRONT_DOOR, k=2).fit(frame.assign(M=frame.X)).answer(QUERY)
    assert table.note.str.startswith("unsupported").all()


def test_evidence_that_never_occurs_is_flagged():
    diagram = parse_diagram("A -> Y; B -> Y; X -> Y")
    frame = random_network(diagram).sample(2000, 0)
    table = EM4CI(diagram).fit(frame[(frame.A == "0") | (frame.B == "0")]).query("Y", "X", ["A", "B"])
    assert (table.note.str.startswith("unsupported") == ((table.A == "1") & (table.B == "1"))).all()


def test_a_seed_gives_the_same_numbers_in_any_row_and_column_order():
    frame = TRUTH.sample(300, 0)
    first, second = (EM4CI(FRONT_DOOR, restarts=2).fit(rows).answer(QUERY) for rows in (frame, frame.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(first, second)


def test_a_k_hyp_that_is_too_wide_names_the_largest_that_fits():
    diagram = benchmark("diamond-9")[0]
    samples = draw_samples(random_network(diagram), 100)
    with pytest.raises(TooWideError, match="induced width is 3") as refusal:
        EM4CI(diagram, k=500, bootstrap=0).fit(samples)
    assert Learner(diagram, samples, refusal.value.largest_k, Settings()).k > 16
    with pytest.raises(TooWideError):
        Learner(diagram, samples, refusal.value.largest_k + 1, Settings())


def test_sparse_tables_invent_no_effect_on_an_uncommon_outcome():
    found = measure(False, range(14), 2000)
    assert abs(found["mean difference / risk"]) < 0.1 and found["false effect"] < 0.25
    assert min(found["covers, untreated"], found["covers, treated"]) > 0.7


def test_thin_support_widens_the_interval_by_degrees():
    """With Z = 0, treatment is all but absent. Whatever the few treated show, the truth may be far from it."""
    diagram, widths = benchmark("back-door")[0], []
    for treated in (0, 1, 10, 30, 100):
        cells = {"000": 400, "001": 100, "011": treated, "100": 100, "101": 150, "110": 100, "111": 150}
        frame = pd.DataFrame([(*cell, n) for cell, n in cells.items()], columns=["Z", "X", "Y", "n"])
        row = EM4CI(diagram).fit(frame).query({"Y": 1}, {"X": 1}).iloc[0]
        widths.append(row.upper - row.lower)
        assert bool(row.note) == (treated < 2)
    assert widths == sorted(widths, reverse=True) and widths[1] > 0.3 > 0.1 > widths[-1]


def test_differences_and_ratios_agree_with_the_textbook_at_any_level():
    frame = pd.DataFrame({"X": list("aabb"), "Y": [0, 1, 0, 1], "n": [1800, 200, 1400, 600]})
    model = EM4CI(parse_diagram("X -> Y"), bootstrap=1000).fit(frame)
    same, row = (row for _, row in model.query({"Y": 1}, "X", level=0.95, contrast=True).iterrows())
    wald, katz = 1.96 * np.sqrt((0.09 + 0.21) / 2000), np.exp(1.96 * np.sqrt(0.9 / 200 + 0.7 / 600))
    assert [row.difference_lower, row.difference_upper] == pytest.approx([0.2 - wald, 0.2 + wald], abs=0.002)
    assert [row.ratio_lower, row.ratio, row.ratio_upper] == pytest.approx([3 / katz, 3, 3 * katz], rel=0.015)
    assert (same.difference, same.ratio_upper) == (0, 1)
    assert model.query({"Y": 1}, {"X": "a"}, control="b").difference.item() == pytest.approx(-0.2, abs=0.002)


def test_a_rejected_independence_is_noted_with_the_edge_that_is_missing():
    frame = random_network(parse_diagram("Z -> {X Y}; X -> Y -> W")).sample(3000, 0)
    notes = EM4CI(parse_diagram("Z -> X -> Y -> W"), bootstrap=0).fit(frame).query("Y", "X").note
    assert set(notes) == {
        'contradicted: the samples reject that "Z" and "Y" are independent given "X"; '
        'a missing edge "Z" -> "Y" or "Z" <-> "Y" would explain it'
    }


def test_true_diagrams_are_seldom_rejected_and_a_hidden_interaction_is():
    rng, alarms = np.random.default_rng(5), 0
    for seed in range(30):
        diagram = random_diagram(rng)
        samples = draw_samples(dirichlet_network(diagram, rng), (40, 5000)[seed % 2], seed)
        alarms += bool(rejections(diagram, read_observations(samples, diagram)))
    assert alarms <= 2
    frame = pd.DataFrame(rng.integers(2, size=(300, 2)), columns=["A", "B"]).eval("C = (A + B) % 2")
    chain = parse_diagram("A -> B -> C")
    assert [found.edge for found in rejections(chain, read_observations(frame, chain))] == [("A", "C")]


def test_samples_that_cannot_be_used_are_explained():
    frame = TRUTH.sample(200, 0)
    with pytest.raises(InputError, match=r'no column for "M".*\[latent\]'):
        EM4CI(FRONT_DOOR).fit(frame.drop(columns="M"))
    with pytest.raises(InputError, match='"M" has no values'):
        EM4CI(FRONT_DOOR).fit(frame.assign(M=np.nan))
    with pytest.raises(LimitError, match="200 states"):
        EM4CI(FRONT_DOOR).fit(frame.assign(M=np.arange(200) / 7))
