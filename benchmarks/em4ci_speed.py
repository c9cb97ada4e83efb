"""EM4CI's speed: an iteration beside pgmpy and pyAgrum, the 65-diamond's sweep, and growth with a chain's length.

    pip install -e ".[peers]"
    python -m benchmarks.em4ci_speed [peers] [diamond] [chains]

Times are processor seconds on one thread, so other work on the machine disturbs them little.
"""

import os
import resource
import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from compcate.em4ci import Network, Samples, Settings
from compcate.em4ci.benchmarks import benchmark, random_network
from compcate.em4ci.learning.learner import Learner
from compcate.experiments.em4ci.problem import Problem, sweep_k

ROWS, K_HYP = 1000, 4

Row = tuple[str, str, str, bool]  # the figure, its value, its target, and whether that is held


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def per_iteration(run: Callable[[int], object], few: int, many: int, repeats: int) -> float:
    """The difference between a long run and a short one, so that no side pays for its setting up."""
    run(few)
    long, short = (min(seconds(lambda n=n: run(n)) for _ in range(repeats)) for n in (many, few))
    return (long - short) / (many - few)


def exactly(iterations: int, restarts: int = 1) -> Settings:
    return Settings(prior=0.3, restarts=restarts, max_iter=iterations, tol=-np.inf)


def ours(truth: Network, frame: pd.DataFrame, restarts: int = 1) -> Callable[[int], object]:
    samples = Samples.from_frame(frame, truth.diagram)
    return lambda iterations: Learner(truth.diagram, samples, K_HYP, exactly(iterations, restarts)).fit


def pgmpy(truth: Network, frame: pd.DataFrame) -> Callable[[int], object]:
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteEM

    model = DiscreteBayesianNetwork(truth.diagram.edges, latents=set(truth.diagram.latents))
    cards = dict.fromkeys(truth.diagram.latents, K_HYP)
    return lambda n: DiscreteEM(latent_card=cards, max_iter=n, atol=0, seed=0, show_progress=False).fit(model, frame)


def pyagrum(truth: Network, frame: pd.DataFrame) -> Callable[[int], object]:
    import pyagrum as gum

    template = gum.BayesNet()
    for name, states in truth.states.items():
        template.add(gum.LabelizedVariable(name, name, K_HYP if name in truth.diagram.latents else list(states)))
    for edge in truth.diagram.edges:
        template.addArc(*edge)
    template.generateCPTs()
    hidden = frame.assign(**dict.fromkeys(truth.diagram.latents, "?"))

    def run(iterations: int) -> None:
        learner = gum.BNLearner(hidden, template, ["?"])
        learner.setNumberOfThreads(1)
        learner.useSmoothingPrior(0.3)
        learner.useEM(1e-12)
        learner.EMsetMaxIter(iterations)
        learner.learnParameters(template)
        assert learner.EMnbrIterations() == iterations

    gum.setNumberOfThreads(1)
    return run


def peers() -> list[Row]:
    truth = random_network(benchmark("chain-9")[0], d=4, k=4)
    frame = truth.sample(ROWS, 0)
    times = {peer.__name__: per_iteration(peer(truth, frame), 1, 2, 1) for peer in (pgmpy, pyagrum)}
    one = per_iteration(ours(truth, frame), 10, 1010, 3)
    ratio = min(times.values()) / one
    times["compcate"] = one
    times["compcate, for each of 16 restarts"] = per_iteration(ours(truth, frame, 16), 10, 310, 3) / 16
    rows = [
        (f"An iteration on the 9-chain: {name}", f"{value * 1000:,.3f} ms", "", True) for name, value in times.items()
    ]
    return [*rows, ("The faster peer's time over ours", f"{ratio:,.0f}", "at least 2,000", ratio >= 2000)]


def diamond() -> list[Row]:
    problem, totals = Problem.benchmark("diamond-65", ROWS), {}
    started = time.process_time()
    for point in sweep_k(problem, (2, 4, 8, 16, 32, 64), exactly(50), held_out=False):
        totals[point.k_hyp] = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    rows = [
        (f"The 65-diamond, k_hyp 2 to {k}", f"{totals[k]:.1f} s", f"{most} s", totals[k] <= most)
        for k, most in ((16, 5), (64, 120))
    ]
    return [*rows, ("Its peak memory", f"{peak:.1f} GB", "4 GB", peak < 4)]


def chains() -> list[Row]:
    def sweep(length: int) -> float:
        problem = Problem.benchmark(f"chain-{length}", ROWS, d=4, k=4)
        return seconds(lambda: list(sweep_k(problem, [K_HYP], exactly(50), held_out=False)))

    lengths = (49, 99, 199, 399, 799)
    sweep(lengths[0])  # compiling the loop is paid once, and would make growth look slower than it is
    times = [sweep(length) for length in lengths]
    power = np.polyfit(np.log(lengths), np.log(times), 1)[0]
    return [
        (f"Chains of {', '.join(map(str, lengths))}", ", ".join(f"{each:.2f}" for each in times) + " s", "", True),
        ("Their time grows as length to the power", f"{power:.2f}", "linear: under 1.2", bool(power < 1.2)),
    ]


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"  # pgmpy brings a model hub's client with it
    parts, missed = {part.__name__: part for part in (diamond, chains, peers)}, False
    print("| Figure | Measured | Target |\n| --- | --- | --- |")
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            for figure, measured, target, held in parts[name]():
                print(f"| {figure} | {measured} | {target}{'' if held else ' (missed)'} |", flush=True)
                missed |= not held
    sys.exit(missed)
