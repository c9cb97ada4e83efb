"""Do EM4CI's 90% intervals cover the truth when the outcome is uncommon and the tables are sparse?

Each sample has its own number of confounders (2 to 8) and its own risk (.02 to .1). The treatment has no effect.
With a latent, treatment and outcome also share a hidden cause, and the query goes through a mediator (the front door).
"""

import argparse
import time
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from compcate.diagrams import Diagram, Query
from compcate.em4ci import EM4CI, Samples

QUERY = Query(("Y",), ("X",))


def study(seed: int, latent: bool, rows: int) -> tuple[Diagram, Samples, float]:
    """The diagram, its samples and the true risk. Each confounder moves treatment and outcome the same way."""
    rng = np.random.default_rng([seed, latent])
    names, risk = [f"Z{i}" for i in range(2 + seed % 7)], rng.uniform(0.02, 0.1)
    causes = np.array(list(product((0, 1), repeat=len(names) + 1)))  # the last is the latent
    shares = np.append(rng.uniform(0.3, 0.7, len(names)), 0.5)
    chance = np.where(causes, shares, 1 - shares).prod(axis=1)
    on_x, on_y = (np.append(rng.uniform(0.2, 0.8, len(names)), 1.5 * latent) for _ in range(2))
    # The first two confounders interact, so that the model that tables shrink towards is not the true one.
    score = (causes - shares) @ on_y + rng.normal(0, 0.5) * causes[:, 0] * causes[:, 1]
    base = brentq(lambda base: chance @ expit(base + score) - risk, -20, 20)
    drawn = rng.choice(len(causes), rows, p=chance)
    frame = pd.DataFrame(causes[drawn, :-1], columns=names)
    frame["X"] = rng.binomial(1, expit((causes[drawn] - shares) @ on_x - 0.7))
    frame["M"] = rng.binomial(1, 0.2 + 0.6 * frame["X"])
    frame["Y"] = rng.binomial(1, expit(base + score[drawn]))
    edges = [*product(names, "XY"), *([("X", "M"), ("M", "Y")] if latent else [("X", "Y")])]
    diagram = Diagram.from_edges(edges, [("X", "Y")] * latent)
    return diagram, Samples.from_frame(frame, diagram), risk


def measure(latent: bool, seeds: range, rows: int) -> dict[str, object]:
    started, found = time.process_time(), []
    for seed in seeds:
        diagram, samples, risk = study(seed, latent, rows)
        answer = EM4CI(diagram, random_state=seed).fit(samples).estimate(QUERY)
        (lower, upper), change = answer.interval(), answer.contrasts()
        false_effect = not change["difference_lower"][1, 1] <= 0 <= change["difference_upper"][1, 1]
        found.append(
            [*((lower[:, 1] <= risk) & (risk <= upper[:, 1])), false_effect, change["difference"][1, 1] / risk]
        )
    names = ("covers, untreated", "covers, treated", "false effect", "mean difference / risk")
    seconds = (time.process_time() - started) / len(seeds)
    return {"latent": latent, **dict(zip(names, np.mean(found, axis=0), strict=True)), "seconds each": seconds}


def seconds_with_blanks(rows: int) -> float:
    """To learn and answer, with 5% of the cells of 12 confounders empty."""
    rng, names = np.random.default_rng(0), [f"Z{i}" for i in range(12)]
    confounders = pd.DataFrame(rng.integers(2, size=(rows, len(names))), columns=names)
    score = 0.4 * (confounders - 0.5).sum(axis=1)
    frame = confounders.mask(rng.random(confounders.shape) < 0.05)
    frame = frame.assign(X=rng.binomial(1, expit(score)), Y=rng.binomial(1, expit(score - 1)))
    started = time.process_time()
    EM4CI(Diagram.from_edges([*product(names, "XY"), ("X", "Y")])).fit(frame).answer(QUERY)
    return time.process_time() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rows", type=int, default=2000)
    options = parser.parse_args()
    results = [measure(latent, range(options.samples), options.rows) for latent in (False, True)]
    print(pd.DataFrame(results).round(3).to_string(index=False))
    print(f"With 5% of 12 confounders blank: {seconds_with_blanks(options.rows):.1f} s")
