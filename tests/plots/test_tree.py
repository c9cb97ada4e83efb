import itertools

import numpy as np
import pandas as pd
import pytest

from compcate.models import MODELS
from compcate.plots import palette
from compcate.plots.text import number
from compcate.plots.trees import layout
from compcate.plots.trees.network import tree_network
from compcate.units import trees


def random_parents(size, seed=0):
    return np.array([-1, *np.random.default_rng(seed).integers(np.arange(1, size))], int)


def nodes_of(parent):
    return pd.DataFrame(
        {
            "node_id": [f"n{node}" for node in range(len(parent))],
            "parent_id": [f"n{node}" if node >= 0 else "" for node in parent],
            "component": "Hash Join",
            "value": np.linspace(-1, 1, len(parent)),
            "caption": "+1.00",
        }
    )


@pytest.mark.parametrize("seed", range(5))
def test_nodes_keep_apart_and_edges_never_cross(seed):
    parent = random_parents(120, seed)
    across, depth = layout.tidy(parent), trees.depths(parent)
    for one, other in itertools.permutations(range(1, len(parent)), 2):
        if depth[one] == depth[other] and across[one] <= across[other]:
            assert across[other] - across[one] >= 1 - 1e-9
            assert across[parent[one]] <= across[parent[other]]


def test_a_small_tree_is_labelled_boxes_with_arrows_to_the_root():
    net = tree_network(nodes_of([-1, 0, 0]), 1.0)
    assert [node["label"] for node in net.nodes] == ["Hash Join\n+1.00"] * 3
    assert [node["color"]["background"] for node in net.nodes] == list(palette.EFFECT_SCALE[::2])
    assert [(edge["from"], edge["to"]) for edge in net.edges] == [("n1", "n0"), ("n2", "n0")]


@pytest.mark.parametrize(
    "parent", [random_parents(300), np.arange(300) - 1, (np.arange(300) - 1) // 2 * 2 + (np.arange(300) == 0)]
)
def test_three_hundred_nodes_fit_the_drawing_without_covering_each_other(parent):
    net = tree_network(nodes_of(parent), 1.0, width=700)
    places = np.array([(node["x"], node["y"]) for node in net.nodes])
    assert (np.ptp(places, axis=0) < (700, int(net.height.removesuffix("px")))).all()
    gaps = np.linalg.norm(places[:, None] - places, axis=2)[np.triu_indices(300, 1)]
    assert gaps.min() > np.median([node["size"] for node in net.nodes])


@pytest.mark.parametrize("size", [1, 40])
def test_a_chain_has_its_root_on_top(size):
    heights = [node["y"] for node in tree_network(nodes_of(np.arange(size) - 1), 0.0).nodes]
    assert heights == sorted(set(heights))


def test_a_very_deep_chain_winds_with_each_node_beside_its_input():
    across, level = layout.folded(np.zeros(1500), np.arange(1500.0))
    assert len(set(zip(across, level, strict=True))) == 1500
    assert np.hypot(np.diff(across), np.diff(level)).max() == 2


def test_every_model_has_its_own_look():
    looks = [(palette.model_colour(name), palette.model_marker(name)) for name in [*MODELS, "em4ci", "werm", "naive"]]
    assert len(set(looks)) == len(looks)


def test_numbers_read_as_people_write_them():
    values = [0.0, -0.0, 5.0, 0.65, -0.00584, 99.99, 123.4, 999.7, 1234567.8, np.nan]
    assert " ".join(map(number, values)) == "0 0 5 0.650 −0.0058 100 123 1,000 1,234,568 –"
