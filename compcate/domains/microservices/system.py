"""The shop at work, in SimPy: requests arrive at random, and their queries wait for one pool of connections."""

from collections.abc import Generator, Mapping, Sequence
from itertools import groupby

import numpy as np
import simpy

from compcate.arrays import FloatArray
from compcate.domains.microservices.shop import Request

CONNECTIONS = 4
ARRIVAL_MS = 3.0  # between requests, on average; the pool is then busy half of the time
BACKOFF_MS = 10.0
_BEFORE_CALLS = 0.6  # the share of a span's own work that comes before its children

Steps = Generator[simpy.Event, object, None]


def serve(requests: Sequence[Request], factor: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(spans, 2) each span's start and end in milliseconds, when its own work takes `factor` times the usual.

    The same generator gives the same luck under any factors.
    """
    operations = [operation for request in requests for operation in request.operations]
    sizes = np.array([len(request.parent) for request in requests])
    ms, per_item, spread = np.array([(each.ms, each.per_item, each.spread) for each in operations]).T
    usual = ms + per_item * np.repeat([request.items for request in requests], sizes)
    work = (factor * usual * rng.lognormal(-(spread**2) / 2, spread)).tolist()
    arrival = rng.exponential(ARRIVAL_MS, len(requests)).cumsum()
    roots = (np.cumsum(sizes) - sizes).tolist()
    children: list[list[int]] = [[] for _ in operations]
    for root, request in zip(roots, requests, strict=True):
        for row, parent in enumerate(request.parent[1:], root + 1):
            children[root + parent].append(row)

    world = simpy.Environment()
    pool, times = simpy.Resource(world, CONNECTIONS), np.empty((len(operations), 2))

    def turn(row: int) -> tuple[int, bool]:
        return operations[row].stage, operations[row].retried

    def span(row: int) -> Steps:
        began = world.now
        if operations[row].caller:
            with pool.request() as connection:
                yield connection
                yield world.timeout(work[row])
        else:
            yield world.timeout(work[row] * (_BEFORE_CALLS if children[row] else 1))
        for (_, retried), group in groupby(sorted(children[row], key=turn), turn):
            together = list(group)
            if len(together) > 1 and not retried:
                yield world.all_of([world.process(span(child)) for child in together])
                continue
            for attempt, child in enumerate(together):
                if attempt:
                    yield world.timeout(BACKOFF_MS)
                yield from span(child)
        if children[row] and not operations[row].caller:
            yield world.timeout(work[row] * (1 - _BEFORE_CALLS))
        times[row] = began, world.now

    def arrive() -> Steps:
        for at, number in zip(arrival, rng.permutation(len(requests)).tolist(), strict=True):
            yield world.timeout(max(float(at) - world.now, 0))
            world.process(span(roots[number]))

    world.process(arrive())
    world.run()
    return times


def factors(requests: Sequence[Request], release: Mapping[str, float]) -> FloatArray:
    """(spans,) what the release does to each span's own work. It leaves the network and the database as they are."""
    operations = (operation for request in requests for operation in request.operations)
    return np.array([1.0 if each.is_call else release.get(each.service, 1.0) for each in operations])
