import numpy as np
import pytest

from compcate.em4ci import Network, Samples
from compcate.em4ci.benchmarks import benchmark, draw_samples, random_network
from compcate.em4ci.learning import circuit, component, em
from compcate.em4ci.learning.centre import Centre
from compcate.em4ci.learning.em import Stop, run_em
from compcate.em4ci.learning.spanning import MOST_ERROR, Spanned
from tests.em4ci.enumeration import dirichlet_network, margin, random_diagram


def samples_with_gaps(diagram, rng, rows, share):
    network = dirichlet_network(diagram, rng)
    frame = network.sample(rows, 0)
    return Samples.from_frame(frame.mask(rng.random(frame.shape) < share), diagram, network.states)


def brute_force(network, samples):
    """Each row's posterior over the whole joint: expected counts of every table, and the log-likelihood."""
    names = list(network.diagram.parents)
    joint = margin(network, names)
    expected, log_likelihood = np.zeros_like(joint), 0
    for row, count in enumerate(samples.counts):
        seen = [samples.codes[name][row] if name in samples.codes else -1 for name in names]
        part = tuple(slice(None) if code < 0 else code for code in seen)
        expected[part] += count * joint[part] / joint[part].sum()
        log_likelihood += count * np.log(joint[part].sum())
    families = {name: [names.index(v) for v in (*parents, name)] for name, parents in network.diagram.parents.items()}
    return {name: np.einsum(expected, range(len(names)), axes) for name, axes in families.items()}, log_likelihood


@pytest.mark.parametrize(
    ("compiled", "gaps", "listed"), [(False, 0, 0), (True, 0, 0), (False, 0.2, 0), (True, 0.2, 0), (False, 0.2, 1)]
)
def test_expected_counts_and_likelihood_equal_brute_force(monkeypatch, compiled, gaps, listed):
    monkeypatch.setattr(component, "_WIDE_TABLE", 2 if listed else 10**9)
    monkeypatch.setattr(component, "_WORTH_COMPILING", 0 if compiled else 10**12)
    monkeypatch.setattr(component, "_ROWS_AT_ONCE", 256 if listed else 16)
    rng = np.random.default_rng(2)
    for diagram in [benchmark("diamond-9")[0], *(random_diagram(rng) for _ in range(15))]:
        diagram, k = diagram.ancestral(diagram.observed), 2 + (len(diagram.observed) < 9)
        samples = samples_with_gaps(diagram, rng, 40, gaps)
        tables, counts, log_likelihood = {}, {}, 0
        for part in component.components(diagram, samples, k):
            parameters = part.random_start(18, rng)
            found, rows = part.expected_counts(parameters, weights := part.weights(np.tile(samples.counts, (18, 1))))
            tables |= part.dense(parameters[-1:], lambda table: 1 / table.shape[0])
            counts |= part.dense(found[-1:], lambda table: 0)
            log_likelihood += rows[:, -1] @ weights[:, -1]
        states = samples.states | dict.fromkeys(diagram.latents, "xyz"[:k])
        expected, expected_likelihood = brute_force(Network(diagram, states, tables), samples)
        assert log_likelihood == pytest.approx(expected_likelihood, rel=1e-5)
        for name in diagram.parents:
            np.testing.assert_allclose(counts[name][0], expected[name], atol=2e-4)


@pytest.mark.parametrize(("rank", "noise", "saves"), [(8, 0, True), (8, 1e-5, True), (200, 0, False)])
def test_a_product_through_few_rows_is_within_its_bound_in_every_cell(rank, noise, saves):
    rng = np.random.default_rng(0)
    rows = rng.random((200, rank)) @ rng.random((rank, 1500)) ** 4 * (1 + noise * rng.normal(size=(200, 1500)))
    rows *= 10.0 ** rng.integers(-12, 1, (200, 1))
    rows[0], rows[1, ::2], rows[2, 7] = 0, 1e-9 * rows[1, ::2], 0
    matrix = np.hstack([np.eye(1500), rng.random((1500, 50))]) + 1e-10  # as sharp as a table can be, and smooth
    gradient = rng.random((200, 1550)) / (rows @ matrix).sum(axis=1, keepdims=True).clip(1e-20)
    product, of_matrix = np.empty((200, 1550), np.float32), np.empty(matrix.shape, np.float32)
    spanned = Spanned(rows.astype(np.float32), matrix.astype(np.float32), product)
    spanned.of_matrix(gradient.astype(np.float32), of_matrix)
    assert (len(spanned.basis) + len(spanned.others) < 100) == saves
    np.testing.assert_allclose(product, rows @ matrix, rtol=MOST_ERROR)
    np.testing.assert_allclose(of_matrix, rows.T @ gradient, rtol=MOST_ERROR)


def test_the_ways_of_very_large_tables_learn_what_the_plain_ones_do(monkeypatch):
    diagram = benchmark("diamond-17")[0]
    samples = draw_samples(random_network(diagram), 400)
    monkeypatch.setattr(component, "_LANE_CELLS", 0)

    def learned():
        part = max(component.components(diagram, samples, 6), key=lambda part: part.size)
        start, weights = part.random_start(2, np.random.default_rng(0)), part.weights(np.tile(samples.counts, (2, 1)))
        return run_em(part, start, weights, np.full_like(start, 0.001), Stop(7, -np.inf))

    plain = learned()
    monkeypatch.setattr(circuit, "_LARGE_SIDE", 36)
    monkeypatch.setattr(circuit, "_MANY_ROWS", 1)
    monkeypatch.setattr(em, "_COLUMNS_AT_ONCE", 500)
    large = learned()
    assert not np.array_equal(large.row_log_likelihood, plain.row_log_likelihood)
    np.testing.assert_allclose(large.row_log_likelihood, plain.row_log_likelihood, atol=1e-3)
    np.testing.assert_allclose(large.parameters, plain.parameters, atol=1e-3)


def test_the_objective_never_falls():
    rng = np.random.default_rng(3)
    for trial in range(20):
        diagram = random_diagram(rng)
        diagram = diagram.ancestral(diagram.observed)
        samples = samples_with_gaps(diagram, rng, 200, 0.1 * (trial % 2))
        for part in component.components(diagram, samples, 3):
            weights = part.weights(np.tile(samples.counts, (3, 1)))
            prior = np.outer([0, 0.1, 2], rng.random(part.size))
            traces = run_em(part, part.random_start(3, rng), weights, prior, Stop(60, 1e-4)).traces
            if (centre := Centre(part)).is_learned:
                prior = np.tile(centre.pseudo_counts, (3, 1))
                traces += run_em(centre, centre.start(3, rng), weights, prior, Stop(20, 1e-4)).traces
            for trace in traces:
                assert np.diff(trace[:, 2]).min() > -1e-6 * abs(trace[-1, 2])


@pytest.mark.parametrize("compiled", [False, True])
def test_a_long_chain_does_not_underflow(monkeypatch, compiled):
    monkeypatch.setattr(component, "_LANE_CELLS", 10**9 * compiled)
    diagram = benchmark("chain-401")[0]
    samples = draw_samples(random_network(diagram, d=4), 50)
    part = max(component.components(diagram, samples, 2), key=lambda part: part.size)
    uniform = part.normalise(np.ones((1, part.size), part.dtype))
    counts, rows = part.expected_counts(uniform, part.weights(samples.counts[None]))
    np.testing.assert_allclose(rows, 201 * np.log(1 / 4), rtol=1e-5)
    assert counts.sum() == pytest.approx(50 * 401, rel=1e-4)
