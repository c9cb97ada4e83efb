import numpy as np
import pytest

from compcate.diagrams.diagram import reachable
from compcate.em4ci import NotIdentifiableError, Query, identify, parse_diagram
from compcate.em4ci.baselines.frequencies import evaluate
from compcate.em4ci.benchmarks import FAMILIES, MODELS, benchmark
from tests.em4ci.enumeration import dirichlet_network, margin, random_diagram, true_effect


def random_query(diagram, rng):
    names = list(rng.permutation(diagram.observed))
    outcomes, acted = 1 + (rng.random() < 0.3), 1 + (rng.random() < 0.3)
    seen = names[outcomes + acted :][: rng.integers(3)]
    return Query.of(diagram, *(list(map(str, part)) for part in (names[:outcomes], names[outcomes:][:acted], seen)))


def estimand_value(network, query):
    estimand = identify(network.diagram, query.outcome, query.do, query.given)
    return evaluate(estimand, network.states, lambda names: margin(network, names)), estimand


def test_estimands_and_inference_equal_enumeration_and_every_refusal_has_a_real_hedge():
    rng, kinds = np.random.default_rng(0), set()
    for _ in range(500):
        diagram = random_diagram(rng)
        network, query = dirichlet_network(diagram, rng), random_query(diagram, rng)
        truth = true_effect(network, query)
        np.testing.assert_allclose(network.effects(query)[0], truth, atol=1e-10)
        try:
            value, estimand = estimand_value(network, query)
        except NotIdentifiableError as refusal:
            kinds.add("refused")
            larger, smaller, graph = set(refusal.hedge.larger), set(refusal.hedge.smaller), diagram.projection
            assert len(graph.districts(larger)) == len(graph.districts(smaller)) == 1
            assert larger == reachable(smaller, graph.parents, larger)
            assert larger & set(query.conditions) and not smaller & set(query.do)
            assert smaller <= diagram.ancestors(query.outcome + query.given, cut=query.do)
        else:
            kinds.add(estimand.kind)
            np.testing.assert_allclose(value, truth, atol=1e-9, err_msg=f"{diagram} {query}")
    assert kinds >= {"refused", "no effect", "back-door", "general"}


@pytest.mark.parametrize(
    "name", [*(name for name in MODELS if name not in ("bow", "instrument")), "chain-7", "cone-cloud-6"]
)
def test_each_benchmark_has_an_estimand_that_equals_enumeration(name):
    diagram, query = benchmark(name)
    network = dirichlet_network(diagram, np.random.default_rng(1))
    np.testing.assert_allclose(estimand_value(network, query)[0], true_effect(network, query), atol=1e-10)


@pytest.mark.parametrize(("family", "size", "latents"), list(zip(FAMILIES, (999, 65, 45), (499, 32, 16), strict=True)))
def test_large_families_are_identified(family, size, latents):
    diagram, query = benchmark(f"{family}-{size}")
    assert (len(diagram.observed), len(diagram.latents)) == (size, latents)
    assert identify(diagram, query.outcome, query.do).latex.startswith("P(V")


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("Z -> X -> Y; Z -> Y; W -> X", r"\sum_{Z} P(Y \mid X, Z)\, P(Z)"),
        ("X -> M -> Y; X <-> Y", r"\sum_{M} P(M \mid X)\, \sum_{X'} P(Y \mid X', M)\, P(X')"),
        ("Y -> X <- B", "P(Y)"),
        ('"a_b$" -> {X Y}; X -> Y', r"\sum_{\text{a\_b\$}} P(Y \mid X, \text{a\_b\$})\, P(\text{a\_b\$})"),
    ],
)
def test_textbook_cases_get_their_textbook_formula(text, formula):
    assert identify(parse_diagram(text), "Y", "X").latex == r"P(Y \mid \mathrm{do}(X)) = " + formula


def test_an_instrument_does_not_identify_and_the_hedge_is_the_bow():
    with pytest.raises(NotIdentifiableError) as refusal:
        identify(parse_diagram("Z -> X -> Y; X <-> Y"), "Y", "X")
    assert (refusal.value.hedge.larger, refusal.value.hedge.smaller) == (("X", "Y"), ("Y",))
    assert refusal.value.exit_status == 3


def test_evidence_can_make_a_query_identifiable():
    diagram = parse_diagram("X -> Z -> Y; X <-> Z")
    assert identify(diagram, "Y", "X", given="Z").latex.endswith(r"= P(Y \mid Z)")
    with pytest.raises(NotIdentifiableError):
        identify(diagram, "Y", "X")
