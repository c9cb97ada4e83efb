"""A what-if's unit as a units table, which can be predicted on, or trained on once its outcomes are filled in."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from compcate.analysis.whatif.parts import Arms, Assigned, stacked


def units_table(
    unit_id: str, arms: Arms, case: Assigned, columns: Sequence[str], labels: Sequence[str]
) -> pd.DataFrame:
    """The case as a run. Where the arms' trees differ, each known tree follows as a run that is wholly under its arm.

    Runs are named after the table's content, so that the tables of several what-ifs on one unit can be joined.
    """
    one_tree = not arms.unknown and all(tree == arms.control for tree in arms.trees)
    wholes = [] if one_tree else [arms.whole(arm) for arm in range(len(arms.trees))]
    runs = [each for each in ([] if case in wholes else [case]) + wholes if each.known] or [case]
    units, arm = stacked(runs, columns)
    table = replace(units, arm=arm, arm_labels=tuple(labels)).to_pandas().drop(columns="run_id", errors="ignore")
    name = "what-if-" + hashlib.sha256(table.to_csv().encode()).hexdigest()[:8]
    table.insert(1, "run_id", np.char.add(f"{name}-", (units.tree + 1).astype(str)) if len(runs) > 1 else name)
    return table.assign(unit_id=unit_id, **{"other_arm_unknown": 1} if arms.unknown else {})
