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
from compcate.em4ci.learning import Learner
from compcate.experiments.em4ci import Problem, sweep_k

ROWS, K_HYP = 1000, 4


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


def peers() -> bool:
    truth = random_network(benchmark("chain-9")[0], d=4, k=4)
    frame = truth.sample(ROWS, 0)
    theirs = {peer.__name__: per_iteration(peer(truth, frame), 1, 3, 1) for peer in (pgmpy, pyagrum)}
    one = per_iteration(ours(truth, frame), 10, 1010, 3)
    batched = per_iteration(ours(truth, frame, 16), 10, 310, 3) / 16
    print(f"An iteration on the 9-chain (d = 4, {len(frame.drop_duplicates())} distinct rows, k_hyp {K_HYP}):")
    for name, value in (theirs | {"compcate": one, "compcate, each of 16 restarts": batched}).items():
        print(f"  {name}: {value * 1000:,.3f} ms")
    ratio = min(theirs.values()) / one
    print(f"  {ratio:,.0f} times faster than the faster peer (target 2,000)")
    return ratio >= 2000


def diamond() -> bool:
    problem, totals = Problem.benchmark("diamond-65", ROWS), {}
    started, wall = time.process_time(), time.perf_counter()
    print("The 65-diamond (d = 2), one restart of 50 iterations:")
    for point in sweep_k(problem, (2, 4, 8, 16, 32, 64), exactly(50), held_out=False):
        totals[point.k_hyp], elapsed = time.process_time() - started, time.perf_counter() - wall
        print(f"  up to k_hyp {point.k_hyp}: {totals[point.k_hyp]:.1f} s ({elapsed:.1f} s by the clock), mad {point.mad:.4f}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"  peak memory {peak:.1f} GB (targets: 5 s up to 16, 120 s up to 64, 4 GB)")
    return totals[16] <= 5 and totals[64] <= 120 and peak < 4


def chains() -> bool:
    lengths, times = (49, 99, 199, 399, 799), []
    for length in lengths:
        problem = Problem.benchmark(f"chain-{length}", ROWS, d=4, k=4)
        times.append(seconds(lambda problem=problem: list(sweep_k(problem, [K_HYP], exactly(50), held_out=False))))
    power = np.polyfit(np.log(lengths), np.log(times), 1)[0]
    print("Chains, learning and inference:", ", ".join(f"{n}: {t:.2f} s" for n, t in zip(lengths, times, strict=True)))
    print(f"  time grows as length to the power {power:.2f} (target: linear)")
    return bool(power < 1.2)


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"  # pgmpy brings a model hub's client with it
    parts = {part.__name__: part for part in (diamond, chains, peers)}
    with threadpool_limits(1):
        held = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(held))
