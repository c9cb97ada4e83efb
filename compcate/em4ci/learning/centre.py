"""What a table shrinks towards: a model in which each parent, hidden or not, multiplies the odds by itself.

    P(y | parents)  ∝  base(y) · Π_j factor_j(y | parent j) / margin(y)

It has few parameters, so it can be learned where the table's own cells are nearly empty. It is fitted by EM on the
component's likelihood, with a round of iterative scaling as the M-step.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np
from scipy import sparse

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Names
from compcate.em4ci.learning.component import Component, Table

# Among latents the model costs a second run of EM. Where each context has this many rows, a weak prior hardly counts,
# and the variable's margin serves.
_AMPLE_ROWS = 50
_FLOOR = 1e-7


@dataclass(frozen=True)
class _Factor:
    """Axes (state of `parent`, y) within a member's parameters. The base has no parent, and one such state."""

    parent: str | None
    states: int
    state: IntArray  # of each stored context, with its loose parents
    span: slice

    @cached_property
    def adder(self) -> sparse.csr_array:
        cells = len(self.state)
        return sparse.csr_array((np.ones(cells, np.float32), (self.state, np.arange(cells))), (self.states, cells))

    def of(self, parameters: FloatArray) -> FloatArray:
        """A view with axes (state, y, member)."""
        return parameters[:, self.span].T.reshape(self.states, -1, len(parameters))

    def total(self, values: FloatArray) -> FloatArray:
        """(context, y, member) -> (state, y, member)"""
        return (self.adder @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


class Centre:
    """The model of a component. Only its `sparse` tables shrink towards it, and the rest towards their margins."""

    def __init__(self, component: Component) -> None:
        self.component, self.dtype = component, component.dtype
        self.sparse = {table.name for table in component.tables if self._needs_parents(table)}
        self.is_learned = bool(self.sparse)
        self.margins = {table.name: component.margin(table.name) for table in component.tables}
        self.factors: dict[str, list[_Factor]] = {}
        self.size = 0
        for table in component.tables:
            self.factors[table.name] = []
            for parent, state in self._states(table).items():
                states = 1 if parent is None else component.sizes[parent]
                span = slice(self.size, self.size + states * table.shape[0])
                self.factors[table.name].append(_Factor(parent, states, state, span))
                self.size = span.stop
        self.footprint = 4 * component.footprint

    def _needs_parents(self, table: Table) -> bool:
        component = self.component
        observed = [component.sizes[name] for name in table.fixed + table.loose if name not in component.latents]
        return len(observed) > 1 and (not component.has_hidden or prod(observed) * _AMPLE_ROWS > component.samples)

    def _states(self, table: Table) -> dict[str | None, IntArray]:
        if not self.is_learned:
            return {None: np.zeros(1, int)}
        context, *loose = np.indices(table.shape[1:]).reshape(len(table.shape) - 1, -1)
        fixed = [self.component.codes[name][table.first_rows][context] for name in table.fixed]
        return dict(zip((None, *table.fixed, *table.loose), (0 * context, *fixed, *loose), strict=True))

    @cached_property
    def pseudo_counts(self) -> FloatArray:
        """Rows that follow the margin: for each factor, as many as hold one case outside the commonest state."""
        counts = np.empty(self.size, self.dtype)
        for name, margin in self.margins.items():
            for factor in self.factors[name]:
                counts[factor.span] = np.tile(margin, factor.states) / factor.states / (1 - margin.max() or 1)
        return counts

    def start(self, members: int, rng: np.random.Generator) -> FloatArray:
        """At the margins, but for the latents' factors, which are random so that their states can come to differ."""
        parameters = np.tile(self.pseudo_counts, (members, 1))
        for factors in self.factors.values():
            for factor in factors:
                if factor.parent in self.component.latents:
                    parameters[:, factor.span] *= rng.standard_exponential(parameters[:, factor.span].shape)
        return self.normalise(parameters)

    def normalise(self, parameters: FloatArray) -> FloatArray:
        parameters += _FLOOR
        for table in self.component.tables:
            factors = self.factors[table.name]
            rows = parameters[:, factors[0].span.start : factors[-1].span.stop]
            rows = rows.reshape(len(parameters), -1, table.shape[0])
            rows /= rows.sum(axis=2, keepdims=True)
        return parameters

    def _logs(self, name: str, parameters: FloatArray) -> list[FloatArray]:
        """What each factor adds to the log-odds, with axes (state, y, member)."""
        margin = np.log(self.margins[name]).astype(self.dtype)[:, None]
        base, *others = (np.log(np.ascontiguousarray(factor.of(parameters))) for factor in self.factors[name])
        return [base, *(values - margin for values in others)]

    def _cells(self, name: str, parameters: FloatArray) -> FloatArray:
        """The model at each stored context: (context, y, member)."""
        pairs = zip(self.factors[name], self._logs(name, parameters), strict=True)
        return _softmax(reduce(np.add, (values.take(factor.state, axis=0) for factor, values in pairs)), axis=1)

    def tables(self, parameters: FloatArray) -> FloatArray:
        """What each table shrinks towards, as the component's parameters."""
        cells = {name: margin[None, :, None] for name, margin in self.margins.items()}
        return self._packed(cells | {name: self._cells(name, parameters) for name in self.sparse}, len(parameters))

    def _packed(self, cells: dict[str, FloatArray], members: int) -> FloatArray:
        packed = np.empty((members, self.component.size), self.dtype)
        for table in self.component.tables:
            packed[:, table.span].reshape(members, table.shape[0], -1)[:] = cells[table.name].T
        return packed

    def whole(self, table: Table, parameters: FloatArray) -> FloatArray:
        """The same at every context, seen or not. It broadcasts to the axes (member, *fixed, *loose, y)."""
        if table.name not in self.sparse:
            return self.margins[table.name]
        axes: Names = (*table.fixed, *table.loose)
        total = np.zeros([1] * (len(axes) + 2), self.dtype)
        for factor, values in zip(self.factors[table.name], self._logs(table.name, parameters), strict=True):
            shape = [factor.states if axis == factor.parent else 1 for axis in axes]
            total = total + values.transpose(2, 0, 1).reshape(len(parameters), *shape, -1)
        return _softmax(total, axis=-1)

    def step(
        self, parameters: FloatArray, weights: FloatArray, prior: FloatArray, following: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Each factor in turn is multiplied by its expected counts over the counts that the model gives it."""
        members, cells = len(parameters), {name: self._cells(name, parameters) for name in self.factors}
        counts, row_log_likelihood = self.component.expected_counts(self._packed(cells, members), weights)
        for table in self.component.tables:
            seen = np.ascontiguousarray(counts[:, table.span].reshape(members, table.shape[0], -1).T)
            rows, fitted = seen.sum(axis=1, keepdims=True), cells[table.name]
            for factor in self.factors[table.name]:
                fitted *= rows / (np.einsum("cym->cm", fitted)[:, None] + 1e-20)
                present, imagined = factor.of(parameters), factor.of(prior)
                wanted = factor.total(seen) + imagined
                ratio = wanted / (factor.total(fitted) + imagined.sum(axis=1, keepdims=True) * present + 1e-20)
                fitted *= ratio.take(factor.state, axis=0)
                changed = present * ratio + 1e-20
                following[:, factor.span] = (changed / changed.sum(axis=1, keepdims=True)).reshape(-1, members).T
        self.normalise(following)
        return row_log_likelihood, np.vecdot(np.log(parameters), prior)

    def design(self, name: str) -> sparse.csr_array:
        """(state of a factor, context): which states each stored context has."""
        return sparse.vstack([factor.adder for factor in self.factors[name]], format="csr")


def _softmax(scores: FloatArray, axis: int) -> FloatArray:
    odds = np.exp(np.maximum(scores - scores.max(axis=axis, keepdims=True), -30))
    return odds / odds.sum(axis=axis, keepdims=True)
