import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compcate.em4ci import Diagram, parse_diagram, read_diagram, read_network, read_samples, write_bif
from compcate.errors import CompcateError, InputError, LimitError
from compcate.io.files import Upload
from tests.em4ci.enumeration import dirichlet_network, random_diagram

FRONT_DOOR = Diagram.from_edges([("U", "X"), ("U", "Y"), ("X", "M"), ("M", "Y")], latents=["U"])

BIF = """// the sprinkler
network "lawn" { property author = someone; }
variable cloudy { type discrete [ 2 ] { no, yes }; }
variable sprinkler { type discrete [ 2 ] { no, yes }; }
variable rain { type discrete[2] {no, yes}; property position = (1, 2); }
variable wet { type discrete [ 2 ] { no, yes }; }
probability ( cloudy ) { table 0.5, 0.5; }
probability ( sprinkler | cloudy ) { table 0.5 0.9 0.5 0.1; }
probability ( rain | cloudy ) { (yes) 0.2, 0.8; (no) 0.8, 0.2; }
probability ( wet | sprinkler, rain ) { (no, no) 1, 0; (yes, no) 0.3, 0.7; (yes, yes) 0.01, 0.99; default 0.1, 0.9; }
"""
STATES = '<state id="no"/><state id="yes"/>'
XDSL = f"""<?xml version="1.0" encoding="UTF-8"?><smile version="1.0"><nodes>
<cpt id="cloudy">{STATES}<probabilities>.5 .5</probabilities></cpt>
<cpt id="sprinkler">{STATES}<parents>cloudy</parents><probabilities>.5 .5 .9 .1</probabilities></cpt>
<cpt id="rain">{STATES}<parents>cloudy</parents><probabilities>.8 .2 .2 .8</probabilities></cpt>
<cpt id="wet">{STATES}<parents>sprinkler rain</parents><probabilities>1 0 .1 .9 .3 .7 .01 .99</probabilities></cpt>
</nodes></smile>"""
DAGITTY = 'dag {\nbb="0,0,1,1"\nU [latent,pos="-1.2,0.3"]\nX [exposure]\nY [outcome]\nU -> {X Y}\nX -> M -> Y\n}'
DOT = 'digraph "G" { rankdir=LR; node [shape=box]; U [observed="no"]; U -> {X Y}; "X" -> M -> Y [label="a"] }'


@pytest.mark.parametrize(
    "text",
    [
        DAGITTY,
        DOT,
        "dag { U [latent]; U -> X; U -> Y; X -> M; M -> Y }",
        "# a comment\r\nX <- U -> Y\r\nY<-M<-X\r\nU [Latent]",
        "U [unobserved] → X → M → Y ← U",
        "/* drawn */ strict digraph { subgraph hidden { node [latent=true]; U } U -> X -> M -> Y; Y -> U [dir=back] }",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_spelling_of_a_diagram_reads_alike(text, encoding):
    diagram = read_diagram(Upload("d.txt", text.encode(encoding)))
    assert (diagram.parents, diagram.latents) == (FRONT_DOOR.parents, ("U",))


def test_a_two_headed_arrow_is_a_latent_with_two_children():
    for text in ("X <-> Y; Y <-> X", "digraph { X -> Y [dir=both] }"):
        diagram = parse_diagram(text)
        assert [diagram.children[name] for name in diagram.latents] == [["X", "Y"]]


def test_names_are_kept_whole_and_survive_being_written():
    diagram = parse_diagram(r'lead-time->"on time" -> größe; "say \"hi\"" -> größe; dag')
    assert set(diagram.observed) == {"lead-time", "on time", "größe", 'say "hi"', "dag"}
    assert parse_diagram(str(diagram)) == diagram
    assert parse_diagram("a\u0302ge -> Y").observed == ("âge", "Y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A -> B -> C -> A", 'cycle: "A" -> "B" -> "C" -> "A"'),
        ("dag {\nA -> B\nB -- C }", "line 3: the edge -- has no direction"),
        ("dag { A -> }", "line 1: expected a variable's name"),
        ("dag { A -> B", "closing }"),
        ("pag { A -> B }", "Give a dag"),
        ("U -> X [latent]", "Mark the variable alone"),
        ("", "no observed variable"),
        ("digraph { A -> }", "not valid DOT"),
        (BIF[:-30], "cut short"),
        (BIF.replace("(yes) 0.2, 0.8;", ""), 'table of "rain"'),
        (XDSL[:-20], "not well-formed"),
        (XDSL.replace("cpt", "equation"), "of type equation"),
        ("dag { X -> S; Y -> S; S [selected] }", '"S" is marked as selected'),
        ("digraph { A -> B [arrowhead=none] }", "no direction"),
        ("digraph { A -> B [dir=both, arrowtail=odot] }", "ends in a circle"),
        ('% by Hugin\nnet\n{\n}\nnode A { states = ("a" "b"); }', "Hugin NET format"),
        ('<?xml version="1.0"?>\n<!DOCTYPE BIF [\n<!ELEMENT BIF ( NETWORK )*>\n]>\n<BIF VERSION="0.3"/>', "XMLBIF"),
        ("graph [\n directed 1\n node [ id 0 ]\n]", "GML format"),
    ],
)
def test_a_faulty_diagram_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_diagram(text)


def test_a_huge_diagram_is_refused():
    with pytest.raises(LimitError, match="2,000 variables"):
        parse_diagram(" -> ".join(f"V{i}" for i in range(2001)))


