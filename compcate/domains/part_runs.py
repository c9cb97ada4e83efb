"""Further runs of units, in which only some parts are treated."""

from dataclasses import replace

import numpy as np
import pandas as pd

from compcate.domains.base import Domain
from compcate.errors import InputError
from compcate.units import Units, arm_named


def with_part_runs(domain: Domain, units: Units) -> Units:
    """These units' own runs, and those that the domain has of them with some parts treated. No other unit joins.

    Each further run is a copy of its unit's first tree, with the run's arms and outcomes.
    """
    further = domain.part_runs(units.ids)
    if further is None:
        return units
    (unit, ids), (label, labels), (node, nodes), (arm, arms) = (
        pd.factorize(further[name].astype("str"), use_na_sentinel=False)
        for name in ("unit_id", "run_id", "node_id", "treatment")
    )
    run, runs = pd.factorize(units.ids.get_indexer(ids)[unit] * len(labels) + label)
    trees = np.concatenate([np.arange(len(units.tree_unit)), units.first_tree[runs // len(labels)]])
    order = np.argsort(units.tree_unit[trees], kind="stable")
    joined, run_of = units.take_trees(trees[order]), order - len(units.tree_unit)  # negative for a unit's own run

    rows = np.flatnonzero(run_of[joined.tree] >= 0)
    named = nodes.get_indexer(units.node_id)[units.rows_of(trees[order])]  # -1 for a node that no run has
    wanted, given = (run_of[joined.tree] * (len(nodes) + 1) + named)[rows], run * (len(nodes) + 1) + node
    if (runs < 0).any() or not np.array_equal(np.sort(wanted), np.sort(given)):
        raise InputError(f"{domain.label}: part_runs must give one row for each node of a unit, in each of its runs.")
    source = pd.Index(given).get_indexer(wanted)

    arm_of, outcome, run_id = joined.arm.copy(), joined.outcome.copy(), joined.tree_run.copy()
    arm_of[rows] = np.array([arm_named(units.arm_labels, name) for name in arms], np.int64)[arm[source]]
    outcome[rows] = further["outcome"].to_numpy(float)[source]
    run_id[run_of >= 0] = labels.to_numpy(object)[runs % len(labels)][run_of[run_of >= 0]]
    return replace(
        joined,
        tree_run=run_id,
        unit_outcome=np.where(run_of < 0, joined.unit_outcome, np.nan),
        at_least=np.where(run_of < 0, joined.at_least, np.nan),
        arm=arm_of,
        outcome=outcome,
        timing=None if joined.timing is None else np.where((run_of < 0)[joined.tree, None], joined.timing, np.nan),
    )
