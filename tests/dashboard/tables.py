"""Tables to upload, whose effects are known."""

import numpy as np
import pandas as pd


def jobs(arms=("old", "new"), units=60):
    """Two parts in a row. The nth arm adds 2n to each, a big part adds 5, and `heat` is measured afterwards."""
    rng = np.random.default_rng(0)
    arm, big = np.repeat(np.arange(units) % len(arms), 2), rng.integers(2, size=2 * units)
    table = {"Job": [f"job {n}" for n in np.repeat(np.arange(units), 2)], "node_id": ["a", "**b**"] * units}
    table |= {"parent_id": ["", "a"] * units, "component": "<i>", "treatment": np.array(arms)[arm]}
    table |= {"kind": np.where(big, "big", "small"), "heat": arm + rng.normal(0, 1, 2 * units)}
    return pd.DataFrame(table | {"outcome": 1 + 5 * big + 2 * arm + rng.normal(0, 0.01, 2 * units)})


def csv(table):
    return table.to_csv(index=False).encode()


def answer(visitor):
    """The questions about `jobs`."""
    visitor.finish().set("own-column-unit_id", "Job").finish().set("own-control", "old").set("own-ignore", ["heat"])
    return visitor.set("own-composition", "additive").set("own-better", "less").finish()


def trained(visit, table=None):
    visitor = visit("your_data").upload("own-table", "jobs.csv", csv(jobs() if table is None else table))
    return answer(visitor).press("own-train").finish()
