"""Work that is timed without its imports. It uses only what the first release had too, and prints processor seconds."""

import statistics
import sys
import time

import compcate


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def fit_and_predict(table):
    units = compcate.read_units(table)
    compcate.CompositionalModel().fit(units.take(slice(50)))
    return seconds(lambda: compcate.CompositionalModel().fit(units).predict(units))


def x_learner(table):
    from benchmarks.model_speed import x_learner

    units = compcate.read_units(table)
    return seconds(lambda: x_learner(units, units))


def edit(model, table):
    """The median, over nodes all along the chain."""
    unit = compcate.read_units(table)
    start, length = compcate.WhatIf(compcate.load_model(model), unit), len(unit.tree)
    start.answer()
    edits = [f"set n{node} x 1.5" for node in range(0, length, length // 20)]
    return statistics.median(seconds(lambda each=each: start.edit(each).answer()) for each in edits)


def diamond(samples):
    from benchmarks.em4ci_speed import Problem, exactly, sweep_k

    problem, ks = Problem.benchmark("diamond-65", int(samples)), [2, 4, 8, 16, 32, 64]
    return seconds(lambda: list(sweep_k(problem, ks, exactly(50), held_out=False)))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
