"""A spline's value for many rows: what a row's own variables give, once, and the rest for each draw of its inputs.

value = level(own) + sum over pools and their atoms of slope(own) x atom(pooled input)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.rows import LEAF, Rows
from compcate.models.compositional.data.scaling import Scaling
from compcate.models.compositional.learners.spline.basis import SPAN, AtomTable, own_atoms, pooled_atoms
from compcate.units.trees import groups


@dataclass(frozen=True)
class Coefficients:
    """One class's, by distinct product of its own atoms."""

    variables: list[int]
    factors: IntArray  # (products, factors)
    level: FloatArray  # (products, members)
    lines: FloatArray  # (products, members, pools) on each pool that enters only as a straight line
    curves: dict[int, FloatArray]  # by other pool, (products, members, atoms)


def coefficients_of(
    code: int,
    variables: list[int],
    own_factors: IntArray,
    input_factor: IntArray,
    members: FloatArray,
    scaling: Scaling,
) -> Coefficients:
    distinct: dict[tuple[int, ...], int] = {}
    product = [distinct.setdefault(tuple(each), len(distinct)) for each in own_factors.tolist()]
    factors = np.array(list(distinct), np.int64).reshape(len(distinct), own_factors.shape[1])
    table = np.zeros((len(factors), 1 + scaling.pools * SPAN, len(members)))
    np.add.at(table, (np.array(product, np.int64), input_factor), members.T)
    by_pool = table[:, 1:].reshape(len(factors), scaling.pools, SPAN, -1).transpose(1, 0, 3, 2)
    lines, curves = np.zeros((len(factors), len(members), scaling.pools)), dict[int, FloatArray]()
    counts = (by_pool.any(axis=(1, 2)) * np.arange(1, SPAN + 1)).max(axis=1)
    for pool, (slopes, count) in enumerate(zip(by_pool, counts, strict=True)):
        if count > 1:
            curves[pool] = slopes[..., :count].copy()
        elif count:
            unit = pooled_atoms(torch.ones(1, dtype=torch.float64), scaling, np.array([code]), pool, 1)
            lines[..., pool] = slopes[..., 0] * unit.item()
    return Coefficients(variables, factors, table[:, 0].copy(), lines, curves)


class _Slopes:
    """Kept only for the rows that have any: most are leaves, or of classes that do not use this pool."""

    def __init__(self, rows: int, own: Sequence[IntArray], slopes: Sequence[FloatArray]) -> None:
        self.place, ends = np.full(rows, -1), np.cumsum([len(each) for each in own])
        self.place[np.concatenate(own)] = np.arange(ends[-1])
        self.values = np.zeros((ends[-1], slopes[0].shape[1], max(each.shape[2] for each in slopes)))
        for end, each in zip(ends, slopes, strict=True):
            self.values[end - len(each) : end, :, : each.shape[2]] = each


def evaluator(
    classes: Sequence[Coefficients | None], scaling: Scaling, rows: Rows
) -> Callable[[IntArray, Tensor], Tensor]:
    """From positions in `rows` and their pooled inputs to values (n, members, draws)."""
    level = np.zeros((len(rows.component), next(fit.level.shape[1] for fit in classes if fit)))
    found: dict[int | None, list[tuple[IntArray, FloatArray]]] = {}  # by curved pool; None for the straight ones
    for fit, own in zip(classes, groups(rows.component, len(classes)), strict=True):
        if fit and len(own):
            atoms = own_atoms(rows.take(own), scaling, np.array(fit.variables, np.int64))
            products = AtomTable.of(fit.variables, atoms).products(fit.factors).T
            level[own] = (products @ torch.from_numpy(fit.level)).numpy()
            fed = np.flatnonzero(rows.own[own, LEAF] == 0)
            products = products[fed]
            for pool, table in ((None, fit.lines), *fit.curves.items()):
                if len(fed) and table.any():
                    slopes = products @ torch.from_numpy(table).flatten(1)
                    found.setdefault(pool, []).append((own[fed], slopes.numpy().reshape(-1, *table.shape[1:])))
    by_pool = {
        pool: _Slopes(len(level), *zip(*found[pool], strict=True))
        for pool in (None, *range(scaling.pools))
        if pool in found
    }

    def value(which: IntArray, pooled: Tensor) -> Tensor:
        inputs = pooled.numpy()
        mean = level[which, :, None].repeat(inputs.shape[2], axis=2)
        for pool, slopes in by_pool.items():
            place = slopes.place[which]
            if len(part := (place >= 0).nonzero()[0]):
                if pool is None:
                    atoms = inputs[part, ..., : scaling.pools]
                else:
                    values, component = torch.from_numpy(inputs[part, ..., pool]), rows.component[which[part]]
                    atoms = pooled_atoms(values, scaling, component, pool, slopes.values.shape[2]).numpy()
                mean[part] += np.einsum("nmda,nma->nmd", atoms, slopes.values[place[part]])
        return torch.from_numpy(mean)

    return value
