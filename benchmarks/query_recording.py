"""What the shipped query recording holds, and how well its runs agree with each other."""

import json

import numpy as np

from compcate.domains.queries import FOLDER, QUERIES
from compcate.io.files import read_bytes


def main() -> None:
    units = QUERIES.sample.runs
    control, treated = (
        [json.loads(line)["runs_ms"] for line in read_bytes(FOLDER / f"{arm}.jsonl.gz").splitlines()]
        for arm in ("control", "treated")
    )
    finished = [pair for pair in zip(control, treated, strict=True) if None not in pair[0] + pair[1]]
    runs = np.array(finished).transpose(1, 0, 2)  # (arms, queries, repeats)
    medians = np.median(runs, axis=2)
    effect = medians[1] - medians[0]
    early, late = (np.diff(half.mean(axis=2), axis=0)[0] for half in np.array_split(runs, 2, axis=2))
    squares = np.sort((effect - effect.mean()) ** 2)
    figures = {
        "Queries": len(units),
        "Operators in both arms": len(units.tree) - len(units.root),
        "Operator classes": len(units.classes) - 1,
        "Share of plans that differ between arms": units.changes_shape.mean(),
        "Time-outs": (units.at_least > 0).sum(),
        "Mean control time, ms": medians[0].mean(),
        "Mean treated time, ms": medians[1].mean(),
        "Share faster under treatment": (effect < 0).mean(),
        "Share of the effect's variance in ten queries": squares[-10:].sum() / squares.sum(),
        "Median distance of a run from its query's median": np.median(np.abs(runs / medians[..., None] - 1)),
        "Correlation of effects between earlier and later runs": np.corrcoef(early, late)[0, 1],
    }
    for name, value in figures.items():
        print(f"{name}: {value:.5g}")


if __name__ == "__main__":
    main()
