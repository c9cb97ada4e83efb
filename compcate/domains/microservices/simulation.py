"""The shop, run on units. Every measured run is written as OTLP and read as a user's traces are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import simpy

from compcate.arrays import FloatArray, IntArray
from compcate.domains.base import Sample
from compcate.domains.building import class_positions, required_covariate
from compcate.domains.microservices.export import ITEMS, otlp
from compcate.domains.microservices.shop import (
    MAX_ITEMS,
    OPERATIONS,
    RELEASE,
    SERVICES,
    USUAL_MIX,
    Request,
    draw_requests,
)
from compcate.domains.microservices.system import factors, serve
from compcate.domains.recordings import write_recording
from compcate.io.files import Upload
from compcate.io.tables import write_table
from compcate.progress import Progress
from compcate.traces import read_traces
from compcate.traces.critical_path import critical_times
from compcate.units import Units

RECORDED_UNITS = 4000
REPLICATIONS = 48
ITEM_LIMITS = (1, 4 * MAX_ITEMS)
_OTHERS = 2  # ordinary requests for each copy of the one that is studied, to load the pool as usual
_DECIMALS = 3  # of a millisecond, as in the traces


def expected(units: Units, arm: IntArray, replications: int, seed: int) -> FloatArray:
    """(rows,) each span's mean time on the critical path. Each tree meets the same luck and the same other traffic."""
    operations = np.array(list(OPERATIONS.values()))[class_positions(units, list(OPERATIONS))]
    items = required_covariate(units, f"unit_{ITEMS}", within=ITEM_LIMITS)
    others = draw_requests(_OTHERS * replications, USUAL_MIX, np.random.default_rng([seed, 0]))
    # By name within a depth, so that the order of a table's rows decides nothing.
    order = np.lexsort((pd.factorize(units.node_id, sort=True)[0], units.depth, units.tree))
    place, means = order.argsort() - units.tree_start[units.tree], np.empty(len(order))
    for rows in np.split(order, units.tree_start[1:]) if len(order) else ():
        parent = [-1, *place[units.parent[rows[1:]]].tolist()]
        copies = [Request(operations[rows].tolist(), parent, items[rows[0]])] * replications
        own = np.where(np.tile(arm[rows], replications) == 1, factors(copies, RELEASE), 1)
        times = serve([*copies, *others], np.append(own, factors(others, {})), np.random.default_rng([seed, 1]))
        means[rows] = _on_path(copies, times[: len(own)]).reshape(replications, -1).mean(axis=0)
    return means


def _on_path(requests: Sequence[Request], times: FloatArray) -> FloatArray:
    parent = np.concatenate([request.parent for request in requests])
    root = np.maximum.accumulate(np.where(parent < 0, np.arange(len(parent)), 0))
    return critical_times(np.where(parent < 0, -1, parent + root), times[:, 0], times[:, 1])


def _traced(requests: Sequence[Request], treated: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """One run as the reader gives it, with short ids, and its rows in the order of the requests' spans."""
    times = serve(requests, np.where(treated, factors(requests, RELEASE), 1), rng)
    traces = [f"{number + 1:032x}" for number in range(len(requests))]
    frame = read_traces(Upload("shop.jsonl", otlp(requests, traces, times, treated)), covariates=[ITEMS]).frame
    frame = frame.sort_values(["unit_id", "node_id"], ignore_index=True).round(_DECIMALS)
    frame["unit_id"] = [f"r{int(trace, 16):05}" for trace in frame["unit_id"]]
    for column in ("node_id", "parent_id"):
        frame[column] = [f"n{int(span, 16)}" if span else "" for span in frame[column]]
    return frame.assign(treatment=treated.astype(int))


def run_requests(
    size: int, seed: int, replications: int = REPLICATIONS, progress: Progress = lambda done: None
) -> tuple[Sample, pd.DataFrame]:
    """New requests, run once under each version; and run once more, with a random few of the services released.

    The truth is the mean of further runs, independent of those.
    """
    rng = np.random.default_rng([seed, 2])
    requests = draw_requests(size, USUAL_MIX, rng)
    release = factors(requests, RELEASE)
    runs = Units.from_pandas(pd.concat([_traced(requests, np.full(len(release), arm), rng) for arm in (False, True)]))
    truth = np.zeros(len(runs.tree))
    for done in range(replications):
        for arm in (0, 1):
            times = serve(requests, release**arm, np.random.default_rng([seed, 3, done]))
            truth[runs.arm == arm] += _on_path(requests, times) / replications
        progress((done + 1) / replications)
    released = rng.random((size, len(SERVICES))) < rng.random((size, 1))
    treated = [
        released[number, SERVICES.index(each.caller or each.service)]
        for number, request in enumerate(requests)
        for each in request.operations
    ]
    parts = _traced(requests, np.array(treated), rng).assign(run_id="canary")
    sample = Sample(runs, replace(runs, outcome=truth.round(_DECIMALS)))
    return sample, parts[["unit_id", "run_id", "node_id", "treatment", "outcome"]]


def record(path: Path, size: int, seed: int, replications: int, progress: Progress) -> None:
    """Writes the runs at `path`, and beside it the truth and the runs with some services released."""
    sample, parts = run_requests(size, seed, replications, progress)
    about = {"seed": seed, "replications": replications, "simpy": simpy.__version__, "numpy": np.__version__}
    write_recording(sample, path, about)
    write_table(parts, path.with_stem(f"{path.stem}-parts"))
