"""Answers that some model attains: EM from many starts, some of them steered towards a quantity's ends.

Every model that fits the samples as well as the best gives an answer that the samples cannot rule out, so the range of
those lies inside the sharp bounds. Left alone, restarts gather in the middle. A steered one also sees imaginary cases
of the kind that it should make common, whose weight falls to nothing, so that it ends on the samples' likelihood alone.
"""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.diagrams import Diagram
from compcate.diagrams.diagram import Names
from compcate.em4ci.bounds.question import DENOMINATORS, IN_TRIAL, NUMERATORS, QUANTITIES, Question
from compcate.em4ci.inference.elimination import BATCH, elimination_order
from compcate.em4ci.learning.circuit import Circuit, Operand
from compcate.em4ci.learning.component import components
from compcate.em4ci.learning.em import Pulse, Stop, run_em
from compcate.em4ci.learning.schedule import schedule
from compcate.em4ci.samples import Samples

KS = (2, 4, 8, 16)
_FREE, _STEERED = 6, 2  # restarts: left alone, and for each end of each quantity
# The imaginary cases' weight as a share of the samples', and the most E-steps at that weight.
_STAGES = ((0.3, 30), (0.1, 30), (0.03, 45), (0.005, 45), (0.0, 150))
_TOL = 2e-8  # nats for each sample
# A model is as good as the best if the samples could never tell them apart: within a fiftieth of a nat in all or, of
# very many samples, within a gap for each that stands for about .002 in a probability.
_AS_GOOD, _AS_GOOD_EACH = 0.02, 1e-5
_ENOUGH_STATES = 1e-3  # nats for each sample. While doubling k_hyp gains more, the best model may not fit yet
_MOST_CELLS = 40_000  # in one restart's step; a larger k_hyp is left out
_OTHER_WORLD = "\0"  # added to a name for the variable under treatment; no name has it


