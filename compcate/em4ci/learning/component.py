"""The parts of a diagram that are learned apart: c-components, joined by any variable that has empty cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import networkx as nx
import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams.diagram import Diagram, Names
from compcate.em4ci.inference.elimination import BATCH
from compcate.em4ci.learning.circuit import LANES, Circuit, Operand
from compcate.em4ci.learning.completions import Completions, ways_to_fill
from compcate.em4ci.learning.em import stretches
from compcate.em4ci.learning.lanes import LaneCircuit, Workspace
from compcate.em4ci.learning.schedule import Schedule, schedule
from compcate.em4ci.samples import EMPTY, Samples, group_rows

_ROWS_AT_ONCE = 4096
_CHEAP_CELLS = 300_000  # below this, splitting rows costs more in calls than it saves
_WORTH_COMPILING = 100_000
_LANE_CELLS = 2_500_000
_FLOOR = 1e-10
_WIDE_TABLE = 128  # cells over variables with gaps; past this, listing each row's completions beats summing them out
_MOST_COMPLETIONS = 2_000_000


@dataclass(frozen=True)
class Table:
    """P(name | parents) within a member's parameters, with axes (name, context, *loose).

    A context is a combination of the `fixed` parents, which are always observed; only those that occur are stored.
    """

    name: str
    fixed: Names
    loose: Names
    context: IntArray  # of each row
    first_rows: IntArray  # of each context
    shape: tuple[int, ...]
    span: slice

    def of(self, parameters: FloatArray) -> FloatArray:
        return parameters[:, self.span].reshape(-1, *self.shape)


@dataclass(frozen=True)
class _RowSet:
    """Rows that are evaluated together. `gaps` are the variables that are empty in any of them."""

    rows: IntArray
    gaps: Names
    schedule: Schedule
    cells: int  # held in memory by one member's E-step
    products: int  # multiplications in its forward pass

    @property
    def work(self) -> int:
        """About the nanoseconds of one member's E-step by matrix products."""
        return 8 * self.cells + self.products // 10

    @property
    def lane_work(self) -> int:
        """The same for up to LANES members in the compiled loop."""
        return 14 * self.cells + self.products


