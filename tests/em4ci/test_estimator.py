import numpy as np
import pandas as pd
import pytest

from compcate.em4ci import EM4CI, NotIdentifiableError, Query, TooWideError, identify, parse_diagram, read_samples
from compcate.em4ci.benchmarks import benchmark, draw_samples, random_network
from compcate.em4ci.learning.learner import Learner, Settings
from compcate.errors import InputError, LimitError
from compcate.io.files import Upload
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
    for seed in range(30):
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
    assert ((table.note != "") == ((table.A == "1") & (table.B == "1"))).all()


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


def test_states_stay_as_typed():
    content = b"Survey\n\nx;Y;notes\nNA;01;\nNone;1;ok\nTrue;;\n"
    samples = read_samples(Upload("s.csv", content), parse_diagram("X -> Y"))
    assert samples.states == {"X": ("NA", "None", "True"), "Y": ("01", "1")}
    assert (samples.size, samples.incomplete) == (3, {"Y"})


def test_samples_that_cannot_be_used_are_explained():
    frame = TRUTH.sample(200, 0)
    with pytest.raises(InputError, match=r'no column for "M".*\[latent\]'):
        EM4CI(FRONT_DOOR).fit(frame.drop(columns="M"))
    with pytest.raises(InputError, match='"M" has no values'):
        EM4CI(FRONT_DOOR).fit(frame.assign(M=np.nan))
    with pytest.raises(LimitError, match="200 states"):
        EM4CI(FRONT_DOOR).fit(frame.assign(M=np.arange(200) / 7))
