"""The aims on manufacturing and on query plans. They share their fits with `compcate figures`, by its cache.

python -m benchmarks.domain_aims [--size N] [--seeds N] [--coarse] [--baseline A,B] [--jobs N]
"""

import argparse
from dataclasses import replace

import pandas as pd

from compcate.experiments.sweeps import Sweep, run_sweep, summarise
from compcate.experiments.sweeps.paper import BASELINES, figure_sweep
from compcate.models import MODELS

OURS = "compositional"


def scores(sweep: Sweep, metric: str, jobs: int) -> pd.DataFrame:
    return summarise(run_sweep(sweep, jobs=jobs), metric).set_index(["model", "value"])


def spread(row: pd.Series) -> str:
    return f"{row['mean']:.3f} ({row['lowest']:.3f} to {row['highest']:.3f})"


def show(aim: str, target: str, measured: str, holds: bool) -> None:
    print(f"| {aim} | {target} | {measured} | {'yes' if holds else '**no**'} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--coarse", action="store_true")
    parser.add_argument("--baseline", default=",".join(BASELINES))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    def sweep(figure: str, baselines: tuple[str, ...] = ()) -> Sweep:
        return figure_sweep(figure, options.size, options.seeds, baselines, coarse=options.coarse)

    print("| Aim | Target | Measured | Holds |\n| --- | --- | --- | --- |")
    shallow = replace(sweep("2b"), values=(4,))
    deep = scores(shallow, "r2", options.jobs).loc[OURS, 4]
    show("Manufacturing, trained to depth 4 and tested at 8: R²", "at least .9", spread(deep), deep["mean"] >= 0.9)

    biased = replace(shallow, scenario=replace(shallow.scenario, bias=10))
    every_depth = scores(replace(sweep("2c"), values=(0, 10)), "r2", options.jobs).loc[OURS]
    pairs = {
        "The same at bias 10": (deep, scores(biased, "r2", options.jobs).loc[OURS, 4]),
        "Manufacturing at every depth, bias 10": (every_depth.loc[0], every_depth.loc[10]),
    }
    for aim, (fair, skewed) in pairs.items():
        target = f"within .05 of {fair['mean']:.3f} at bias 0"
        show(f"{aim}: R²", target, spread(skewed), abs(fair["mean"] - skewed["mean"]) <= 0.05)

    pehe = scores(sweep("4a", tuple(options.baseline.split(","))), "pehe", options.jobs)["mean"].unstack()
    for bias, column in pehe.items():
        rival = column.drop(OURS).idxmin()
        ratio = column[OURS] / column[rival]
        measured = f"{ratio:.2f} ({column[OURS]:,.0f} against {column[rival]:,.0f} ms², {MODELS[rival].label})"
        show(f"Queries, bias {bias:g}: PEHE over the best unitary model's", "at most .8", measured, ratio <= 0.8)


if __name__ == "__main__":
    main()