class Component:
    """The tables of `names` at one k_hyp. Building one is cheap: nothing large exists before the first E-step."""

    def __init__(self, diagram: Diagram, names: Names, samples: Samples, k: int) -> None:
        self.diagram = diagram
        family = diagram.ordered({*names, *(parent for name in names for parent in diagram.parents[name])})
        self.latents = {name for name in family if name in diagram.latents}
        self.sizes = {name: k if name in self.latents else len(samples.states[name]) for name in family}
        observed = [name for name in family if name not in self.latents]
        first, self.row_of = group_rows((samples.codes[name] for name in observed), len(samples.counts))
        self.rows = len(first)
        self.codes: dict[str, IntArray] = {name: samples.codes[name][first].astype(np.intp) for name in observed}
        self.samples, self._tally = samples.size, samples.tally
        self.completions = self._completions(names)
        if self.completions:
            self.codes = self.completions.codes
        self.lines = len(self.completions.row) if self.completions else self.rows  # of `codes`
        self.incomplete = tuple(name for name in observed if self.codes[name].min() == EMPTY)
        self.tables: list[Table] = []
        self.size = 0
        for name in names:
            loose = tuple(p for p in diagram.parents[name] if p in self.latents or p in self.incomplete)
            fixed = tuple(p for p in diagram.parents[name] if p not in loose)
            first_rows, context = group_rows((self.codes[parent] for parent in fixed), self.lines)
            shape = (self.sizes[name], len(first_rows), *(self.sizes[parent] for parent in loose))
            span = slice(self.size, self.size + prod(shape))
            self.tables.append(Table(name, fixed, loose, context, first_rows, shape, span))
            self.size = span.stop
        self.row_sets = list(self._row_sets())
        self.cells = max(row_set.cells for row_set in self.row_sets)
        self.compiled = sum(row_set.work for row_set in self.row_sets) > _WORTH_COMPILING and self.cells < _LANE_CELLS
        each = (min(rows.work, rows.lane_work // LANES) if self.compiled else rows.work for rows in self.row_sets)
        self.work = sum(each) + 10 * self.size  # about the nanoseconds of a member's iteration, in a full batch
        self.width = max(row_set.schedule.width for row_set in self.row_sets)
        self.dense_size = sum(prod(self.sizes[v] for v in (name, *diagram.parents[name])) for name in names)
        single = self.compiled or self.work > _WORTH_COMPILING
        self.dtype: Any = np.float32 if single else np.float64
        self.footprint = self.size + (0 if self.compiled else self.cells)

    def _completions(self, names: Names) -> Completions | None:
        gapped = {name for name, column in self.codes.items() if column.min() == EMPTY}
        widest = max(self._cells(tuple(gapped.intersection((name, *self.diagram.parents[name])))) for name in names)
        if widest < _WIDE_TABLE or ways_to_fill(self.codes, self.sizes) > min(_MOST_COMPLETIONS, self.rows * widest):
            return None
        return Completions.of(self.codes, self.sizes)

    @property
    def has_hidden(self) -> bool:
        return bool(self.latents or self.incomplete or self.completions)

    def _row_sets(self) -> Iterator[_RowSet]:
        """Complete rows go together. The rest are halved, by pattern, while summing out all their gaps is costly."""
        pattern = group_rows(((self.codes[name] == EMPTY).astype(int) for name in self.incomplete), self.lines)[1]
        order = np.argsort(pattern, kind="stable")
        waiting = [rows for rows in (order[pattern[order] == 0], order[pattern[order] > 0]) if len(rows)]
        while waiting:
            row_set = self._row_set(rows := waiting.pop())
            costly = pattern[rows[0]] != pattern[rows[-1]] and row_set.cells > _CHEAP_CELLS
            if costly or len(rows) > _ROWS_AT_ONCE:
                halves = np.array_split(rows, 2)
                too_large = len(rows) > _ROWS_AT_ONCE or row_set.cells > 100 * _CHEAP_CELLS
                if too_large or sum(self._row_set(half).work for half in halves) < 0.7 * row_set.work:
                    waiting += halves
                    continue
            yield row_set

    def _row_set(self, rows: IntArray) -> _RowSet:
        gaps = tuple(name for name in self.incomplete if self.codes[name][rows].min() == EMPTY)
        hidden = self.latents.union(gaps)
        scopes = [tuple(name for name in (table.name, *table.loose) if name in hidden) for table in self.tables]
        groups = [prod(table.shape) // self._cells(scope) for table, scope in zip(self.tables, scopes, strict=True)]
        priors = [i for i, t in enumerate(self.tables) if t.name in self.latents and not t.fixed + t.loose]
        plan = schedule(scopes + [(name,) for name in gaps], self.sizes, priors)
        groups += [self.sizes[name] + 1 for name in gaps]
        cells = products = 0
        for (first, second), scope in zip(plan.pairs, plan.scopes[len(groups) :], strict=True):
            groups.append(min(len(rows), groups[first] * groups[second]))
            gathered = plan.scopes[max(first, second, key=lambda i: (groups[i], -len(plan.scopes[i])))]
            cells += groups[-1] * (self._cells(scope) + self._cells(gathered))
            products += groups[-1] * self._cells(tuple({*plan.scopes[first], *plan.scopes[second]}))
        return _RowSet(rows, gaps, plan, cells + len(rows), products)

    def _cells(self, scope: Names) -> int:
        return prod(self.sizes[name] for name in scope)

    @cached_property
    def _evaluators(self) -> list["_Evaluator"]:
        workspace = Workspace() if self.compiled else None
        return [_Evaluator(self, row_set, workspace) for row_set in self.row_sets]

    def weights(self, counts: np.ndarray) -> FloatArray:
        """Counts (member, row of the samples) as weights (row of this component, member)."""
        return np.stack([np.bincount(self.row_of, member, self.rows) for member in counts], axis=1).astype(self.dtype)

    def expected_counts(self, parameters: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The E-step: counts (member, parameter), and log-likelihoods (row, member)."""
        counts = np.empty_like(parameters)
        return counts, self._count(parameters, weights, counts)

    def _count(self, parameters: FloatArray, weights: FloatArray, counts: FloatArray) -> FloatArray:
        if not self.completions:
            return self._count_lines(parameters, weights, counts)
        each = self._count_lines(parameters, np.zeros((self.lines, len(parameters)), self.dtype), counts)
        shared, log_likelihood = self.completions.share(weights, each)
        self._count_lines(parameters, shared, counts)
        return log_likelihood

    def step(
        self, parameters: FloatArray, weights: FloatArray, prior: FloatArray, following: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """One round of EM, as `Model` describes it."""
        row_log_likelihood = self._count(parameters, weights, following)
        log_prior = np.zeros(len(parameters))
        for some in stretches(self.size):
            following[:, some] += prior[:, some]
            log_prior += np.vecdot(np.log(parameters[:, some]), prior[:, some])
        self.normalise(following)
        return row_log_likelihood, log_prior

    def _count_lines(self, parameters: FloatArray, weights: FloatArray, counts: FloatArray) -> FloatArray:
        counts.fill(0)
        log_likelihood = np.empty(weights.shape)
        for evaluator in self._evaluators:
            log_likelihood[evaluator.rows] = evaluator.add_gradient(parameters, weights[evaluator.rows], counts)
        counts *= parameters
        return log_likelihood

    def normalise(self, counts: FloatArray) -> FloatArray:
        """The M-step, in place."""
        counts += _FLOOR
        for table in self.tables:
            columns = counts[:, table.span].reshape(len(counts), table.shape[0], -1)
            for some in stretches(columns.shape[2]):
                stretch = columns[:, :, some]
                stretch /= np.add.reduce(stretch, axis=1, keepdims=True)
        return counts

    def margin(self, name: str) -> FloatArray:
        """The share of each state, as if every state had been seen half a time more."""
        counts = 0.5 + (np.zeros(self.sizes[name]) if name in self.latents else self._tally([name]))
        return counts / counts.sum()

    def random_start(self, members: int, rng: np.random.Generator) -> FloatArray:
        return self.normalise(rng.standard_exponential((members, self.size), dtype=self.dtype))

    def dense(self, parameters: np.ndarray, unseen: Callable[[Table], FloatArray | float]) -> dict[str, np.ndarray]:
        """Whole tables, with axes (member, *parents, name). `unseen` fills the contexts that never occur."""
        tables = {}
        for table in self.tables:
            axes = (*table.fixed, *table.loose, table.name)
            shape = (len(parameters), *(self.sizes[name] for name in axes))
            whole = np.empty(shape, parameters.dtype)
            if table.shape[1] < self._cells(table.fixed):
                whole[:] = unseen(table)
            contexts = tuple(self.codes[name][table.first_rows] for name in table.fixed) or (None,)
            whole[:, *contexts] = np.moveaxis(table.of(parameters), 1, -1)
            order = [axes.index(name) + 1 for name in (*self.diagram.parents[table.name], table.name)]
            tables[table.name] = whole.transpose(0, *order)
        return tables


class _Evaluator:
    """Feeds a component's tables, and the evidence on variables with gaps, to the circuit for one set of rows."""

    def __init__(self, component: Component, row_set: _RowSet, workspace: Workspace | None) -> None:
        self.row_set, self.sizes, self.workspace = row_set, component.sizes, workspace
        self.rows = rows = row_set.rows
        self.layouts: list[tuple[Table, tuple[int, ...], tuple[int, ...]]] = []
        operands = []
        for table, scope in zip(component.tables, row_set.schedule.scopes, strict=False):
            axes = (table.name, None, *table.loose)
            known = [i for i, name in enumerate(axes) if name not in scope]
            codes = [table.context if (name := axes[i]) is None else component.codes[name] for i in known]
            shape = [table.shape[i] for i in known]
            group = np.ravel_multi_index([column[rows] for column in codes], shape)
            operands.append(Operand((BATCH, *scope), group, prod(shape), int(table.name not in component.latents)))
            order = (*(i + 1 for i in known), 0, *(axes.index(name) + 1 for name in scope))
            self.layouts.append((table, order, (prod(shape), -1, *(component.sizes[name] for name in scope))))
        self.evidence = []
        for name in row_set.gaps:
            size = component.sizes[name]
            operands.append(Operand((BATCH, name), component.codes[name][rows] + 1, size + 1, 0))
            self.evidence.append(np.vstack([np.ones(size), np.eye(size)]).astype(component.dtype)[:, None])
        self.operands = operands
        self.circuits: dict[bool, Circuit | LaneCircuit] = {}

    def _circuit(self, members: int) -> Circuit | LaneCircuit:
        """The faster of the two for this many members."""
        calls = len(self.row_set.schedule.pairs)
        in_lanes = -(-members // LANES) * (self.row_set.lane_work + 5_000 * calls)
        workspace = self.workspace if in_lanes < members * self.row_set.work + 35_000 * calls else None
        if bool(workspace) not in self.circuits:
            parts = (self.operands, self.row_set.schedule, self.sizes)
            self.circuits[bool(workspace)] = LaneCircuit(*parts, workspace) if workspace else Circuit(*parts)
        return self.circuits[bool(workspace)]

    def add_gradient(self, parameters: FloatArray, weights: FloatArray, total: FloatArray) -> FloatArray:
        inputs = [table.of(parameters).transpose(order).reshape(shape) for table, order, shape in self.layouts]
        inputs += [evidence.repeat(len(parameters), axis=1) for evidence in self.evidence]
        log_likelihood, gradients = self._circuit(len(parameters)).run(inputs, weights)
        for (table, order, _), gradient in zip(self.layouts, gradients, strict=False):
            target = table.of(total).transpose(order)
            target += gradient.reshape(target.shape)
        return log_likelihood


def components(diagram: Diagram, samples: Samples, k: int) -> list[Component]:
    """Every latent of the diagram must have an observed descendant."""
    hidden = samples.incomplete.union(diagram.latents)
    graph = nx.Graph([(parent, name) for parent, name in diagram.edges if parent in hidden])
    graph.add_nodes_from(diagram.parents)
    parts = sorted(diagram.ordered(part) for part in nx.connected_components(graph))
    return [Component(diagram, names, samples, k) for names in parts]
