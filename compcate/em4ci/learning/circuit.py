"""The likelihood of many rows, and its gradient, as a fixed sequence of matrix products.

A table's expected counts are the table times the gradient of the log-likelihood, so one pass forward and one back
make an E-step. An operand is stored once for each group of rows that agree on the observed values it depends on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy import sparse

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Names
from compcate.em4ci.inference.elimination import BATCH, Sizes
from compcate.em4ci.learning.schedule import Schedule

RESCALE_AFTER = 4  # tables multiplied before float32 could underflow
TINY = 1e-30
LANES = 16


@dataclass(frozen=True)
class Operand:
    """Describes an array with axes (group, *axes), where BATCH is one of `axes`."""

    axes: Names
    group: IntArray  # of each row
    groups: int
    unscaled: int = 1  # tables multiplied in since the last rescaling


class _Gather:
    """Picks groups going forward, and adds their gradients up going back."""

    def __init__(self, picks: IntArray, groups: int) -> None:
        self.picks = picks
        self.identity = len(picks) == groups and bool((picks == np.arange(groups)).all())
        ones = np.ones(len(picks), np.float32)
        self.adder = sparse.csc_array((ones, picks, np.arange(len(picks) + 1)), shape=(groups, len(picks)))

    def forward(self, values: FloatArray) -> FloatArray:
        return values if self.identity else values.take(self.picks, axis=0)

    def back(self, gradient: FloatArray) -> FloatArray:
        return gradient if self.identity else self.adder @ gradient.reshape(len(self.picks), -1)


class _View:
    """An operand's axes, rearranged into three bundles."""

    def __init__(self, operand: Operand, bundles: Sequence[Names], sizes: Sizes) -> None:
        axes = [axis for bundle in bundles for axis in bundle]
        self.order = (0, *(operand.axes.index(axis) + 1 for axis in axes))
        self.inverse = tuple(np.argsort(self.order).tolist())
        self.bundled = (operand.groups, *(-1 if BATCH in b else prod(sizes[axis] for axis in b) for b in bundles))
        self.unbundled = (operand.groups, *(-1 if axis == BATCH else sizes[axis] for axis in axes))

    def forward(self, values: FloatArray) -> FloatArray:
        return values.transpose(self.order).reshape(self.bundled)

    def back(self, gradient: FloatArray) -> FloatArray:
        return gradient.reshape(self.unbundled).transpose(self.inverse)


