"""Treating some stations of a production line: predictions and advice, against the simulator, on new lines.

python -m benchmarks.manufacturing_parts [--whole-runs] [--quick] [--no-advice] [--seed N]
"""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.manufacturing_truth import ADVISED, BUDGET, expected, orders, truth
from compcate import CompositionalModel, InputError, WhatIf, best_parts
from compcate.analysis.metrics import score_effects
from compcate.analysis.whatif.estimates import contrast
from compcate.domains.manufacturing import MANUFACTURING
from compcate.experiments import Scenario
from compcate.experiments.whatif import what_if_in

CASES = {"all": "All", "share": "A random share", "few": "One to four", "class": "A class"}
SIZES = {"4-10": range(4, 11), "11-17": range(11, 18), "18-29": range(18, 30), "All": range(30)}


def questions(model: CompositionalModel) -> list[WhatIf]:
    units = orders()
    return [what_if_in(MANUFACTURING, model, units.take([number])) for number in range(len(units))]


def effects(what_ifs: list[WhatIf]) -> None:
    units, known = orders(), truth()
    control = what_ifs[0].estimates([each.cases[0] for each in what_ifs])
    print("| Stations treated | R² | Coverage | Root PEHE |", "| --- " * 4 + "|", sep="\n")
    for case, label in CASES.items():
        chosen = known[known[f"arm_{case}"] == 1].groupby("unit_id")["node_id"].agg(list)
        cases = [each.treat(*chosen.get(name, ())).cases[3] for name, each in zip(units.ids, what_ifs, strict=True)]
        pairs = zip(what_ifs[0].estimates(cases), control, strict=True)
        found = pd.DataFrame([contrast([a], [b]) for a, b in pairs], units.ids, ["effect", "lower", "upper"])
        true = pd.Series((known[case] - known["none"]).to_numpy(float)[units.root], units.ids)
        scores = score_effects(found, true[chosen.index])  # an exact 0 for an exact 0 would flatter the coverage
        print(f"| {label} | {scores.r2:.3f} | {scores.coverage:.2f} | {scores.root_pehe:.1f} |", flush=True)


def judged(choices: list[tuple[tuple[str, ...], float]]) -> pd.DataFrame:
    """By line, from the stations advised and the gain promised: the `real` gain, and the `best` that there is."""
    units, known = orders().take(slice(len(choices))), truth()
    arm = np.array([name in choices[unit][0] for name, unit in zip(units.node_id, units.unit, strict=True)], np.int64)
    none, best = (known[case].to_numpy(float)[units.root] for case in ("none", "best"))
    # The same random numbers as the control's, so a line that is left alone gains exactly nothing.
    real = expected(units, arm)[units.root] - none
    advised, promised = zip(*((bool(parts), gain) for parts, gain in choices), strict=True)
    table = {"stations": units.tree_size, "advised": advised, "promised": promised, "real": real, "best": best - none}
    return pd.DataFrame(table, units.ids)


def report(lines: pd.DataFrame) -> None:
    print("\n| Stations | Lines | Advised | Best gain | Promised | Real | Regret | Advised lines that lose | Kept |")
    print("| --- " * 9 + "|")
    for label, sizes in SIZES.items():
        some = lines[lines["stations"].isin(sizes)]
        best, promised, real = some[["best", "promised", "real"]].mean()
        lose = (some["real"][some["advised"]] < 0).mean()
        print(
            f"| {label} | {len(some)} | {some['advised'].sum()} | {best:.1f} | {promised:.1f} | {real:.1f} | "
            f"{1 - real / best:.0%} | {lose:.0%} | {real / promised if promised else np.nan:.2f} |"
        )


def advice(what_ifs: list[WhatIf]) -> None:
    try:
        choices = [best_parts(each, BUDGET, "more") for each in what_ifs[:ADVISED]]
    except InputError as error:
        print(f"\nNo advice. {error}")
    else:
        report(judged([(choice.parts, choice.effect) for choice in choices]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whole-runs", action="store_true", help="Train without the runs that treat some stations.")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--no-advice", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    study = Scenario("manufacturing", seed=options.seed).study()
    train, started = study.train if options.whole_runs else study.with_parts, time.process_time()
    model = CompositionalModel("hierarchical", quick=options.quick, random_state=options.seed).fit(train)
    print(f"Fitted on {len(train.tree_unit):,} runs in {time.process_time() - started:.0f} s.\n")
    what_ifs = questions(model)
    effects(what_ifs)
    if not options.no_advice:
        advice(what_ifs)


if __name__ == "__main__":
    main()
