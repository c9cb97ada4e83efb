"""Single requests beside what is usual for their endpoint under the control."""

import numpy as np
import pandas as pd

from compcate.units import Units


def span_table(units: Units, control: int = 0) -> pd.DataFrame:
    """A row for each of the units' rows, with its time `on_path`, the `usual` for its class, and the `excess`.

    What is usual is the mean in the control's requests to the same endpoint, or else in all the control's requests.
    A class that the control never has is all excess.
    """
    assert units.timing is not None
    endpoint = units.component[units.root][units.tree]
    before = pd.Series(np.where(units.tree_arm[units.tree] == control, units.outcome, np.nan))
    usual = before.groupby([endpoint, units.component]).transform("mean")
    usual = usual.fillna(before.groupby(units.component).transform("mean")).fillna(0)
    columns = {
        "node_id": units.node_id,
        "parent_id": np.where(units.parent >= 0, units.node_id[units.parent], ""),
        "component": pd.Categorical.from_codes(units.component, units.classes),
        "start": units.timing[:, 0],
        "end": units.timing[:, 1],
        "on_path": units.outcome,
        "usual": usual,
        "excess": units.outcome - usual,
    }
    return pd.DataFrame(columns)


def request_table(units: Units, spans: pd.DataFrame, group: str) -> pd.DataFrame:
    """By tree, from `span_table`: `unit_id`, `endpoint`, `arm`, `time`, `excess`, and the excess `in_group`."""
    excess = spans["excess"].to_numpy()
    in_group = (np.array(units.groups, object) == group)[units.component]
    columns = {
        "unit_id": units.ids[units.tree_unit],
        "endpoint": np.array(units.classes, object)[units.component[units.root]],
        "arm": np.maximum.reduceat(units.arm, units.tree_start),
        "time": units.tree_outcomes("additive"),
        "excess": np.bincount(units.tree, excess),
        "in_group": np.bincount(units.tree, excess * in_group),
    }
    return pd.DataFrame(columns).dropna(subset="time")
