"""Chains scan -> filter -> sort whose faults can be switched on one at a time.

A component's own part is  3 + x + arm * (effect + slope * x) + noise.  So an additive unit's effect is
3 effect + slope (sum of x), and so is a cumulative one's.
"""

import numpy as np
import pandas as pd

from compcate.units import Units

CLASSES = ["scan", "filter", "sort"]


def world_table(
    size=300, *, effect=1.0, slope=1.0, noise=0.3, bias=0.0, shared=0.0, hidden_bias=0.0, cumulative=False, seed=0
):
    """`shared` is the weight of a hidden value in each component; `hidden_bias` is its weight in the treatment."""
    rng = np.random.default_rng(seed)
    x, hidden = rng.uniform(-1, 1, (size, 3)), rng.normal(size=(size, 1))
    arm = rng.logistic(size=(size, 1)) < bias * x[:, :1] + hidden_bias * hidden
    own = 3 + x + arm * (effect + slope * x) + np.multiply(noise, rng.normal(size=(size, 3))) + shared * hidden
    columns = {
        "unit_id": np.repeat([f"u{number:04}" for number in range(size)], 3),
        "node_id": ["a", "b", "c"] * size,
        "parent_id": ["b", "c", ""] * size,
        "component": CLASSES * size,
        "treatment": np.repeat(arm, 3).astype(int),
        "outcome": (own.cumsum(axis=1) if cumulative else own).ravel(),
        "x": x.ravel(),
    }
    return pd.DataFrame(columns)


def world(size=300, **settings):
    return Units.from_pandas(world_table(size, **settings))


def true_effects(table, effect=1.0, slope=1.0):
    return 3 * effect + slope * table.groupby("unit_id")["x"].sum()
