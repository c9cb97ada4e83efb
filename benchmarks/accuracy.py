"""The default model on each domain: on units like those it was trained on, and on the deepest after shallow ones."""

from compcate.domains import DOMAINS, get_domain
from compcate.experiments import Scenario
from compcate.experiments.sweeps import points_table
from compcate.experiments.sweeps.scheduling import run_trials
from compcate.experiments.sweeps.trials import Trial

SEEDS = 3
SHALLOW = 4


def figures(domain: str, depth: int | None) -> str:
    split = "depth" if depth else "within"
    trials = [Trial(Scenario(domain, depth=depth, split=split, seed=seed), "compositional") for seed in range(SEEDS)]
    table = points_table(run_trials(trials, jobs=1))
    r2 = table["r2"]
    if r2.isna().all():
        return "no estimate |"
    return f"{r2.mean():.3f} ({r2.min():.3f} to {r2.max():.3f}) | {table['coverage'].mean():.2f}"


if __name__ == "__main__":
    print(f"| Domain | R², like training | Coverage | R², depth {SHALLOW} to the deepest | Coverage |")
    print("| --- " * 5 + "|")
    for name in DOMAINS:
        print(f"| {get_domain(name).label} | {figures(name, None)} | {figures(name, SHALLOW)} |", flush=True)
