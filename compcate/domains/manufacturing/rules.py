"""Editing a production line."""

import math
from collections.abc import Collection

import numpy as np

from compcate.domains.manufacturing.orders import LIMITS, PLANNED, STOCKS, planned
from compcate.domains.manufacturing.plant import PROCESSES
from compcate.units.edit_rules import EditRules
from compcate.units.editable import Tree

_GIVEN = ("minutes", "unit_demand", "unit_hours")
_STOCK_PER_PART = 1.2  # of its order, about what the recorded stations have


def _imply(before: Tree, after: Tree, fresh: Collection[str]) -> Tree:
    depth = {after.root: 1}
    for name, parent in after.parents.items():
        depth[name] = depth[parent] + 1
    given = (np.array([node.number(name) for node in after.nodes.values()]) for name in _GIVEN)
    columns = planned(np.zeros(len(depth), np.int64), np.array(list(depth.values())), *given)
    nodes = {}
    for row, (name, node) in enumerate(after.nodes.items()):
        values = {key: float(column[row]) for key, column in columns.items()}
        if name in fresh:
            values |= dict.fromkeys(
                PROCESSES[node.component].stocks, float(math.ceil(_STOCK_PER_PART * values["order"]))
            )
        nodes[name] = node.with_values(values)
    return Tree(after.root, nodes)


LINE_RULES = EditRules(
    inputs={name: process.inputs for name, process in PROCESSES.items()},
    most_nodes=100,
    leaf="Material processing",
    limits=LIMITS | dict.fromkeys(STOCKS, (0, 1e9)),
    implied=PLANNED,
    imply=_imply,
    on_editing=(
        "Every station's order and utilisation, and the line's workload, are planned again. A new station is stocked "
        "for its order; other stocks stay as they are."
    ),
    on_treating=(
        "Stations share one pool of 15 places. A treated station draws less skilled workers, who take one place each; "
        "any other draws skilled workers, who take three. Treating one station therefore frees places for the rest."
    ),
)
