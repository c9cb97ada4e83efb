"""A spline's value for many rows: what a row's own variables give, once, and the rest for each draw of its inputs.

value = level(own) + sum over pools and their atoms of slope(own) x atom(pooled input)
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray, IntArray, add_at
from compcate.models.compositional.data.rows import LEAF, Rows
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.spline.basis import SPAN, WIDTH, OwnAtoms, multiplied, pooled_atoms
from compcate.units.trees import groups

_COUNTS = np.cumsum(WIDTH)  # a pool's atoms are evaluated up to the end of the last kind that its class uses

Part = tuple[int, int]  # (pool, how many of its atom columns)


@dataclass(frozen=True)
class ClassSpline:
    """A sum over columns of coefficient x product of the component's own atoms x one atom of its inputs."""

    variables: list[int]
    own_factors: IntArray  # (columns, factors)
    input_factor: IntArray  # (columns,) see `TermSearch.split`
    members: FloatArray  # (members, columns)


@dataclass(frozen=True)
class Coefficients:
    """One class's, by distinct product of its own atoms."""

    atoms: OwnAtoms
    factors: list[tuple[int, ...]]  # for each product, positions among the atoms from 1; 0 is the constant
    level: FloatArray  # (members, products)
    slopes: dict[Part, FloatArray]  # (atom columns, members, products)

    @classmethod
    def of(cls, fit: ClassSpline, code: int, scaling: Scaling) -> "Coefficients":
        wanted, distinct = np.unique(fit.own_factors[fit.own_factors > 0]), dict[tuple[int, ...], int]()
        places = np.searchsorted(wanted, fit.own_factors, side="right").tolist()
        product = [distinct.setdefault(tuple(filter(None, each)) or (0,), len(distinct)) for each in places]
        table = np.zeros((1 + scaling.pools * SPAN, len(fit.members), len(distinct)))
        np.add.at(table.swapaxes(1, 2), (fit.input_factor, np.array(product, np.int64)), fit.members.T)
        slopes: dict[Part, FloatArray] = {}
        for pool, own in enumerate(table[1:].reshape(scaling.pools, SPAN, *table.shape[1:])):
            if len(used := np.flatnonzero(own.any(axis=(1, 2)))):
                count = int(_COUNTS[_COUNTS.searchsorted(used[-1] + 1)])
                slopes[pool, count] = own[:count].copy()
        atoms = OwnAtoms(scaling, code, np.array(fit.variables, np.int64), wanted - 1)
        return cls(atoms, list(distinct), table[0].copy(), slopes)

    def of_members(self, members: slice) -> "Coefficients":
        slopes = {part: each[:, members] for part, each in self.slopes.items()}
        return Coefficients(self.atoms, self.factors, self.level[members], slopes)

    def products(self, rows: Rows) -> FloatArray:
        """(products, rows)"""
        atoms = np.empty((1 + self.atoms.count, len(rows.arm)))
        atoms[0] = 1
        self.atoms.fill(rows, atoms[1:])
        return multiplied(atoms, self.factors)


def evaluator(
    classes: Sequence[Coefficients | None], scaling: Scaling, rows: Rows
) -> Callable[[IntArray, FloatArray], FloatArray]:
    """From positions in `rows` and their pooled inputs to values (members, draws, n)."""
    members, size = next(len(fit.level) for fit in classes if fit), len(rows.component)
    present = [
        (fit, own) for fit, own in zip(classes, groups(rows.component, len(classes)), strict=True) if fit and len(own)
    ]
    fed = [(rows.own[own, LEAF] == 0).nonzero()[0] for _, own in present]
    room = Counter[Part]()
    for (fit, _), among in zip(present, fed, strict=True):
        room.update(dict.fromkeys(fit.slopes, len(among)))
    level, parts = (
        _Table(members, size, size),
        {part: _Table(part[1] * members, room[part], size) for part in sorted(+room)},
    )
    for (fit, own), among in zip(present, fed, strict=True):
        products = fit.products(rows.take(own))
        level.add(own, fit.level, products)
        if len(among) and fit.slopes:
            products = products.take(among, axis=1)
            for part, slopes in fit.slopes.items():
                parts[part].add(own[among], slopes.reshape(-1, len(products)), products)

    def value(which: IntArray, pooled: FloatArray) -> FloatArray:
        mean = level.at(level.place[which])[:, None].repeat(pooled.shape[2], axis=1)
        for (pool, count), slopes in parts.items():
            place = slopes.place[which]
            if len(own := (place >= 0).nonzero()[0]):
                atoms = pooled_atoms(pooled[pool].take(own, axis=-1), scaling, rows.component[which[own]], pool, count)
                add_at(mean, own, np.einsum("amdn,amn->mdn", atoms, slopes.at(place[own]).reshape(count, members, -1)))
        return mean

    return value


class _Table:
    """Numbers for the rows that have any: most are leaves, or of classes that do not use this pool."""

    def __init__(self, width: int, room: int, rows: int) -> None:
        self.place, self._values, self._end = np.full(rows, -1), np.empty((room + 1, width)), 0
        self._values[-1] = 0  # for place -1: a class that this spline leaves out

    def add(self, rows: IntArray, coefficients: FloatArray, products: FloatArray) -> None:
        start, self._end = self._end, self._end + len(rows)
        self.place[rows] = np.arange(start, self._end)
        np.matmul(products.T, coefficients.T, out=self._values[start : self._end])

    def at(self, place: IntArray) -> FloatArray:
        """(width, places)"""
        return np.ascontiguousarray(self._values.take(place, axis=0).T)
