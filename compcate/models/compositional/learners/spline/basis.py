"""The functions of one variable, called atoms, whose products are a spline's terms."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import IntArray
from compcate.models.compositional.data.rows import COUNT, LEAF, Rows
from compcate.models.compositional.data.scaling import Scaling, per_row, waves

LINE, BEND, COARSE, FINE = range(4)
"""The kinds of atom. BEND is the logarithm of a covariate with a long tail, and the square of a pooled input."""

WIDTH = (1, 1, 5, 9)
START = (0, 1, 2, 7)
SPAN = sum(WIDTH)
_REACH = 4  # training ranges beyond which covariates are held, and squares go on as straight lines

Atom = tuple[int, int]  # (column of `Scaling`, kind)
Term = tuple[Atom, ...]  # sorted, so a pooled input, of which there is at most one, comes last


def pooled_atoms(values: Tensor, scaling: Scaling, component: IntArray, which: int, count: int = SPAN) -> Tensor:
    """One pooled input (rows, ...) -> its first `count` atom columns (rows, ..., count)."""
    column = which - scaling.pools
    size = np.maximum(np.abs(scaling.low[component, column]), np.abs(scaling.high[component, column]))
    line = values / per_row(np.where(size > 0, size, 1), values)
    if count == 1:
        return line[..., None]
    near = line.clamp(-_REACH, _REACH)
    powers = torch.stack([line, near * (2 * line - near)], -1)
    if count == 2:
        return powers
    return torch.cat([powers, waves(scaling.position(values, component, column), count - 2).double()], -1)


def own_atoms(rows: Rows, scaling: Scaling, columns: IntArray) -> Tensor:
    """(rows, columns, SPAN) for rows of one class."""
    low, high, skewed = (
        array[rows.component[0], scaling.own][columns] for array in (scaling.low, scaling.high, scaling.skewed)
    )
    span = np.where(high > low, high - low, 1)
    origin = np.where(
        skewed | (columns == LEAF), 0, np.where(np.isin(columns, rows.arm_columns), 0.5, (low + high) / 2)
    )
    line = (rows.own[:, columns].clip(low - _REACH * span, high + _REACH * span) - origin) / span
    position = scaling.own_positions(rows)[:, columns]
    return torch.cat(
        [torch.from_numpy(line)[..., None], position[..., None].double() + 1, waves(position, SPAN - 2).double()], -1
    )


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


@dataclass(frozen=True)
class AtomTable:
    """All atoms of some variables, side by side, from which terms are multiplied out."""

    columns: list[int]
    values: Tensor  # (1 + len(columns) * SPAN, rows); the first is the constant

    @classmethod
    def of(cls, columns: list[int], atoms: Tensor) -> "AtomTable":
        return cls(columns, torch.cat([atoms.new_ones(1, len(atoms)), atoms.flatten(1).T]))

    def span(self, atom: Atom) -> range:
        start = 1 + self.columns.index(atom[0]) * SPAN + START[atom[1]]
        return range(start, start + WIDTH[atom[1]])

    def products(self, factors: IntArray) -> Tensor:
        """(products, factors) positions in `values` -> (products, rows)."""
        result = self.values.index_select(0, torch.from_numpy(factors[:, 0]))
        for factor in factors.T[1:]:
            for product in np.flatnonzero(factor):
                result[product] *= self.values[factor[product]]
        return result
