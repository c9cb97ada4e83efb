"""EM4CI's error in the average effect on every domain, beside the naive difference and what binning alone causes.

python -m benchmarks.em4ci_average
"""

import numpy as np
from threadpoolctl import threadpool_limits

from compcate.domains import DOMAINS, get_domain
from compcate.experiments import Scenario
from compcate.experiments.em4ci.average_effect import average_effect

BIAS, SEEDS = 4, 5


def errors(scenario: Scenario) -> list[float]:
    """In standard deviations of the test units' true effects."""
    result, spread = average_effect(scenario), scenario.study().truth.units["effect"].std()
    signed = (result.naive - result.truth, result.effect - result.truth, result.binning_error)
    return [abs(error) / spread for error in signed]


if __name__ == "__main__":
    print("| Domain | Naive difference | EM4CI | Binning alone |\n| --- | --- | --- | --- |")
    with threadpool_limits(1):
        for name in [name for name in DOMAINS if len(get_domain(name).arms) == 2]:
            means = np.mean([errors(Scenario(name, BIAS, "covariates", seed=seed)) for seed in range(SEEDS)], axis=0)
            print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)
