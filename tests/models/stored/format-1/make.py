"""Made the files beside it: a model of every kind as compcate 0.1.0 saved it, and the answers that it gave.

Run it with a checkout of that release on PYTHONPATH. The files stand for what users hold, so they are never made
again with later code.
"""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import compcate
from compcate.analysis.overlap import learn_overlap
from compcate.models import MODELS, storage

HERE = Path(__file__).parent
STRUCTURE = ["unit_id", "node_id", "parent_id", "component", "treatment", "outcome"]


def trees(rng, count, largest):
    """Each unit's nodes as (id, parent's id, class), inputs before the node that they feed."""
    for unit in range(count):
        size = rng.integers(2, largest + 1)
        parents = ["", *(f"n{rng.integers(node)}" for node in range(1, size))]
        yield f"u{unit}", [(f"n{n}", parents[n], rng.choice(["scan", "join"])) for n in reversed(range(size))]


def table(rng, count, largest, covariates, outcome):
    rows = []
    for unit, nodes in trees(rng, count, largest):
        own = {node: covariates() for node, _, _ in nodes}
        for arm in (0, 1):
            made = {}
            for node, parent, name in nodes:
                inputs = [made[other] for other, feeds, _ in nodes if feeds == node]
                made[node] = outcome(name, arm, own[node], inputs)
                rows.append(dict(zip(STRUCTURE, (unit, node, parent, name, arm, made[node]), strict=True)) | own[node])
    return pd.DataFrame(rows).round(4)


def smooth(rng, count, largest, fed=0.6):
    """With a category, blanks and a covariate of the whole unit."""

    def covariates():
        blank = rng.random() < 0.1
        return {
            "cost": rng.uniform(1, 9),
            "disk": rng.choice(["fast", "slow"]),
            "load": None if blank else rng.normal(),
        }

    def outcome(name, arm, x, inputs):
        own = x["cost"] / (1 + arm) + np.sin(x["cost"]) * (name == "scan") + (x["disk"] == "slow") + (x["load"] or 0)
        return own + fed * sum(inputs) + rng.normal(0, 0.4)

    frame = table(rng, count, largest, covariates, outcome)
    return frame.assign(unit_age=frame["unit_id"].str[1:].astype(int) % 7)


def summed(rng, count, largest):
    return smooth(rng, count, largest, fed=0)


def labelled(rng, count, largest):
    """Arms with names, and trees that differ between them."""
    frame = summed(rng, count, largest)
    frame["cost"] *= 1 + 0.25 * frame["treatment"]
    return frame.assign(treatment=np.where(frame["treatment"], "new", "old"))


def steps(rng, count, largest):
    def outcome(name, arm, x, inputs):
        return 4.0 * ((x["cost"] > 5) ^ (x["load"] > 0)) + arm * (x["cost"] > 3) + rng.normal(0, 0.5)

    return table(rng, count, largest, lambda: {"cost": rng.uniform(1, 9), "load": rng.normal()}, outcome)


def times(rng, count, largest, fed=0.0):
    def outcome(name, arm, x, inputs):
        return (x["rows"] ** 1.1 * (0.5 if arm and name == "scan" else 1) + fed * sum(inputs)) * rng.lognormal(0, 0.2)

    return table(rng, count, largest, lambda: {"rows": rng.lognormal(3, 2.5), "width": rng.normal()}, outcome)


def nested_times(rng, count, largest):
    return times(rng, count, largest, fed=1.0)


def stocks(rng, count, largest):
    def outcome(name, arm, x, inputs):
        return min([x["stock"], *inputs]) * (0.9 + 0.05 * arm + rng.uniform(-0.02, 0.02))

    return table(rng, count, largest, lambda: {"stock": rng.uniform(100, 400)}, outcome)


def door(rng, count, largest):
    """Treatment acts on the scans alone, and every root is a join."""
    frame = smooth(rng, count, largest)
    return frame.assign(component=np.where(frame["parent_id"] == "", "join", "scan"))


