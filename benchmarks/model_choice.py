"""Is the model that the checks recommend, without truth, close to the best one? About three minutes of one core."""

import argparse
import itertools
import time

from compcate.analysis.trust.checks import OURS, check_in_steps
from compcate.domains import DOMAINS, get_domain
from compcate.domains.base import BIAS_SOURCES
from compcate.experiments import Scenario, evaluate

BIASES = (0, 5, 10)
CLOSE = 1.25
TWO_ARMS = [name for name in DOMAINS if len(get_domain(name).arms) == 2]


def measure(scenario: Scenario) -> tuple[str, dict[str, float], bool]:
    """The recommended model, each full fit's root PEHE on test units, and whether the average's interval is right."""
    train, domain = scenario.study().train, scenario.system
    steps = check_in_steps(train, domain.composition, None, scenario.seed, lambda fraction: None)
    checks = next(each for each in steps if each.average)
    errors = {name: evaluate(scenario, name, overlap=False).scores.root_pehe for name in checks.ranking.table.index}
    truth = domain.divide(scenario.split, scenario.size, scenario.seed)[0].truth.outcomes(domain.composition)
    average = checks.average.effect
    covered = average.lower <= (truth["y1"] - truth["y0"]).mean() <= average.upper
    return checks.recommended, errors, bool(covered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=500, help="training units")
    parser.add_argument("--seed", type=int, default=100, help="of the first scenario; each takes the next")
    options = parser.parse_args()
    print("| Domain | Bias | Recommended | Best | Root PEHE over the best's | Worst model's |")
    print("| --- | --- | --- | --- | --- | --- |")
    close, ours, covered = [], [], []
    for seed, (bias, domain) in enumerate(itertools.product(BIASES, TWO_ARMS), options.seed):
        source = BIAS_SOURCES[(seed + BIASES.index(bias)) % 2]
        chosen, errors, holds = measure(Scenario(domain, bias, source, size=options.size, seed=seed))
        best = min(errors, key=errors.__getitem__)
        ratios = {name: error / errors[best] for name, error in errors.items()}
        close.append(ratios[chosen] <= CLOSE)
        ours.append(ratios[OURS] <= CLOSE)
        covered.append(holds)
        by = f"{bias} by {source}" if bias else "0"
        print(
            f"| {domain} | {by} | {chosen} | {best} | {ratios[chosen]:.2f} | {max(ratios.values()):.1f} |", flush=True
        )
    print(f"\nWithin {CLOSE} times the best: {sum(close)} of {len(close)}; always compositional: {sum(ours)}.")
    print(f"The average's 90% interval holds the training units' true average in {sum(covered)}.")
    print(f"Processor time: {time.process_time():.0f} s.")


if __name__ == "__main__":
    main()