@pytest.mark.parametrize("text", [BIF, XDSL])
def test_a_full_model_answers_the_sprinklers_questions(text):
    network = read_network(Upload("lawn", text.encode()), latent=["cloudy"])
    assert network.diagram.latents == ("cloudy",)
    assert network.query({"wet": "yes"}, {"sprinkler": "yes"}, {"rain": "yes"}).probability.item() == pytest.approx(
        0.99
    )
    assert network.query({"wet": "yes"}, do={"sprinkler": "yes"}).probability.item() == pytest.approx(0.845)
    assert network.query({"rain": "yes"}, given={"sprinkler": "yes"}).probability.item() == pytest.approx(0.3)


def test_a_network_survives_bif(tmp_path):
    rng = np.random.default_rng(0)
    for diagram in [parse_diagram('"a b" -> lead-time <-> "c|d"'), *(random_diagram(rng) for _ in range(5))]:
        network = dirichlet_network(diagram, rng)
        write_bif(network, tmp_path / "n.bif")
        again = read_network(tmp_path / "n.bif")
        assert (again.diagram, again.states) == (diagram, network.states)
        for name, table in network.tables.items():
            np.testing.assert_allclose(again.tables[name], table, atol=1e-8)


@st.composite
def damaged(draw, texts=(DAGITTY, DOT, BIF, XDSL, "")):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        inserted = draw(st.text('{}[]()<>-;,=|"\\\n XU0.', max_size=4) | st.text(max_size=4))
        text = text[:start] + inserted + text[start + draw(st.integers(0, 12)) :]
    return text.encode(errors="replace")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(damaged() | st.binary(max_size=40))
def test_any_file_gives_a_diagram_or_one_of_our_errors(content):
    with contextlib.suppress(CompcateError):
        diagram = read_diagram(Upload("d", content))
        assert parse_diagram(str(diagram)).parents == diagram.parents


def test_dot_edges_mean_what_is_drawn():
    text = """digraph { edge [dir=both, arrowtail=none]; A -> B; C -> B [arrowtail=normal, arrowhead=none];
        A -> C [arrowtail=vee]; A -> D [style=invis] }"""
    diagram = parse_diagram(text)
    assert diagram.projection.parents == {"A": set(), "B": {"A"}, "C": {"B"}, "D": set()}
    assert diagram.projection.siblings["A"] == {"C"}


def test_dot_labels_name_the_variables():
    numbered = parse_diagram('digraph { 1 [label="smoking"]; 2 [label=<<b>lung</b> cancer>]; 1 -> 2 }')
    swapped = parse_diagram('digraph { X [label="Y"]; Y [label="X"]; X -> Y }')
    assert (numbered.edges, swapped.edges) == ([("smoking", "lung cancer")], [("Y", "X")])
    both = parse_diagram('digraph { x [label="dose"]; U [label="Unobserved Confounders"]; U -> x -> y }')
    assert (both.observed, both.called(["dose"]).observed) == (("x", "y"), ("dose", "y"))
    assert read_samples(Upload("s", b"dose,y\n1,0\n2,1\n"), both).states["x"] == ("1", "2")


@pytest.mark.parametrize(
    "text",
    [
        "strict dag { U [latent]; X [source]; Y [target]; U -> {X Y}; X -> M -> Y }",
        "X E @-1.0,1.0\nY O @1.0,1.0\nM 1 @0,1\nU U @0.0,-1.0\n\nX M @0.5,0.5\nM Y\nU X Y\n",
    ],
)
def test_dagittys_other_spellings_keep_their_marks(text):
    diagram = parse_diagram(text)
    assert (diagram.parents, diagram.latents) == (FRONT_DOOR.parents, ("U",))
    assert (diagram.exposures, diagram.outcomes) == (("X",), ("Y",))


@pytest.mark.parametrize("states", [("low risk", "high risk"), ("(0,5]", "(5, 10]"), ("<5 (low)", "[5+]")])
def test_bif_states_may_hold_spaces_and_brackets(states):
    text = """variable age group {{ type discrete [ 2 ] {{ {0}, {1} }}; }} variable Y {{ type discrete [2] {{ a b }}; }}
    probability ( age group ) {{ table .5, .5; }} probability ( Y | age group ) {{ ( {1} ) .9, .1; ({0}) .2, .8; }}"""
    network = read_network(Upload("n", text.format(*states).encode()))
    assert network.states["age group"] == states
    assert network.tables["Y"][0].tolist() == [[0.2, 0.8], [0.9, 0.1]]


def test_a_noisy_max_node_is_a_noisy_or_of_two_states():
    """Both causes act when they are "yes": the second state of a, and the first of b."""
    text = f"""<smile><nodes><cpt id="a">{STATES}<probabilities>.5 .5</probabilities></cpt>
    <cpt id="b"><state id="yes"/><state id="no"/><probabilities>.5 .5</probabilities></cpt>
    <noisymax id="y"><state id="on"/><state id="off"/><parents>a b</parents><strengths>1 0 0 1</strengths>
    <parameters>.8 .2 0 1 .5 .5 0 1 .1 .9</parameters></noisymax></nodes></smile>"""
    off = read_network(Upload("n", text.encode())).tables["y"][0, ..., 1]
    np.testing.assert_allclose(off, [[0.9 * 0.5, 0.9], [0.9 * 0.2 * 0.5, 0.9 * 0.2]])