def _run_length(uses: IntArray, matrix_cells: int, row_cost: float) -> int:
    """How many rows share one copy of a matrix: long runs waste padding, short ones copies and calls."""
    longest = int(uses.max())
    lengths = [*(2**i for i in range(longest.bit_length())), longest]
    return min(lengths, key=lambda n: float((-(-uses // n)).sum()) * (60 + matrix_cells + n * row_cost))


def _times(left: FloatArray, right: FloatArray) -> FloatArray:
    """(run, batch, row, i) times (run, batch, i, j), stored with the rows outside the batch."""
    runs, batch, rows, inner = left.shape
    result = np.empty((runs, rows, batch, right.shape[-1]), left.dtype)
    (np.multiply if inner == 1 else np.matmul)(left, right, out=result.swapaxes(1, 2))
    return result


class _Product:
    """One step. Rows are sorted into equal runs that share a group of `matrix`, so that a run is one BLAS call."""

    def __init__(self, matrix: Operand, rows: Operand, kept: Names, sizes: Sizes) -> None:
        shared = (BATCH, *(axis for axis in matrix.axes if axis in rows.axes and axis in kept))
        summed = tuple(axis for axis in matrix.axes if axis in rows.axes and axis not in shared)
        from_matrix = tuple(axis for axis in matrix.axes if axis not in rows.axes)
        from_rows = tuple(axis for axis in rows.axes if axis not in matrix.axes)
        self.matrix_view = _View(matrix, (shared, summed, from_matrix), sizes)
        self.rows_view = _View(rows, (from_rows, shared, summed), sizes)
        height, self.inner, self.width = (prod(sizes[a] for a in axes) for axes in (from_rows, summed, from_matrix))

        pairs, pair_of_row = np.unique(matrix.group * np.int64(rows.groups) + rows.group, return_inverse=True)
        matrix_of_pair, rows_of_pair = np.divmod(pairs, rows.groups)
        uses = np.bincount(matrix_of_pair, minlength=matrix.groups)
        cells = self.inner * self.width
        length = _run_length(uses, cells, height * (2 + self.inner + self.width + cells / 30))
        runs = -(-uses // length)
        padding = runs * length - uses
        slot = np.arange(len(pairs)) + (padding.cumsum() - padding)[matrix_of_pair]
        picks = np.zeros(runs.sum() * length, np.intp)  # padding reads group 0, and its gradient is zero
        picks[slot] = rows_of_pair
        self.matrix_gather = _Gather(np.repeat(np.arange(matrix.groups), runs), matrix.groups)
        self.rows_gather = _Gather(picks, rows.groups)
        self.runs = (int(runs.sum()), length * height)

        axes = from_rows + shared + from_matrix
        unscaled = matrix.unscaled + rows.unscaled
        self.rescales = unscaled >= RESCALE_AFTER and bool(kept)
        self.result = Operand(axes, slot[pair_of_row], len(picks), 0 if self.rescales else unscaled)
        self.shape = (len(picks), *(-1 if axis == BATCH else sizes[axis] for axis in axes))
        self.by_member = (len(picks), height, -1, self.width * prod(sizes[axis] for axis in shared[1:]))

    def forward(self, matrix: FloatArray, rows: FloatArray) -> tuple[FloatArray, tuple[FloatArray, ...]]:
        """The result, and what `back` needs: both inputs as matrices, then the factor applied, if any."""
        matrix = self.matrix_gather.forward(self.matrix_view.forward(matrix))
        rows = self.rows_gather.forward(self.rows_view.forward(rows))
        rows = rows.reshape(*self.runs, -1, self.inner).swapaxes(1, 2)
        result = _times(rows, matrix)
        if not self.rescales:
            return result.reshape(self.shape), (matrix, rows)
        result = result.reshape(self.by_member)
        totals = result.reshape(-1, result.shape[-1]) @ np.ones(result.shape[-1], result.dtype)
        factor = 1 / (totals.reshape(*result.shape[:3], 1).sum(axis=1, keepdims=True) + TINY)
        result *= factor
        return result.reshape(self.shape), (matrix, rows, factor)

    def back(self, gradient: FloatArray, saved: tuple[FloatArray, ...]) -> tuple[FloatArray, FloatArray]:
        matrix, rows = saved[:2]
        if self.rescales:
            gradient = gradient.reshape(self.by_member) * saved[2]
        gradient = gradient.reshape(*self.runs, -1, self.width).swapaxes(1, 2)
        of_matrix = rows.swapaxes(2, 3) * gradient if self.runs[1] == 1 else rows.swapaxes(2, 3) @ gradient
        transposed = matrix.swapaxes(2, 3)
        # BLAS has a fast path for small products only when neither side is transposed.
        of_rows = _times(gradient, transposed.copy() if self.inner * self.width <= 256 else transposed)
        return (
            self.matrix_view.back(self.matrix_gather.back(of_matrix)),
            self.rows_view.back(self.rows_gather.back(of_rows)),
        )


class Circuit:
    """Built once for a set of rows, then run for any tables and any batch size."""

    def __init__(self, inputs: Sequence[Operand], schedule: Schedule, sizes: Sizes) -> None:
        operands = list(inputs)
        self.steps: list[tuple[int, int, _Product]] = []
        for pair, kept in zip(schedule.pairs, schedule.scopes[len(inputs) :], strict=True):
            matrix, rows = sorted(pair, key=lambda i: (operands[i].groups, -len(operands[i].axes)))
            product = _Product(operands[matrix], operands[rows], kept, sizes)
            self.steps.append((matrix, rows, product))
            operands.append(product.result)
        used = {operand for pair in schedule.pairs for operand in pair}
        self.roots = {i: _Gather(operand.group, operand.groups) for i, operand in enumerate(operands) if i not in used}

    def run(self, inputs: Sequence[FloatArray], weights: FloatArray) -> tuple[FloatArray, list[FloatArray]]:
        """Log-likelihoods (row, member), and the gradient of their weighted sum for each input."""
        values, saved = dict(enumerate(inputs)), []
        log_likelihood = np.zeros(weights.shape)
        for result, (matrix, rows, product) in enumerate(self.steps, len(inputs)):
            values[result], needed = product.forward(values.pop(matrix), values.pop(rows))
            saved.append(needed)
            if product.rescales:
                log_likelihood -= np.log(needed[2][:, 0, :, 0]).take(product.result.group, axis=0)
        gradients = {}
        for root, gather in self.roots.items():
            likelihood = values[root] + TINY
            log_likelihood += gather.forward(np.log(likelihood))
            gradients[root] = gather.back(weights) / likelihood
        for result, (matrix, rows, product) in reversed(list(enumerate(self.steps, len(inputs)))):
            gradients[matrix], gradients[rows] = product.back(gradients.pop(result), saved.pop())
        return log_likelihood, [gradients[i] for i in range(len(inputs))]
