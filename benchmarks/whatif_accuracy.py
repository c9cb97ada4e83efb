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
from compcate.domains.building import build_units
from compcate.experiments import Scenario
from compcate.experiments.whatif import what_if_in

DOMAINS = ("sequential", "branching", "parallel", "manufacturing")
EDITS = 500
REPLICATIONS = 64  # of the plant, for each case


def truths(domain: Domain, cases: list[Assigned], columns: list[str], seed: int = 0) -> np.ndarray:
    units, arm = stacked(cases, columns)
    outcomes = domain.simulate(units, arm, seed=seed)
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


def simulator_noise(domain: Domain, starts: list[WhatIf]) -> str:
    cases = [case for start in starts for case in start.cases[:2]]
    first, second = (np.diff(truths(domain, cases, starts[0].columns, seed).reshape(-1, 2)) for seed in (0, 1))
    error = np.std(first - second) / 2**0.5
    return f"The plant's own error in an effect: {error:.1f}, beside effects' spread of {first.std():.0f}."


def brute_force(domain: Domain, start: WhatIf, budget: int) -> list[str]:
    """The simulator's best among all choices of up to `budget` nodes."""
    one, _ = stacked(start.cases[:1], start.columns)
    size = len(one.tree)
    subsets = [each for count in range(budget + 1) for each in itertools.combinations(range(size), count)]
    treated = np.zeros((len(subsets), size), bool)
    treated[np.repeat(np.arange(len(subsets)), list(map(len, subsets))), list(itertools.chain(*subsets))] = True
    unit, row = np.divmod(np.arange(treated.size), size)
    parent = np.where(one.parent[row] < 0, -1, one.parent[row] + unit * size)
    covariates = one.covariates.iloc[row].reset_index(drop=True)
    copies = build_units(list(map(str, subsets)), one.classes, unit, parent, one.component[row], covariates)
    outcomes = domain.simulate(copies, treated.ravel()).reshape(treated.shape)
    totals = outcomes.sum(axis=1) if domain.composition == "additive" else outcomes[:, 0]
    return one.node_id[treated[totals.argmax()]].tolist()


def regret(name: str, domain: Domain, starts: list[WhatIf], sizes: range, budget: int, count: int) -> str:
    """Brute force picks on one run of the simulator, and both picks are judged on another."""
    gains, exact = [], []
    for start in [each for each in starts if len(each.arms.parts) in sizes][:count]:
        arms, choice = start.arms, best_parts(start, budget, domain.better)
        best = brute_force(domain, start, budget)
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
    regrets, noise = [], ""
    for name in names:
        scenario = Scenario(name)
        domain, study = scenario.system, scenario.study()
        model = CompositionalModel(domain.composition).fit(study.with_parts)
        chosen = np.random.default_rng(0).permutation(len(study.test))[:EDITS]
        starts = [what_if_in(domain, model, study.test.take([position])) for position in chosen]
        if name == "manufacturing":
            domain = replace(domain, replications=REPLICATIONS)
            noise = simulator_noise(domain, starts[:100])
        edits(name, domain, starts)
        if name != "manufacturing":  # which has a benchmark of its own
            regrets.append(regret(name, domain, starts, range(6, 11), 3, 100))
        if name == "branching":
            regrets.append(regret(name, domain, starts, range(19, 22), 6, 10))
    print("\n| Domain | Units and their parts | Budget | Exact search | Best gain | Our gain | Regret |")
    print("| --- " * 7 + "|", *regrets, "", noise, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:] or list(DOMAINS))
