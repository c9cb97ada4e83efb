"""The order in which a row's tables are multiplied, two at a time, to sum out its hidden variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from compcate.diagrams.diagram import Names
from compcate.em4ci.inference.elimination import Sizes, elimination_order


@dataclass(frozen=True)
class Schedule:
    """Operands are numbered: first the inputs, then the result of each pair. `scopes` has the axes of them all."""

    pairs: list[tuple[int, int]]
    scopes: list[Names]
    width: int


class _Pool:
    """The operands that have not been multiplied yet."""

    def __init__(self, scopes: Sequence[Names], sizes: Sizes) -> None:
        self.sizes = sizes
        self.scopes = list(scopes)
        self.pairs: list[tuple[int, int]] = []
        self.holders: dict[str, set[int]] = {}
        for operand, scope in enumerate(scopes):
            for name in scope:
                self.holders.setdefault(name, set()).add(operand)

    def cells(self, *operands: int) -> int:
        return prod(self.sizes[name] for name in {name for operand in operands for name in self.scopes[operand]})

    def multiply(self, first: int, second: int) -> int:
        result, kept = len(self.scopes), []
        for name in dict.fromkeys(self.scopes[first] + self.scopes[second]):
            self.holders[name] -= {first, second}
            if self.holders[name]:
                self.holders[name].add(result)
                kept.append(name)
        self.scopes.append(tuple(kept))
        self.pairs.append((first, second))
        return result

    def eliminate(self, name: str) -> None:
        bucket = set(self.holders[name])
        clique = {axis for operand in bucket for axis in self.scopes[operand]}
        for axis in clique:  # a variable that lives inside the clique goes at the same time
            if len(clique) > 2 and all(clique.issuperset(self.scopes[operand]) for operand in self.holders[axis]):
                bucket |= self.holders[axis]
        largest = max(sorted(bucket), key=self.cells)
        place = {axis: i for i, axis in enumerate(self.scopes[largest])}
        part, *others = sorted(bucket - {largest}, key=lambda i: (min(place.get(a, -1) for a in self.scopes[i]), i))
        # Small operands are joined up to the square root of the large one, which then enters a square matrix product.
        for operand in others:
            joined = self.cells(part, operand)
            if joined**2 <= self.cells(largest) or joined == max(self.cells(part), self.cells(operand)):
                part = self.multiply(part, operand)
            else:
                largest, part = self.multiply(largest, part), operand
        self.multiply(largest, part)


def schedule(scopes: Sequence[Names], sizes: Sizes, priors: Sequence[int]) -> Schedule:
    """Every axis must be in two scopes or more. `priors` are the inputs with one axis, alike in all rows."""
    pool = _Pool(scopes, sizes)
    order = elimination_order(scopes, sizes)
    rank = {name: i for i, name in enumerate(order.names)}
    for prior in priors:  # cheaper to fold into a table once than into a message for each row
        hosts = sorted(pool.holders[scopes[prior][0]] - {prior})
        pool.multiply(prior, min(hosts, key=lambda i: (pool.cells(i), min(rank[axis] for axis in pool.scopes[i]))))
    for name in order.names:
        if pool.holders[name]:
            pool.eliminate(name)
    return Schedule(pool.pairs, pool.scopes, order.width)
