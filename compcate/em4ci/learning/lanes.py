"""The circuit for small tables, where a matrix product is too short to pay for its call.

Sixteen members ride in the lanes of one vector, and every step, forward or back, is a list of multiply-adds on one
block of memory. The first half of the block holds values and the second their gradients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Names
from compcate.em4ci.inference.elimination import Sizes
from compcate.em4ci.learning.circuit import LANES, RESCALE_AFTER, TINY, Operand
from compcate.em4ci.learning.schedule import Schedule

Loop = tuple[IntArray, IntArray]  # the groups and terms of `add_products`


class Workspace:
    """Memory that circuits take turns in, because fresh pages cost more than the arithmetic."""

    def __init__(self) -> None:
        self._block = np.empty((0, LANES), np.float32)

    def zeros(self, vectors: int) -> FloatArray:
        if len(self._block) < vectors:
            raw = np.empty((vectors + 1) * LANES, np.float32)
            skip = -raw.ctypes.data % 64 // 4  # a vector should not straddle two cache lines
            self._block = raw[skip : skip + vectors * LANES].reshape(vectors, LANES)
        self._block[:vectors].view(np.uint8).fill(0)
        return self._block[:vectors]


@dataclass(frozen=True)
class _Placed:
    """An operand's place in memory: for each group in turn, a vector for each cell."""

    axes: Names
    group: IntArray
    starts: IntArray
    span: slice
    unscaled: int


class LaneCircuit:
    """Computes what `Circuit` does, in float32."""

    def __init__(self, inputs: Sequence[Operand], schedule: Schedule, sizes: Sizes, workspace: Workspace) -> None:
        self.sizes, self.workspace = sizes, workspace
        self.used = 1  # address 0 holds ones
        self.inputs = [self._place(i.axes[1:], i.group, i.groups, i.unscaled) for i in inputs]
        self.forward: list[tuple[Loop, _Placed | None]] = []
        gradient_steps: list[tuple[Loop, int]] = []
        live = dict(enumerate(self.inputs))
        for number, (pair, kept) in enumerate(zip(schedule.pairs, schedule.scopes[len(inputs) :], strict=True)):
            left, right = live.pop(pair[0]), live.pop(pair[1])
            _, first, group = np.unique(
                left.group * np.int64(len(right.starts)) + right.group, return_index=True, return_inverse=True
            )
            result = self._place(kept, group, len(first), left.unscaled + right.unscaled)
            loop = self._loop(first, result, left, right)
            self.forward.append((loop, None))
            gradient_steps += [(loop, 1), (loop, 2)]
            if result.unscaled >= RESCALE_AFTER and kept:
                factor, scaled = self._place((), group, len(first), 0), self._place(kept, group, len(first), 0)
                ones = _Placed((), group, np.zeros(len(first), int), slice(0, 1), 0)
                loop = self._loop(first, scaled, result, factor)
                self.forward += [(self._loop(first, factor, result, ones), factor), (loop, None)]
                gradient_steps.append((loop, 1))
                result = scaled
            live[len(inputs) + number] = result
        self.roots = list(live.values())
        self.backward = [self._reversed(loop, operand) for loop, operand in gradient_steps[::-1]]
        rows = np.arange(len(inputs[0].group))
        # Each row's weight, stored after the gradients, is added to the gradient of its group in each root.
        self.seeds = [
            (np.stack([self.used + root.starts[root.group], 2 * self.used + rows, 0 * rows], 1).astype(np.int32), _ONCE)
            for root in self.roots
        ]

    def _place(self, axes: Names, group: IntArray, groups: int, unscaled: int) -> _Placed:
        cells = prod(self.sizes[axis] for axis in axes)
        span = slice(self.used, self.used + groups * cells)
        self.used = span.stop
        return _Placed(axes, group, np.arange(span.start, span.stop, cells), span, unscaled)

    def _loop(self, rows: IntArray, *operands: _Placed) -> Loop:
        axes = list(dict.fromkeys(axis for operand in operands for axis in operand.axes))
        cells = np.indices([1, *(self.sizes[axis] for axis in axes)]).reshape(len(axes) + 1, -1)
        terms = np.zeros((cells.shape[1], 3), np.int32)
        for column, operand in enumerate(operands):
            for axis in operand.axes:
                terms[:, column] = terms[:, column] * self.sizes[axis] + cells[axes.index(axis) + 1]
        groups = np.stack([operand.starts[operand.group[rows]] for operand in operands], axis=1)
        return groups.astype(np.int32), _interleaved(terms)

    def _reversed(self, loop: Loop, operand: int) -> Loop:
        """The gradient of one operand gains the gradient of the result times the other operand."""
        groups, terms = (part.take([operand, 0, 3 - operand], axis=1) for part in loop)
        groups[:, :2] += self.used
        return groups, _interleaved(terms)

    def run(self, inputs: Sequence[FloatArray], weights: FloatArray) -> tuple[FloatArray, list[FloatArray]]:
        """Log-likelihoods (row, member), and the gradient of their weighted sum for each input."""
        log_likelihood, gradients = np.empty(weights.shape), [np.empty_like(values) for values in inputs]
        for start in range(0, weights.shape[1], LANES):
            members = slice(start, start + LANES)
            parts = [[values[:, members] for values in arrays] for arrays in (inputs, gradients)]
            log_likelihood[:, members] = self._run_lanes(parts[0], weights[:, members], parts[1])
        return log_likelihood, gradients

    def _run_lanes(self, inputs: list[FloatArray], weights: FloatArray, gradients: list[FloatArray]) -> FloatArray:
        from compcate.em4ci.learning.kernel import add_products

        rows, members = weights.shape
        memory = self.workspace.zeros(2 * self.used + rows)
        memory[0] = 1
        memory[2 * self.used :, :members] = weights
        of_values = memory[self.used :]
        for placed, values in zip(self.inputs, inputs, strict=True):
            _arranged(memory[placed.span], values.shape)[:] = values
        log_likelihood = np.zeros((rows, members))

        def invert(totals: _Placed) -> FloatArray:
            values = memory[totals.span]
            values += TINY
            log_likelihood[:] += np.log(values[:, :members]).take(totals.group, axis=0)
            return np.reciprocal(values, out=values)

        for loop, totals in self.forward:
            add_products(memory, *loop)
            if totals:
                invert(totals)
        for root, seed in zip(self.roots, self.seeds, strict=True):
            add_products(memory, *seed)
            of_values[root.span] *= invert(root)
        for loop in self.backward:
            add_products(memory, *loop)
        for placed, gradient in zip(self.inputs, gradients, strict=True):
            gradient[:] = _arranged(of_values[placed.span], gradient.shape)
        return log_likelihood


_ONCE = np.zeros((1, 3), np.int32)


def _arranged(vectors: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """An operand's vectors, seen with axes (group, member, *axes)."""
    lanes_last = vectors.reshape(shape[0], *shape[2:], LANES)[..., : shape[1]]
    return lanes_last.transpose(0, len(shape) - 1, *range(1, len(shape) - 1))


def _interleaved(terms: IntArray) -> IntArray:
    """Neighbouring terms get different targets, so that none waits for the one before."""
    by_target = terms[np.argsort(terms[:, 0], kind="stable")].reshape(terms[:, 0].max() + 1, -1, 3)
    return np.ascontiguousarray(by_target.swapaxes(0, 1)).reshape(-1, 3)
