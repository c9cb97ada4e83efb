"""Small systems with a known mechanism, unlike the shipped domains."""

import numpy as np
import pandas as pd

from compcate import Units


def r2(estimate, truth):
    return 1 - np.mean((np.asarray(estimate) - np.asarray(truth)) ** 2) / np.var(truth)


def trees(size, seed, depths, *, arms=2, by_part=False):
    """Random trees of classes 0 to 2, in which a node has a first input and half the time a second, a leaf."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(size):
        arm, nodes = unit % arms, [("n0", "", "")]
        for level in range(1, rng.choice(depths)):
            nodes.append((f"n{level}", f"n{level - 1}", "first"))
            if rng.random() < 0.5:
                nodes.append((f"s{level}", f"n{level - 1}", "second"))
        rows += [(unit, *node, rng.integers(arms) if by_part else arm) for node in nodes]
    frame = pd.DataFrame(rows, columns=["unit_id", "node_id", "parent_id", "input_role", "arm"])
    return frame.assign(kind=rng.integers(3, size=len(frame)), x=rng.uniform(0, 2, len(frame)))


def run(frame, mechanism, rng=None):
    """Each row's outcome, `mechanism(row, its inputs' outcomes, rng)`, from the leaves up."""
    outcomes, inputs = [], {}
    for row in list(frame.itertuples())[::-1]:
        outcomes.append(mechanism(row, inputs.pop((row.unit_id, row.node_id), [])[::-1], rng))
        inputs.setdefault((row.unit_id, row.parent_id), []).append(outcomes[-1])
    return np.array(outcomes[::-1], float)


def units_of(frame, outcome=np.nan, *, roles=False):
    table = frame.assign(component="c" + frame["kind"].astype(str), treatment=frame["arm"], run_id=1, outcome=outcome)
    return Units.from_pandas(table.drop(columns=["kind", "arm", *["input_role"] * (not roles)]), control="0")


def noisy(mean, spread=0.1):
    """The mechanism with this mean and normal noise, which is left out where there is no generator."""
    return lambda row, inputs, rng: mean(row, inputs) + (rng.normal(0, spread) if rng else 0)


def totals(frame, outcome, composition):
    kept = np.where((frame["parent_id"] == "") | (composition == "additive"), outcome, 0)
    return np.bincount(frame["unit_id"], kept)


def true_effects(frame, mechanism, composition="hierarchical"):
    """Exact where the mechanism is linear in each of its inputs, and close where it has little noise."""
    y0, y1 = (totals(frame, run(frame.assign(arm=arm), mechanism), composition) for arm in (0, 1))
    return y1 - y0


def measured(frame, mechanism, **options):
    return units_of(frame, run(frame, mechanism, np.random.default_rng(1)), **options)
