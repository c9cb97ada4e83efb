"""Time each operation of each expression alone, under one execution profile or two."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from compcate.arrays import FloatArray
from compcate.domains.base import Sample
from compcate.domains.building import build_units, under_both_arms
from compcate.domains.matrices.expressions import EXPRESSIONS, OPERANDS, OPERATIONS, Step, steps, unit_id
from compcate.domains.matrices.machine import QuietRuns, own_core, processor_name
from compcate.domains.recordings import write_recording
from compcate.errors import InputError
from compcate.io.files import Source, source_name
from compcate.progress import Progress
from compcate.units import Units, read_units

CLASSES = [name for name, _ in OPERATIONS.values()]
RECORDED_SIZES = 80
REPEATS = 3


def run_steps(program: Sequence[Step], operands: Mapping[str, FloatArray]) -> tuple[FloatArray, FloatArray]:
    """The expression's value, and the milliseconds that each step took."""
    values: dict[str | int, FloatArray] = {letter: operands[letter] for letter in OPERANDS}
    elapsed = np.empty(len(program))
    for position, step in reversed(list(enumerate(program))):
        arguments = [values[argument] for argument in step.arguments]
        started = time.perf_counter_ns()
        values[position] = step.function(*arguments)
        elapsed[position] = (time.perf_counter_ns() - started) / 1e6
    return values[0], elapsed


def time_expressions(
    sizes: Sequence[int],
    threads: Sequence[int],
    repeats: int,
    seed: int,
    quiet: QuietRuns,
    progress: Progress,
) -> Units:
    """Every expression at every size, with an arm for each number of BLAS `threads`.

    An outcome is the fastest of its repeats, since other work on the machine can only add time.
    Units run in random order and arms take turns, so that a drift in the machine's speed favours none of them.
    """
    programs = [steps(expression) for expression in EXPRESSIONS]
    grid = [(number, size) for number in range(len(programs)) for size in sizes]
    rng, blas = np.random.default_rng(seed), ThreadpoolController()
    noise = rng.normal(size=(len(OPERANDS), max(sizes), max(sizes)))
    fastest = {}
    for done, index in enumerate(rng.permutation(len(grid)), 1):
        number, size = grid[index]
        # Near the identity, so that whatever an expression inverts is well conditioned.
        operands = dict(zip(OPERANDS, np.eye(size) + noise[:, :size, :size] / (4 * size**0.5), strict=True))
        elapsed = np.empty((repeats, len(programs[number]), len(threads)))
        for repeat in range(repeats):
            for arm in rng.permutation(len(threads)):
                with blas.limit(limits=threads[arm], user_api="blas"):
                    elapsed[repeat, :, arm] = quiet.run(partial(run_steps, programs[number], operands))[1]
        fastest[index] = elapsed.min(axis=0)
        progress(done / len(grid))
    outcomes = np.concatenate([fastest[index] for index in range(len(grid))])
    units = _units(grid, programs)
    if len(threads) == 2:
        return under_both_arms(units, outcomes)[0]
    return replace(units.with_tree_arms(0), outcome=outcomes[:, 0])


def _units(grid: Sequence[tuple[int, int]], programs: Sequence[Sequence[Step]]) -> Units:
    rows = [
        (unit, step.feeds, CLASSES.index(step.name), size)
        for unit, (number, size) in enumerate(grid)
        for step in programs[number]
    ]
    unit, feeds, component, size = np.array(rows).T
    parent = np.where(feeds < 0, -1, feeds + np.searchsorted(unit, unit))
    covariates = pd.DataFrame({"unit_size": size.astype(float)})
    return build_units([unit_id(*cell) for cell in grid], CLASSES, unit, parent, component, covariates)


def record(
    path: Path,
    sizes: Sequence[int],
    threads: int | None,
    repeats: int,
    seed: int,
    patience: float,
    progress: Progress,
) -> int:
    """All cores against one or, given `threads`, that profile alone, to be paired with another machine's.

    Waits up to `patience` seconds in all for other work to pause. Returns how many runs were disturbed all the same.
    """
    cores = joblib.cpu_count()
    if threads is None and cores == 1:
        raise InputError("This machine has one core, so both arms would be the same. Record one with --threads 1.")
    profiles = [cores, 1] if threads is None else [threads]
    quiet = QuietRuns(patience)
    with own_core():
        units = time_expressions(sizes, profiles, repeats, seed, quiet, progress)
    libraries = ThreadpoolController().select(user_api="blas").info()
    about = {
        "seed": seed,
        "repeats": repeats,
        "disturbed_runs": quiet.disturbed,
        "threads": profiles,
        "processor": processor_name(),
        "cores": cores,
        "numpy": np.__version__,
        "blas": [{key: each.get(key) for key in ("internal_api", "version", "architecture")} for each in libraries],
    }
    write_recording(Sample(units, units), path, about)
    return quiet.disturbed


def pair_recordings(control: Source, treated: Source) -> Units:
    """Two recordings of one profile each, as the two arms of the units that both hold."""
    arms = [read_units(control), read_units(treated)]
    for units, source in zip(arms, (control, treated), strict=True):
        if len(units.tree_unit) > len(units):
            raise InputError(f"{source_name(source)}: holds two arms already. Record one with --threads.")
    shared = arms[0].ids.intersection(arms[1].ids)
    if not len(shared):
        raise InputError(f"{source_name(control)} and {source_name(treated)} have no unit in common.")
    tables = [units.select(shared).to_pandas().assign(treatment=arm) for arm, units in enumerate(arms)]
    return Units.from_pandas(pd.concat(tables, ignore_index=True))
