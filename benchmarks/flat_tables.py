"""Effects on two public studies without parts. ACIC's files come with causallib: `pip install -e ".[peers]"`."""

from collections.abc import Iterator
from importlib import metadata

import pandas as pd
from econml.data.dgps import ihdp_surface_B

import compcate
from compcate.models import MODELS

COMPARED = ("compositional", "x-learner", "causal-forest")
RUNS = 5


def ihdp() -> Iterator[pd.DataFrame]:
    for seed in range(RUNS):
        outcome, treatment, covariates, effect = ihdp_surface_B(random_state=seed)
        # Only the effects are given, and only they are scored.
        truth = {"mu0": 0.0, "mu1": effect}
        yield pd.DataFrame(covariates[:, 1:]).add_prefix("x").assign(treatment=treatment, outcome=outcome, **truth)


def acic() -> Iterator[pd.DataFrame]:
    folder = metadata.distribution("causallib").locate_file("causallib/datasets/data/acic_challenge_2016")
    covariates = pd.read_csv(f"{folder}/x.csv")
    for number in range(1, RUNS + 1):
        run = pd.read_csv(f"{folder}/zymu_{number}.csv")
        outcome = run["y1"].where(run["z"] == 1, run["y0"])
        yield covariates.assign(treatment=run["z"], outcome=outcome, mu0=run["mu0"], mu1=run["mu1"])


def main() -> None:
    print("| Study | Model | Root PEHE | Least error in | Coverage |\n| --- | --- | --- | --- | --- |")
    for study, tables in (("IHDP", ihdp()), ("ACIC 2016", acic())):
        runs = [compcate.compare(compcate.read_domain(table, truth=["mu0", "mu1"]), COMPARED) for table in tables]
        scores, winners = pd.concat(runs).set_index("model"), [run["model"][0] for run in runs]
        for model in COMPARED:
            error, coverage = scores.loc[model, "root_pehe"], scores.loc[model, "coverage"].mean()
            print(
                f"| {study} | {MODELS[model].label} | {error.mean():.2f} ({error.min():.2f} to {error.max():.2f}) | "
                f"{winners.count(model)} of {RUNS} | {'' if pd.isna(coverage) else f'{coverage:.2f}'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
