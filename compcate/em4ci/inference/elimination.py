"""Variable elimination: an order, its cost, and sums of products of tables."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import opt_einsum

from compcate.arrays import FloatArray
from compcate.diagrams.diagram import Names
from compcate.errors import LimitError

MEMORY_LIMIT = 3_000_000_000
BATCH = ""  # the axis of restarts, folds and replicates; no variable has this name

Sizes = Mapping[str, int]
Factor = tuple[Names, FloatArray]


class TooWideError(LimitError):
    """Exact computation would need more memory than the limit."""

    def __init__(self, message: str, width: int = 0, largest_k: int = 0) -> None:
        super().__init__(message)
        self.width, self.largest_k = width, largest_k


def refuse_if_too_wide(task: str, k: int, needs: Callable[[int], tuple[int, int]]) -> None:
    """`needs(k)` gives the bytes and the induced width at that k_hyp."""
    needed, width = needs(k)
    if needed <= MEMORY_LIMIT:
        return
    fits, fails = 0, k
    while fails - fits > 1:
        middle = (fits + fails) // 2
        fits, fails = (middle, fails) if needs(middle)[0] <= MEMORY_LIMIT else (fits, middle)
    amount = f"about {needed / 1e9:,.1f} GB" if needed < 10**15 else "over a million GB"
    remedy = f"The largest k_hyp that fits is {fits}." if fits else "No k_hyp fits: use fewer parents or states."
    raise TooWideError(
        f"{task} at k_hyp {k} needs {amount}, past the limit of {MEMORY_LIMIT / 1e9:g} GB: "
        f"the induced width is {width}. {remedy}",
        width,
        fits,
    )


@dataclass(frozen=True)
class Order:
    """The variables in the order of elimination, the induced width, and the cells of the largest clique."""

    names: Names
    width: int
    cells: int


def elimination_order(scopes: Iterable[Collection[str]], sizes: Sizes, keep: Collection[str] = ()) -> Order:
    """The better of two greedy orders: by smallest clique, and by fewest new edges."""
    neighbours: dict[str, set[str]] = {}
    for scope in scopes:
        for name in scope:
            neighbours.setdefault(name, set()).update(other for other in scope if other != name)
    order = _greedy(neighbours, sizes, keep, count_fill=False)
    if 2 < order.width < 30:
        return min(order, _greedy(neighbours, sizes, keep, count_fill=True), key=lambda found: found.cells)
    return order


def _greedy(graph: dict[str, set[str]], sizes: Sizes, keep: Collection[str], count_fill: bool) -> Order:
    graph = {name: set(others) for name, others in graph.items()}
    position = {name: i for i, name in enumerate(graph)}

    def cost(name: str) -> tuple[int, int, int, str]:
        around = graph[name]
        fill = sum(len(around - graph[other]) - 1 for other in around) if count_fill else 0
        return fill, sizes[name] * prod(sizes[other] for other in around), position[name], name

    costs = {name: cost(name) for name in graph if name not in keep}
    heap = sorted(costs.values())
    names, width, cells = [], 0, prod(sizes[name] for name in keep)
    while costs:
        entry = heapq.heappop(heap)
        name = entry[-1]
        if costs.get(name) != entry:
            continue
        del costs[name]
        around = graph.pop(name)
        names.append(name)
        width, cells = max(width, len(around)), max(cells, entry[1])
        if width > 60:  # hopeless, and finishing the order would take long
            return Order((*names, *costs), width, max(cells, 2**width))
        for other in around:
            graph[other] = (graph[other] | around) - {name, other}
        stale = around.union(*(graph[other] for other in around)) if count_fill else around
        for other in stale & costs.keys():
            costs[other] = cost(other)
            heapq.heappush(heap, costs[other])
    return Order(tuple(names), width, cells)


def sum_product(factors: Sequence[Factor], order: Iterable[str], keep: Names) -> FloatArray:
    """Multiply the factors and sum out the variables of `order`. An axis of `keep` that no factor has gets size 1."""
    pool = list(factors)
    for name in order:
        bucket = [factor for factor in pool if name in factor[0]]
        pool = [factor for factor in pool if name not in factor[0]]
        axes = tuple(dict.fromkeys(axis for scope, _ in bucket for axis in scope if axis != name))
        pool.append((axes, _contract(bucket, axes)))
    result = np.ones([1] * len(keep))
    for scope, values in pool:
        arranged = values.transpose([scope.index(axis) for axis in keep if axis in scope])
        result = result * np.expand_dims(arranged, [i for i, axis in enumerate(keep) if axis not in scope])
    return result


def _contract(factors: Sequence[Factor], axes: Names) -> FloatArray:
    number: dict[str, int] = {}
    operands: list[object] = []
    for scope, values in factors:
        operands += [values, [number.setdefault(axis, len(number)) for axis in scope]]
    return opt_einsum.contract(*operands, [number[axis] for axis in axes], optimize="greedy")
