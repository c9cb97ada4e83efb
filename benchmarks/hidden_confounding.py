"""Each method's error on the simulated shops, over many seeds."""

import argparse
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from compcate.domains.shops import Shops
from compcate.experiments.hidden_confounding import METHODS, UNITARY, World, estimate


def main() -> None:
    default = World(Shops())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--strength", type=float, default=default.shops.strength)
    parser.add_argument("--states", type=int, default=default.shops.states)
    parser.add_argument("--size", type=int, default=default.size)
    options = parser.parse_args()
    world = World(Shops(options.strength, options.states), size=options.size)
    with threadpool_limits(1):
        found = {
            method: [estimate(replace(world, seed=seed), method) for seed in range(options.seeds)] for method in METHODS
        }
    errors = {method: np.abs([each.error for each in estimates]) for method, estimates in found.items()}
    print(f"True average effect: {np.mean([each.truth for each in found[UNITARY]]):.1f}\n")
    print("| Method | Error of the average effect (worst) | Share of the unitary error | R² (worst) | Coverage |")
    print("| --- | --- | --- | --- | --- |")
    for method, estimates in found.items():
        r2 = np.array([each.r2 for each in estimates])
        tables = [each.predictions for each in estimates if each.predictions is not None]
        covered = [
            table["truth"].between(table["lower"], table["upper"]).mean()
            for table in tables
            if table["lower"].notna().any()
        ]
        cells = [
            METHODS[method],
            f"{errors[method].mean():.1f} ({errors[method].max():.1f})",
            f"{errors[method].mean() / errors[UNITARY].mean():.3f}",
            f"{r2.mean():.3f} ({r2.min():.3f})" if tables else "not applicable",
            f"{np.mean(covered):.2f}" if covered else "",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
