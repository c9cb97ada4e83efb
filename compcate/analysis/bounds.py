"""Bounds on an effect, and on the probabilities of benefit, harm, necessity and sufficiency."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.analysis.effect import effect
from compcate.arrays import FloatArray
from compcate.diagrams import Diagram, NotIdentifiableError, Query, identify
from compcate.diagrams.diagram import Names
from compcate.diagrams.query import States, Variables, names_in, state_number
from compcate.em4ci.answer import LEVEL, check_level
from compcate.em4ci.bounds import ASSUMPTIONS, QUANTITIES, Question, Risks, inner_ranges, outer_ranges, restarts
from compcate.em4ci.bounds.outer import RESAMPLES
from compcate.em4ci.bounds.restarts import KS
from compcate.em4ci.rejections import Rejection, note_on, rejections
from compcate.em4ci.samples import MAX_STATES, Observations, Reading, Samples, SampleSource, read_observations
from compcate.errors import InputError, listed, quoted
from compcate.progress import Progress

KINDS = {
    "sharp": "every value in the range fits the diagram and the samples, and no other does",
    "identified": "the diagram and the samples settle it",
    "outer": "the answer is sure to lie in the range, though not every value there need fit",
}
_INNER = "fitted models reach both ends of the range, but the answer may lie outside it"
_INSTRUMENT_BINS = 4


@dataclass(frozen=True, eq=False)
class Bounds:
    """`table` has a row for each quantity.

    `lower` and `upper` are the range, and `kind` is one of KINDS. `inner_lower` and `inner_upper`, beside an outer
    range, span the answers of fitted models: the sharp bounds lie between the two. `interval_lower` and
    `interval_upper` widen the range by sampling error.
    """

    table: pd.DataFrame
    subject: str  # the event and the arms, in words
    basis: str  # what the ranges rest on, in words
    observations: Observations
    rejected: list[Rejection]
    level: float
    diagram: Diagram
    samples: Samples
    question: Question
    trial: FloatArray | None  # counts (arm, event)

    def restarts(
        self, ks: Iterable[int] = KS, steer: Sequence[str] = ("effect",), pulse: Callable[[], None] | None = None
    ) -> pd.DataFrame:
        """EM's answers from many starts at each k_hyp, which assume nothing but the diagram."""
        return restarts(self.diagram, self.samples, self.question, self.trial, ks, steer, pulse=pulse)

    @property
    def legend(self) -> list[str]:
        """What each kind of range in the table means."""
        lines = [f"{kind.capitalize()}: {KINDS[kind]}." for kind in self.table["kind"].unique()]
        return lines + [f"Inner: {_INNER}."] * bool(self.table["inner_lower"].notna().any())

    @property
    def sentence(self) -> str:
        row = self.table.iloc[0]
        span = " and ".join(dict.fromkeys(f"{row[end]:+.3f}" for end in ("lower", "upper")))
        interval = f"{100 * self.level:g}% interval {row['interval_lower']:+.3f} to {row['interval_upper']:+.3f}"
        return f"{self.subject} by {'between ' * (' ' in span)}{span} ({interval})."


def bounds(
    diagram: Diagram,
    samples: SampleSource,
    outcome: Variables,
    do: Variables,
    *,
    control: object = None,
    experiment: SampleSource | None = None,
    monotone: str | Iterable[str] = (),
    level: float = LEVEL,
    count: str | None = None,
    missing: Names = (),
    as_typed: Names = (),
    sheet: str | None = None,
    random_state: int = 0,
    progress: Progress | None = None,
) -> Bounds:
    """What the samples say about one treatment and one outcome, whether or not the effect is identifiable.

    outcome, do: a name, or `{name: state}`. Of two states, the second is the event, or the treatment.
    control: the state that the treatment is compared with; by default the first other one.
    experiment: samples of a trial in the same population, in which the treatment was set at random.
    monotone: "instrument" assumes that it has no defiers, and "outcome" that the treatment harms nobody.
    """
    check_level(level)
    assumed = names_in(monotone)
    if unknown := [name for name in assumed if name not in ASSUMPTIONS]:
        raise InputError(f"What is monotone is the instrument or the outcome, not {quoted(unknown[0])}.")
    diagram = diagram.called(names_in(outcome, do))
    query = Query.of(diagram, outcome, do)
    if len(query.do) != 1 or len(query.outcome) != 1:
        raise InputError("Bounds are for one treatment and one outcome.")
    reading = Reading(count, missing, as_typed, sheet)
    read = read_observations(samples, diagram, reading)
    discrete, data, hidden = _discrete(diagram, read, query)
    question = _question(query, data.states, control)
    trial = None if experiment is None else _trial(experiment, diagram, reading, question, data.states)
    rng = np.random.default_rng(random_state)
    risks = None if trial is None else Risks.of_trial(trial, rng)
    outer = outer_ranges(discrete, data, question, risks, assumed, random_state)
    is_sharp = outer.is_sharp and not hidden
    kinds = ["sharp" if is_sharp else "outer"] * len(outer.quantities)
    if risks is None and not is_sharp and _is_identifiable(diagram, query):
        risks = _identified(diagram, read, query, question, random_state, progress)
        outer = outer_ranges(discrete, data, question, risks, assumed, random_state)
    if risks and len(risks.arms) == 2 and not is_sharp:
        kinds[0] = "identified"
    if len(kinds) > len(QUANTITIES) and np.ptp(outer.ranges[-1]) < 1e-6:
        kinds[-1] = "identified"

    inner = np.full(outer.ranges.shape, np.nan)
    if not (is_sharp or assumed or hidden):
        found = restarts(discrete, data, question, trial, seed=random_state, pulse=progress and (lambda: progress(0.5)))
        inner = inner_ranges(found).clip(outer.ranges[:, :1], outer.ranges[:, 1:])
    rejected = rejections(diagram, read, query.variables)
    table = pd.DataFrame({"quantity": outer.quantities, "lower": 0.0, "upper": 0.0, "kind": kinds})
    for prefix, ends in (("", outer.ranges), ("inner_", inner), ("interval_", outer.intervals(level))):
        table[[f"{prefix}lower", f"{prefix}upper"]] = ends.round(9) + 0.0
    table["note"] = np.where(table["lower"].isna(), "no sample is of the kind that this asks about", note_on(rejected))

    x, y, states = question.treatment, question.outcome, data.states
    subject = (
        f"Setting {x} to {quoted(states[x][question.treated])} instead of {quoted(states[x][question.control])} "
        f"changes the chance of {y} = {quoted(states[y][question.event])}"
    )
    design = outer.design
    basis = [f"the instrument {listed(design.instruments)}"] * (design.instruments not in ((), (x,)))
    basis += [f"strata of {listed(design.strata)}"] * bool(design.strata)
    basis += ["the identified effect" if trial is None else "the trial"] * bool(risks)
    basis += [f"the assumption that {ASSUMPTIONS[name]}" for name in assumed]
    text = f"The ranges rest on {', and on '.join(basis) or f'the joint distribution of {listed([x, y])} alone'}."
    text += f" They make only coarse use, or none, of the continuous {listed(hidden)}." * bool(hidden)
    return Bounds(table, subject, text, read, rejected, level, discrete, data, question, trial)


