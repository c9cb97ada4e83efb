"""`Units` against networkx and against sums done by hand."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from compcate.errors import InputError
from compcate.units import Flattening, Units
from compcate.units.summary import Summary


@pytest.fixture(scope="module")
def forest():
    """Random trees in shuffled rows. Every third unit has a tree for each arm."""
    rng, rows = np.random.default_rng(0), []
    for unit in range(30):
        for arm in (0, 1) if unit % 3 == 0 else (unit % 2,):
            for node in range(rng.integers(1, 12)):
                place = (f"u{unit}", f"n{node}", f"n{rng.integers(node)}" if node else "", "ab"[node % 2])
                rows.append((*place, arm, rng.normal(), rng.normal()))
    columns = ["unit_id", "node_id", "parent_id", "component", "treatment", "outcome", "x"]
    return Units.from_pandas(pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=0))


def test_depths_heights_and_inputs_agree_with_networkx(forest):
    graphs = forest.to_networkx()
    for row, node in enumerate(forest.node_id):
        graph = graphs[forest.tree[row]]
        assert forest.depth[row] == len(nx.descendants(graph, node)) + 1
        assert forest.height[row] == max(nx.shortest_path_length(graph, target=node).values())
        assert forest.input_count[row] == graph.in_degree(node)


def test_units_survive_pandas_and_networkx(forest):
    for again in (Units.from_pandas(forest.to_pandas()), Units.from_networkx(forest.to_networkx())):
        assert_frame_equal(again.sorted().to_pandas(), forest.sorted().to_pandas())


def test_a_graph_that_is_not_a_tree_is_refused():
    with pytest.raises(InputError, match="feeds 2 nodes"):
        Units.from_networkx([nx.DiGraph([("root", "a"), ("root", "b")])])


def test_chosen_units_keep_their_own_rows_and_edges(forest):
    table = forest.to_pandas()
    expected = pd.concat([table[table["unit_id"] == name] for name in ("u9", "u2")], ignore_index=True)
    assert_frame_equal(forest.select(["u9", "u2"]).to_pandas(), expected)


def test_an_observed_arm_hides_the_other_arms_outcomes_and_keeps_its_tree(forest):
    seen = forest.observe(np.ones(len(forest), int))
    assert (np.isnan(seen.outcome) == (forest.arm == 0)).all()
    assert len(seen.tree) == len(forest.tree)


SMALL = Units.from_pandas(
    pd.DataFrame(
        [
            ("q", "j", "", "Join", 0, 1.0, None, 7),
            ("q", "s1", "j", "Scan", 0, 2.0, 10, 7),
            ("q", "s2", "j", "Scan", 0, 3.0, 30, 7),
            ("q", "j", "", "Join", 1, None, None, 7),
            ("q", "s1", "j", "Index", 1, None, 5, 7),
            ("r", "s", "", "Scan", 1, 4.0, 2, 9),
        ],
        columns=["unit_id", "node_id", "parent_id", "component", "treatment", "outcome", "rows", "unit_load"],
    )
)


def test_two_trees_share_a_component_where_node_and_class_agree():
    pairs = SMALL.paired_components()
    assert pairs[["row0", "row1"]].to_numpy().tolist() == [[0, 3], [1, -1], [2, -1], [-1, 4], [5, 5]]
    assert SMALL.changes_shape.tolist() == [True, False]


def test_flattening_gives_each_classs_means_and_counts():
    flat = Flattening.learn(SMALL).to_pandas(SMALL).loc["q"]
    assert flat[flat != 0].to_dict() == {
        "unit_load": 7,
        "Scan: mean rows": 20,
        "Join: count": 1,
        "Scan: count": 2,
        "Join: count at depth 1": 1,
        "Scan: count at depth 2": 2,
    }


def test_a_summary_counts_what_was_measured_and_says_who_uses_each_covariate():
    summary = Summary.of(SMALL)
    assert summary.runs == (1, 1)
    assert summary.classes.to_numpy().tolist() == [["Index", 1, 0, 0], ["Join", 2, 1, 0], ["Scan", 3, 2, 1]]
    assert summary.covariates.to_numpy().tolist() == [
        ["rows", "number", "2 to 30", "Index, Scan"],
        ["unit_load", "number", "7 to 9", "the whole unit"],
    ]