HIERARCHICAL = {smooth, nested_times, stocks, door}
QUICK = {"quick": True}
OWN = {"learner": make_pipeline(StandardScaler(), Ridge())}
UNITARY = [name for name, entry in MODELS.items() if entry.family == "unitary"]
# File name: (name in the registry, world, training units, settings)
CASES = {
    "default-hierarchical": ("compositional", smooth, 50, {}),
    "default-additive": ("compositional", summed, 50, {}),
    "default-steps": ("compositional", steps, 120, {}),
    "default-labelled": ("compositional", labelled, 50, QUICK),
    "default-overlap": ("compositional", summed, 600, QUICK),
    "neural": ("neural", smooth, 40, QUICK),
    "neural-logged": ("neural", times, 40, QUICK),
    "neural-ceilings": ("neural", stocks, 60, {}),
    "spline": ("spline", smooth, 40, {}),
    "spline-logged": ("spline", times, 40, {}),
    "spline-skewed": ("spline", nested_times, 40, {}),
    "linear": ("linear", summed, 40, {}),
    "boosting": ("boosting", smooth, 20, QUICK),
    "boosting-power-law": ("boosting", times, 20, QUICK),
    "boosting-skewed": ("boosting", nested_times, 20, QUICK),
    "forest": ("forest", smooth, 20, {}),
    "own-regressor": ("compositional", smooth, 30, OWN),
    "hidden-covariates": ("hidden-covariates", smooth, 40, QUICK),
    "hidden-outcomes": ("hidden-outcomes", smooth, 30, QUICK),
    "hidden-outcomes-log-link": ("hidden-outcomes", times, 40, {}),
    "hidden-both": ("hidden-both", summed, 30, QUICK),
    "front-door": ("front-door", door, 60, {"learner": "spline"}),
    "front-door-own-regressor": ("front-door", door, 40, OWN | QUICK | {"confounded_root": False}),
    **{name: (name, summed, 40, QUICK) for name in UNITARY},
    "planner-cost-lopsided": ("planner-cost", summed, 600, QUICK),
    "x-learner-labelled": ("x-learner", labelled, 40, QUICK),
    "double-ml-overlap": ("double-ml", summed, 600, QUICK),
    "network-log-link": ("network", times, 60, QUICK),
}


def read(frame):
    return compcate.Units.from_pandas(frame, control="old" if frame["treatment"].iloc[0] == "old" else None)


def new_units(world):
    """Five units, some larger than any in training. The last holds a class that training did not."""
    path = HERE / f"{world.__name__}.csv"
    frame = world(np.random.default_rng(1), 5, 5).drop(columns="outcome")
    frame.loc[(frame["unit_id"] == "u4") & (frame["node_id"] == "n1"), "component"] = "sort"
    frame.to_csv(path, index=False)
    return read(pd.read_csv(path))


def fit(case, name, world, count, settings):
    frame = world(np.random.default_rng(0), count, 4)
    arm = np.arange(count) % 2
    if case.endswith("overlap"):
        arm = np.where(
            frame.groupby("unit_id", sort=False)["unit_age"].first() < 3, 1, arm * (np.arange(count) % 3 == 0)
        )
    if case.endswith("lopsided"):
        arm = (frame.groupby("unit_id", sort=False)["node_id"].nunique().to_numpy() > 2).astype(int)
    train = read(frame).observe(arm)
    if name == "front-door":
        return compcate.FrontDoorModel(["scan"], **settings).fit(train)
    model = compcate.make_model(name, composition="hierarchical" if world in HIERARCHICAL else "additive", **settings)
    model.fit(train)
    if case.endswith("overlap"):
        model.overlap_ = learn_overlap(train)
    return model


def main():
    assert storage.FORMAT == 1
    answers = []
    for case, (name, world, count, settings) in CASES.items():
        model, units = fit(case, name, world, count, settings), new_units(world)
        content = model.to_bytes()
        (HERE / f"{case}.model.gz").write_bytes(gzip.compress(content, mtime=0))
        for question in ("predict", "component_effects"):
            for interval in ("mean", "run") if hasattr(model, question) else ():
                result = getattr(model, question)(units, interval)
                result = result.reset_index() if question == "predict" else result
                answers.append(result.assign(model=case, units=world.__name__, question=question, interval=interval))
        records = set(re.findall(r'"record": "(\w+)"', storage.read_header(content, case)["state"]))
        print(case, len(content), json.dumps(sorted(records)), flush=True)
    columns = ["model", "units", "question", "interval", "unit_id", "node_id", "y0", "y1", "effect", "lower", "upper"]
    pd.concat(answers)[[*columns, "note"]].to_csv(HERE / "answers.csv.gz", index=False, float_format="%.8g")


if __name__ == "__main__":
    main()