def _discrete(diagram: Diagram, read: Observations, query: Query) -> tuple[Diagram, Samples, Names]:
    """The diagram and samples without continuous columns, and those variables.

    Strata of bins would leave confounding in and void the guarantee, so such a variable is hidden. One whose only edge
    points at the treatment is an instrument however it is binned.
    """
    for name in query.variables:
        column = read.columns[name]
        if column.is_continuous and (name not in dict(query.chosen) or len(column.states) > MAX_STATES):
            raise InputError(
                f"{read.name}: {quoted(name)} is continuous, and bounds are for a treatment and an outcome with a few "
                "states. Add a column that says whether it passes a threshold, and use that."
            )
    others = tuple(name for name in read.continuous if name not in query.variables)
    lone = [name for name in others if not diagram.parents[name] and diagram.children[name] == list(query.do)]
    binned = {name: read.columns[name].binned(_INSTRUMENT_BINS, read.counts) for name in lone}
    diagram = diagram.changed(latents=[name for name in others if name not in lone])
    return diagram, read.with_columns(binned).only(diagram.observed).samples(), others


def _question(query: Query, states: States, control: object) -> Question:
    (x,), (y,), chosen = query.do, query.outcome, dict(query.chosen)
    for name in (x, y):
        if len(states[name]) < 2:
            raise InputError(
                f"{quoted(name)} is {listed(states[name])} in every sample, so there is nothing to compare."
            )
    if y not in chosen and len(states[y]) > 2:
        raise InputError(f"{quoted(y)} has the states {listed(states[y])}. Name one, as in {y}={states[y][-1]}.")
    base = None if control is None else state_number(x, control, states)
    treated = state_number(x, chosen[x], states) if x in chosen else int(base != 1)
    if base == treated:
        raise InputError(f"The treatment and the control are both {quoted(states[x][treated])}.")
    event = state_number(y, chosen[y], states) if y in chosen else 1
    return Question(x, y, int(treated == 0) if base is None else base, treated, event)


def _trial(source: SampleSource, diagram: Diagram, reading: Reading, question: Question, states: States) -> FloatArray:
    """Counts (arm, event). Only the treatment's and the outcome's columns are used."""
    names = question.treatment, question.outcome
    pair = replace(Diagram.from_edges([names]), states={name: states[name] for name in names}, aliases=diagram.aliases)
    read = read_observations(source, pair, replace(reading, sheet=None))
    try:
        arm, event = ([state_number(name, state, states) for state in read.columns[name].states] for name in names)
    except InputError as error:
        raise InputError(f"{read.name}: its states must be those of the samples, where {error}") from None
    counts = np.zeros((3, 2))
    places = question.arms(np.array(arm))[:, None], question.events(np.array(event))
    np.add.at(counts, places, read.samples().tally(names))
    if not counts[:2].any():
        raise InputError(f"{read.name}: has no sample under either of the two arms that are compared.")
    return counts[:2]


def _is_identifiable(diagram: Diagram, query: Query) -> bool:
    try:
        identify(diagram, query.outcome, query.do)
    except NotIdentifiableError:
        return False
    return True


def _identified(
    diagram: Diagram,
    read: Observations,
    query: Query,
    question: Question,
    seed: int,
    progress: Progress | None,
) -> Risks:
    read = read.with_columns({name: replace(read.columns[name], is_continuous=False) for name in query.variables})
    found = effect(diagram, read, query.outcome, query.do, progress=progress, bootstrap=RESAMPLES, random_state=seed)
    answer, cells = found.answer, ([question.control, question.treated], question.event)
    assert answer.resampled is not None
    risks, drawn = answer.estimate[cells], answer.resampled[:RESAMPLES, *cells]
    # A share that rests on no samples may lie on any outcome.
    anywhere = np.random.default_rng(seed).integers(2, size=drawn.shape)
    return Risks([0, 1], np.vstack([risks, drawn + answer.unknown[cells[0]] * (anywhere - drawn)]))
