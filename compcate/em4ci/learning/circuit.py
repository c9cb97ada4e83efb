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
from compcate.em4ci.learning.spanning import Spanned

RESCALE_AFTER = 4  # tables multiplied before float32 could underflow
TINY = 1e-30
LANES = 16
_LARGE_SIDE, _MANY_ROWS = 2000, 128  # from which a search for rows that span the others costs little beside a product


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


class _Runs:
    """Multiplies rows (run, batch, row, i) by their matrices (run, batch, i, j), and keeps both for the way back."""

    def forward(self, rows: FloatArray, matrix: FloatArray) -> FloatArray:
        self.kept = rows, matrix
        return _times(rows, matrix)

    def back(self, gradient: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The gradients of the matrices and of the rows, from that of the product."""
        columns, transposed = (values.swapaxes(2, 3) for values in self.kept)
        del self.kept
        # BLAS has a fast path for small products only when neither side is transposed.
        of_rows = _times(gradient, transposed.copy() if prod(transposed.shape[2:]) <= 256 else transposed)
        return columns * gradient if columns.shape[3] == 1 else columns @ gradient, of_rows


class _SpannedRuns:
    """The same for very large matrices, which meet only the rows that span the others."""

    def __init__(self) -> None:
        self.of_matrix: FloatArray = np.empty(0)  # is used again, because fresh pages cost more than the arithmetic

    def forward(self, rows: FloatArray, matrix: FloatArray) -> FloatArray:
        result, spans = _spanned_times(rows, matrix)
        self.kept = spans, matrix
        return result

    def back(self, gradient: FloatArray) -> tuple[FloatArray, FloatArray]:
        spans, matrix = self.kept
        del self.kept
        if self.of_matrix.shape != matrix.shape:
            self.of_matrix = np.empty(matrix.shape, matrix.dtype)
        for at, span in spans.items():
            span.of_matrix(gradient[at], out=self.of_matrix[at])
        return self.of_matrix, _spanned_times(gradient, matrix.swapaxes(2, 3))[0]


def _spanned_times(left: FloatArray, right: FloatArray) -> tuple[FloatArray, dict[tuple[int, ...], Spanned]]:
    runs, batch, rows, _ = left.shape
    result = np.empty((runs, rows, batch, right.shape[-1]), left.dtype)
    return result, {at: Spanned(left[at], right[at], result.swapaxes(1, 2)[at]) for at in np.ndindex(runs, batch)}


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
        large = min(self.inner, self.width) >= _LARGE_SIDE and self.runs[1] >= _MANY_ROWS
        self.multiplier = _SpannedRuns() if large else _Runs()

        axes = from_rows + shared + from_matrix
        unscaled = matrix.unscaled + rows.unscaled
        self.rescales = unscaled >= RESCALE_AFTER and bool(kept)
        self.result = Operand(axes, slot[pair_of_row], len(picks), 0 if self.rescales else unscaled)
        self.shape = (len(picks), *(-1 if axis == BATCH else sizes[axis] for axis in axes))
        self.by_member = (len(picks), height, -1, self.width * prod(sizes[axis] for axis in shared[1:]))

    def forward(self, matrix: FloatArray, rows: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """The result, and the factor applied, if any, which `back` needs."""
        matrix = self.matrix_gather.forward(self.matrix_view.forward(matrix))
        rows = self.rows_gather.forward(self.rows_view.forward(rows))
        result = self.multiplier.forward(rows.reshape(*self.runs, -1, self.inner).swapaxes(1, 2), matrix)
        if not self.rescales:
            return result.reshape(self.shape), None
        result = result.reshape(self.by_member)
        totals = result.reshape(-1, result.shape[-1]) @ np.ones(result.shape[-1], result.dtype)
        factor = 1 / (totals.reshape(*result.shape[:3], 1).sum(axis=1, keepdims=True) + TINY)
        result *= factor
        return result.reshape(self.shape), factor

    def back(self, gradient: FloatArray, factor: FloatArray | None) -> tuple[FloatArray, FloatArray]:
        if factor is not None:
            gradient = gradient.reshape(self.by_member) * factor
        of_matrix, of_rows = self.multiplier.back(gradient.reshape(*self.runs, -1, self.width).swapaxes(1, 2))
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
        values, factors = dict(enumerate(inputs)), []
        log_likelihood = np.zeros(weights.shape)
        for result, (matrix, rows, product) in enumerate(self.steps, len(inputs)):
            values[result], factor = product.forward(values.pop(matrix), values.pop(rows))
            factors.append(factor)
            if factor is not None:
                log_likelihood -= np.log(factor[:, 0, :, 0]).take(product.result.group, axis=0)
        gradients = {}
        for root, gather in self.roots.items():
            likelihood = values[root] + TINY
            log_likelihood += gather.forward(np.log(likelihood))
            gradients[root] = gather.back(weights) / likelihood
        for result, (matrix, rows, product) in reversed(list(enumerate(self.steps, len(inputs)))):
            gradients[matrix], gradients[rows] = product.back(gradients.pop(result), factors.pop())
        return log_likelihood, [gradients[i] for i in range(len(inputs))]