class _Twin:
    """The joint of (X, Y₀, Y₁) in a model: the variables that X affects stand twice, once under each arm.

    A variable takes the same state in both worlds where its parents do. Otherwise it is drawn afresh, so whatever ties
    the worlds together has to be in a latent. Any model of that kind is a structural causal model.
    """

    def __init__(self, diagram: Diagram, sizes: dict[str, int], question: Question) -> None:
        x, y = question.treatment, question.outcome
        self.question, self.sizes, self.parents = question, dict(sizes), diagram.parents
        needed = diagram.ancestors([x, y])
        self.twins = (diagram.descendants([x]) & needed) - {x}
        self.sizes |= {name + _OTHER_WORLD: sizes[name] for name in self.twins}
        self.inputs: list[tuple[str, bool, Names]] = []  # the table, whether under treatment, and the axes
        for name in diagram.ordered(needed):
            axes = tuple(parent for parent in (*diagram.parents[name], name) if parent != x or name == x)
            self.inputs.append((name, False, axes))
            if name in self.twins:
                also = () if x in diagram.parents[name] else tuple(axis for axis in axes if axis in self.twins)
                self.inputs.append((name, True, also + tuple(map(self._treated, axes))))
        self.asked = tuple(dict.fromkeys((x, y, self._treated(y))))
        self.scopes = [axes for _, _, axes in self.inputs] + [self.asked]
        self.cells = elimination_order(self.scopes, self.sizes).cells

    def _treated(self, name: str) -> str:
        return name + _OTHER_WORLD * (name in self.twins)

    def prepare(self, rows: int) -> None:
        """Each row of the circuit asks for the joint's sum under another weighting."""
        operands = [Operand((BATCH, *axes), np.zeros(rows, int), 1) for axes in self.scopes[:-1]]
        operands.append(Operand((BATCH, *self.asked), np.arange(rows), rows))
        self.circuit = Circuit(operands, schedule(self.scopes, self.sizes, ()), self.sizes)

    def spread(self, weighting: FloatArray) -> FloatArray:
        """(..., arm, y0, y1) -> (..., *asked)"""
        question = self.question
        arm = question.arms(np.arange(self.sizes[question.treatment]))
        event = question.events(np.arange(self.sizes[question.outcome]))
        wide = weighting[..., arm[:, None, None], event[:, None], event]
        return wide if len(self.asked) == 3 else np.einsum("...xyy->...xy", wide)

    def _place(self, name: str, treated: bool) -> tuple[slice | int, ...]:
        x, arm = self.question.treatment, self.question.treated if treated else self.question.control
        return (slice(None), *(arm if parent == x else slice(None) for parent in self.parents[name]))

    def _agreement(self, name: str, axes: Names) -> tuple[FloatArray, FloatArray]:
        """Over these axes: whether the parents agree in the two worlds, and whether the variable itself does."""
        grid = dict(zip(axes, np.indices([self.sizes[axis] for axis in axes], sparse=True), strict=True))
        agree = {axis: grid[axis] == grid[axis + _OTHER_WORLD] for axis in axes if axis in self.twins}
        own = agree.pop(name)
        return prod(agree.values(), start=np.ones(())), own

    def run(
        self, tables: dict[str, FloatArray], weightings: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        """The log of each weighted sum (row, member), and each table's gradient of those times the weights."""
        values, afresh = [], {}
        for name, treated, axes in self.inputs:
            table = tables[name][self._place(name, treated)]
            if extra := len(axes) + 1 - table.ndim:
                parents_agree, agrees = self._agreement(name, axes)
                afresh[name] = 1 - parents_agree
                table = np.expand_dims(table, tuple(range(1, extra + 1))) * afresh[name] + parents_agree * agrees
            values.append(table[None])
        logs, found = self.circuit.run([*values, weightings], weights)
        gradients = {name: np.zeros_like(tables[name]) for name, _, _ in self.inputs}
        for (name, treated, _), value, gradient in zip(self.inputs, values, found, strict=False):
            target, gradient = gradients[name][self._place(name, treated)], gradient.reshape(value.shape)[0]
            if gradient.ndim > target.ndim:
                gradient = (gradient * afresh[name]).sum(axis=tuple(range(1, gradient.ndim - target.ndim + 1)))
            target += gradient
        return logs, gradients


class _Steered:
    """A whole network as a `Model` for EM. Its rows are the samples', then a trial's four, then the imaginary cases.

    Members differ in what they are steered towards, and that travels as their `prior`: a weighting of (X, Y₀, Y₁).
    """

    def __init__(self, diagram: Diagram, samples: Samples, question: Question, k: int) -> None:
        self.diagram, self.components = diagram, components(diagram, samples, k)
        sizes = {name: k if name in diagram.latents else len(samples.states[name]) for name in diagram.parents}
        self.shapes = {name: [sizes[axis] for axis in (*parents, name)] for name, parents in diagram.parents.items()}
        self.size = sum(map(prod, self.shapes.values()))
        self.twin = _Twin(diagram, sizes, question)
        self.footprint = self.size + self.twin.cells + sum(part.cells for part in self.components)

    def prepare(self) -> None:
        self.twin.prepare(5)
        numbers, self.places = self.tables(np.arange(self.size)[None]), []
        for part in self.components:  # where each of a component's parameters stands among the whole tables
            places = np.empty(part.size, int)
            for name, own in part.dense(np.arange(part.size)[None], lambda table: -1).items():
                places[own[own >= 0]] = numbers[name][own >= 0]
            self.places.append(places)

    def tables(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.split(parameters, np.cumsum([prod(shape) for shape in self.shapes.values()])[:-1], axis=1)
        return {name: part.reshape(-1, *shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def normalise(self, parameters: FloatArray) -> FloatArray:
        parameters += 1e-14
        for table in self.tables(parameters).values():
            table /= table.sum(axis=-1, keepdims=True)
        return parameters

    def step(
        self, parameters: FloatArray, weights: FloatArray, prior: FloatArray, following: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        members, counts, logs, start = len(parameters), following, [], 0
        counts.fill(0)
        for part, places in zip(self.components, self.places, strict=True):
            own = (values.astype(part.dtype) for values in (parameters[:, places], weights[start : start + part.rows]))
            counts[:, places], rows = part.expected_counts(*own)
            logs.append(rows)
            start += part.rows
        trial = np.broadcast_to(IN_TRIAL.reshape(4, 1, 3, 2, 2), (4, members, 3, 2, 2))
        weightings = self.twin.spread(np.concatenate([trial, prior.reshape(1, members, 3, 2, 2)]))
        tables, totals = self.tables(parameters), self.tables(counts)
        rows, gradients = self.twin.run(tables, weightings, weights[start:])
        for name, gradient in gradients.items():
            totals[name] += gradient * tables[name]
        self.normalise(counts)
        return np.vstack([*logs, rows]), np.zeros(members)

    def sums(self, parameters: FloatArray, weightings: FloatArray) -> FloatArray:
        """(member, 5): the joint summed under five weightings, each between -1 and 1."""
        shifted = np.broadcast_to(weightings[:, None] + 1.0, (5, len(parameters), 3, 2, 2))
        logs = self.twin.run(self.tables(parameters), self.twin.spread(shifted), np.zeros(shifted.shape[:2]))[0]
        return np.exp(logs.T) - 1


def _with_own_latents(diagram: Diagram, question: Question) -> Diagram:
    """A latent for each affected variable that has none, to hold how it would respond in the other world."""
    diagram = diagram.ancestral(diagram.observed)
    affected = diagram.descendants([question.treatment]) & diagram.ancestors([question.outcome]) - {question.treatment}
    roots = {name for name in diagram.latents if not diagram.parents[name]}
    own = [
        (f"{_OTHER_WORLD}{name}", name) for name in diagram.ordered(affected) if roots.isdisjoint(diagram.parents[name])
    ]
    return diagram.changed(own, [latent for latent, _ in own])


def restarts(
    diagram: Diagram,
    samples: Samples,
    question: Question,
    trial: FloatArray | None = None,
    ks: Iterable[int] = KS,
    steer: Sequence[str] = QUANTITIES,
    seed: int = 0,
    pulse: Pulse | None = None,
) -> pd.DataFrame:
    """A row for each restart: `k_hyp`, `steered`, `fits` (as well as the best) and its value of each quantity.

    `trial` holds counts (arm, event). A k_hyp that would be slow is left out, so a large diagram may get no rows.
    """
    diagram, frames = _with_own_latents(diagram, question), []
    ends = [sign * NUMERATORS[QUANTITIES.index(name)] for name in steer for sign in (1, -1)]
    aims = np.array([np.ones((3, 2, 2))] * _FREE + [(end - end.min()) / np.ptp(end) for end in ends] * _STEERED) + 1e-3
    for k in ks:
        model = _Steered(diagram, samples, question, k)
        if model.footprint > _MOST_CELLS:
            break
        model.prepare()
        observed = [part.weights(samples.counts[None])[:, 0] for part in model.components]
        trial_rows = np.zeros(4) if trial is None else trial.ravel()
        rows = np.concatenate([*observed, trial_rows, [0]]) / (samples.size + trial_rows.sum())
        weights = np.tile(rows[:, None], len(aims))
        parameters = model.normalise(np.random.default_rng([seed, k]).standard_exponential((len(aims), model.size)))
        for share, steps in _STAGES:
            weights[-1, _FREE:] = share
            run = run_em(model, parameters, weights, aims.reshape(len(aims), -1), Stop(steps, _TOL, pulse))
        tops, bottoms = (model.sums(parameters, parts) for parts in (NUMERATORS, DENOMINATORS))
        frame = pd.DataFrame(tops / np.where(bottoms > 1e-7, bottoms, np.nan), columns=QUANTITIES)
        frames.append(frame.assign(k_hyp=k, steered=np.arange(len(aims)) >= _FREE, log_likelihood=run.objective))
    columns = ["k_hyp", "steered", "log_likelihood", *QUANTITIES]
    table = pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)
    gap = table["log_likelihood"].max() - table["log_likelihood"]
    settled = (gap[table["k_hyp"] < table["k_hyp"].max()] < _ENOUGH_STATES).any()
    return table.assign(fits=(gap <= max(_AS_GOOD / samples.size, _AS_GOOD_EACH)) & settled)


def inner_ranges(found: pd.DataFrame) -> FloatArray:
    """(quantity, 2), from `restarts`. NaN if there were none."""
    fitting = found.loc[found["fits"].astype(bool), list(QUANTITIES)].astype(float)
    return np.column_stack([fitting.min(), fitting.max()])
