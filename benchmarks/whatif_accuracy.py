"""What-ifs against the simulators: random edits of each kind, and the budget's choice against brute force.

python -m benchmarks.whatif_accuracy [DOMAIN]...
"""

import itertools
import sys
from dataclasses import replace

import numpy as np

from benchmarks.random_edits import KINDS, random_edit
from compcate import CompositionalModel, WhatIf, best_parts
from compcate.analysis.whatif.estimates import contrast
from compcate.analysis.whatif.parts import Assigned, stacked
from compcate.domains.base import Domain
from compcate.experiments import Scenario
from compcate.experiments.whatif import what_if_in

DOMAINS = ("sequential", "branching", "parallel", "manufacturing")
EDITS = 500
REPLICATIONS = 8  # of the plant, for each case


def truths(domain: Domain, cases: list[Assigned], columns: list[str], seed: int = 0) -> np.ndarray:
    units, arm = stacked(cases, columns)
    outcomes = domain.simulate(units, arm == 1, seed=seed)
    return np.bincount(units.tree, outcomes) if domain.composition == "additive" else outcomes[units.root]


def scores(predicted: list[tuple[float, float, float]], truth: np.ndarray) -> str:
    value, lower, upper = np.array(predicted).T
    if np.allclose(truth, 0):
        return "– | –"
    moved = (value != 0) | ~np.isclose(truth, 0)  # an exact 0 for an exact 0 would flatter the coverage
    covered = ((lower <= truth) & (truth <= upper))[moved]
    return f"{1 - np.mean((value - truth) ** 2) / truth.var():.3f} | {covered.mean():.2f}"


def edits(name: str, domain: Domain, starts: list[WhatIf]) -> None:
    """The effect after the edit, and the edit's change to the treated outcome."""
    first, rng = starts[0], np.random.default_rng(0)
    known: dict[WhatIf, np.ndarray] = {}
    for kind in KINDS:
        tried = (random_edit(start, kind, rng) for start in itertools.cycle(starts))
        edited = list(itertools.islice(filter(None, tried), EDITS))
        if new := [start for start in dict.fromkeys(each.reset() for each in edited) if start not in known]:
            cases = [case for start in new for case in start.cases[:2]]
            known |= dict(zip(new, truths(domain, cases, first.columns).reshape(-1, 2), strict=True))
        was0, was1 = np.array([known[each.reset()] for each in edited]).T
        now1 = truths(domain, [each.cases[3] for each in edited], first.columns)
        now0 = was0 if "treat" in kind else truths(domain, [each.cases[2] for each in edited], first.columns)
        estimates = first.estimates([case for each in edited for case in each.cases[1:]])
        before, control, treated = (estimates[offset::3] for offset in range(3))
        effect = scores([contrast([a], [b]) for a, b in zip(treated, control, strict=True)], now1 - now0)
        change = scores([contrast([a], [b]) for a, b in zip(treated, before, strict=True)], now1 - was1)
        print(f"| {name} | {kind} | {effect} | {change} |", flush=True)


def regret(name: str, domain: Domain, starts: list[WhatIf], sizes: range, budget: int, count: int) -> str:
    """Brute force picks on one run of the simulator, and both picks are judged on another."""
    gains, exact = [], []
    for start in [each for each in starts if len(each.arms.parts) in sizes][:count]:
        arms, choice = start.arms, best_parts(start, budget, domain.better)
        subsets = [each for size in range(budget + 1) for each in itertools.combinations(arms.parts, size)]
        best = subsets[truths(domain, list(map(arms.assigned, subsets)), start.columns).argmax()]
        none, *others = truths(domain, [arms.assigned(each) for each in ((), best, choice.parts)], start.columns, 1)
        gains.append(np.array(others) - none)
        exact.append(choice.exact)
    best_gain, our_gain = np.mean(gains, axis=0)
    return (
        f"| {name} | {len(gains)} of {sizes[0]}-{sizes[-1]} | {budget} | {np.mean(exact):.0%} | {best_gain:.3f} | "
        f"{our_gain:.3f} | {1 - our_gain / best_gain:.2%} |"
    )


def main(names: list[str]) -> None:
    print(
        "| Domain | Edit | Effect after: R² | Coverage | Change of outcome: R² | Coverage |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    regrets = []
    for name in names:
        scenario = Scenario(name)
        domain, study = scenario.system, scenario.study()
        model = CompositionalModel(domain.composition).fit(study.train)
        chosen = np.random.default_rng(0).permutation(len(study.test))[:EDITS]
        starts = [what_if_in(domain, model, study.test.take([position])) for position in chosen]
        if name == "manufacturing":
            domain = replace(domain, replications=REPLICATIONS)
        edits(name, domain, starts)
        if name == "manufacturing":
            regrets.append(regret(name, domain, starts, range(5, 10), 2, 40))
        else:
            regrets.append(regret(name, domain, starts, range(6, 11), 3, 100))
        if name == "branching":
            regrets.append(regret(name, domain, starts, range(22, 27), 4, 10))
    print("\n| Domain | Units and their parts | Budget | Exact search | Best gain | Our gain | Regret |")
    print("| --- " * 7 + "|", *regrets, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:] or list(DOMAINS))
