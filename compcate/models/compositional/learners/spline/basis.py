"""The functions of one variable, called atoms, whose products are a spline's terms."""

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.rows import COUNT, LEAF, Rows
from compcate.models.compositional.data.scaling import Scaling, angles, waves

LINE, BEND, COARSE, FINE = range(4)
"""The kinds of atom. BEND is the logarithm of a covariate with a long tail, and the square of a pooled input."""

WIDTH = (1, 1, 5, 9)
START = (0, 1, 2, 7)
SPAN = sum(WIDTH)
_CELLS = 60_000  # of waves at a time, which keeps the work in the cache
_REACH = 4  # training ranges beyond which covariates are held, and squares go on as straight lines

Atom = tuple[int, int]  # (column of `Scaling`, kind)
Term = tuple[Atom, ...]  # sorted, so a pooled input, of which there is at most one, comes last


def pooled_atoms(
    values: FloatArray, scaling: Scaling, component: IntArray, which: int, count: int = SPAN
) -> FloatArray:
    """One pooled input (..., rows) -> its first `count` atom columns (count, ..., rows)."""
    column, atoms = which - scaling.pools, np.empty((count, *values.shape))
    line = np.divide(values, scaling.size[column].take(component), out=atoms[0])
    if count > 1:
        near = line.clip(-_REACH, _REACH)
        np.multiply(near, 2 * line - near, out=atoms[1])
    if count > 2:
        frequency = np.arange(1, count - 1).reshape(-1, *[1] * values.ndim)
        atoms[2:] = waves(angles(scaling.position(values, component, column)), frequency)
    return atoms


class OwnAtoms:
    """Some atom columns of one class's own variables, each `wanted` as  place in `columns` x SPAN + its own."""

    def __init__(self, scaling: Scaling, code: int, columns: IntArray, wanted: IntArray) -> None:
        self.scaling, self.code, self.columns, self.count = scaling, np.array([code]), columns, len(wanted)
        low, high, skewed = (array[code, columns, None] for array in (scaling.low, scaling.high, scaling.skewed))
        self.span = np.where(high > low, high - low, 1)
        self.origin = np.where(skewed | (columns[:, None] == LEAF), 0, (low + high) / 2)
        self.bounds = low - _REACH * self.span, high + _REACH * self.span
        variable, column = np.divmod(wanted, SPAN)
        self.lines, self.bends, self.waves = (
            (own.nonzero()[0], variable[own]) for own in (column == LINE, column == BEND, column > BEND)
        )
        self.frequency = column[column > BEND, None] - 1

    def fill(self, rows: Rows, atoms: FloatArray) -> None:
        """Write them into `atoms` (wanted, rows)."""
        values = rows.columns(self.columns)
        origin = self.origin.copy()
        origin[[at for at, column in enumerate(self.columns.tolist()) if column in rows.arm_columns]] = 0.5
        atoms[self.lines[0]] = ((values.clip(*self.bounds) - origin) / self.span)[self.lines[1]]
        if len(self.lines[0]) < self.count:
            position = self.scaling.position(values, self.code, self.columns)
            atoms[self.bends[0]] = position[self.bends[1]].astype(float) + 1
            angle, (places, variable), step = angles(position), self.waves, _CELLS // position.shape[1] + 1
            for part in (slice(start, start + step) for start in range(0, len(places), step)):
                atoms[places[part]] = waves(angle[variable[part]], self.frequency[part])


def atoms_of_class(scaling: Scaling, code: int, curved: bool, logged: bool) -> list[Atom]:
    """The atoms that the class's variables have enough distinct values for.

    Where outcomes are `logged`, a size with a long tail enters by its logarithm alone: a power, not an exponential.
    """
    first_pool, atoms = scaling.own.stop, []
    for column, levels in enumerate(scaling.levels[code]):
        size = levels > 5 and column < first_pool and scaling.skewed[code, column]
        bends = (size and (curved or logged)) or (curved and levels > 5 and column >= first_pool)
        has = (
            levels > 1 and not (size and logged),
            bends,
            curved and levels > 3 and column != COUNT,
            curved and levels > 15,
        )
        atoms += [(column, kind) for kind in (LINE, BEND, COARSE, FINE) if has[kind]]
    return atoms


def lines_among(atoms: list[Atom]) -> list[Atom]:
    """Each variable's simplest atom."""
    return list({column: (column, kind) for column, kind in reversed(atoms)}.values())[::-1]


def multiplied(atoms: FloatArray, factors: list[tuple[int, ...]]) -> FloatArray:
    """(products, rows) each the product of at least one of the `atoms` (atoms, rows)."""
    result = np.empty((len(factors), atoms.shape[1]))
    for product, (first, *others) in zip(result, factors, strict=True):
        if not others:
            product[:] = atoms[first]
        for at, other in enumerate(others):
            np.multiply(product if at else atoms[first], atoms[other], out=product)
    return result
