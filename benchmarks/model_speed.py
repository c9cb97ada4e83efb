"""Compositional models against EconML's X-learner, and batched inference against the per-node oracle."""

import resource
import time
from collections.abc import Callable

import numpy as np
from econml.metalearners import XLearner
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from compcate import CompositionalModel
from compcate.experiments import Scenario
from compcate.units import Flattening, Units
from tests.models.oracle import expected_outcomes

SIZE = 10_000
ORACLE_UNITS = 200


def seconds(work: Callable[[], object]) -> float:
    """Processor time, so that a peer's extra threads would count."""
    started = time.process_time()
    work()
    return time.process_time() - started


def x_learner(train: Units, test: Units) -> None:
    """EconML as it comes, on the paper's flattening."""
    flattening, observed = Flattening.learn(train), train.take_trees(np.flatnonzero(train.measured))
    learner = XLearner(
        models=RandomForestRegressor(100, random_state=0), propensity_model=RandomForestClassifier(100, random_state=0)
    )
    learner.fit(observed.tree_outcomes("hierarchical"), observed.tree_arm, X=flattening.trees(observed))
    learner.effect(flattening.trees(test.under(0)))


def measure(domain: str) -> dict[str, str]:
    scenario = Scenario(domain, size=SIZE)
    train, test = scenario.study().train, scenario.system.draw(SIZE, seed=1).runs
    CompositionalModel().fit(train.take(slice(50)))  # imports are not timed, on either side
    peer = seconds(lambda: x_learner(train, test))
    figures = {"X-learner, fit and predict": f"{peer:.1f} s"}
    neural = CompositionalModel(learner="neural")
    for label, model in {
        "One neural fit (target 0.25)": CompositionalModel(learner="neural", quick=True),
        "Eight neural members, with intervals": neural,
        "The default, with intervals (target 0.12)": CompositionalModel(),
    }.items():
        taken = seconds(lambda model=model: model.fit(train).predict(test))  # type: ignore[misc]
        figures[label] = f"{taken:.1f} s, {taken / peer:.2f} of it"
    units = test.under(1)
    some = units.take(slice(ORACLE_UNITS))
    plain = seconds(lambda: expected_outcomes(neural, some, some.arm)) / len(some.tree)
    batched = seconds(lambda: neural.fitted_.outcomes(units, units.arm)) / len(units.tree)
    figures["Batched against per-node inference (target 100)"] = f"{plain / batched:.0f} times"
    return figures


if __name__ == "__main__":
    columns = {domain: measure(domain) for domain in ("sequential", "branching")}
    print(f"| {SIZE:,} units | {' | '.join(columns)} |\n| --- | --- | --- |")
    for row in columns["sequential"]:
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
