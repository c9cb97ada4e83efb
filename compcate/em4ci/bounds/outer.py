"""Ranges that hold every answer which fits the diagram and the samples, with intervals for sampling error."""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import betaincinv, stdtrit

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams import Diagram
from compcate.diagrams.diagram import Names
from compcate.em4ci.bounds.designs import Design, designs
from compcate.em4ci.bounds.program import SEEN_CELLS, Evidence, Program, seen_cells
from compcate.em4ci.bounds.question import ASSUMPTIONS, COMPLIERS, QUANTITIES, TREATED, Question
from compcate.em4ci.rejections import FALSE_ALARMS
from compcate.em4ci.samples import Samples
from compcate.errors import InputError, listed, quoted

RESAMPLES = 64
_MOST_GROUPS = 64  # combinations of strata and instruments
_ROWS_IN_GROUP = 40  # on average; in smaller groups chance alone would tighten the bounds
_MOST_DESIGNS = 8
_FILLING_ROUNDS = 100


class ContradictedError(InputError):
    """No model with the diagram and the assumptions comes near the samples."""


@dataclass(frozen=True)
class Risks:
    """P(event | do(arm)) from elsewhere: a trial, or an estimate where it is identifiable."""

    arms: list[int]
    values: FloatArray  # (1 + RESAMPLES, arm): the estimate, and then resamples of it
    trial: FloatArray | None = None  # (arm, event) the counts, for both arms

    @classmethod
    def of_trial(cls, counts: FloatArray, rng: np.random.Generator) -> "Risks":
        arms = np.flatnonzero(counts.sum(axis=1)).tolist()
        drawn = _with_resamples(counts[arms], 0.5, rng)
        return cls(arms, drawn[..., 1] / drawn.sum(axis=-1), counts)


_NO_RISKS = Risks([], np.empty((1 + RESAMPLES, 0)))


@dataclass(frozen=True)
class OuterRanges:
    design: Design
    is_sharp: bool
    quantities: Names
    members: FloatArray  # (1 + RESAMPLES, quantity, 2): the ranges of the samples, and then of resamples

    @property
    def ranges(self) -> FloatArray:
        return self.members[0]

    def intervals(self, level: float) -> FloatArray:
        """Each end moves out by its own margin, so that the whole range is covered with at least this chance."""
        scatter = np.sqrt((np.nan_to_num(self.members[1:] - self.ranges) ** 2).mean(axis=0))
        least = np.array([[-1.0 if "effect" in name else 0.0] for name in self.quantities])
        return np.clip(self.ranges + stdtrit(RESAMPLES, (1 + level) / 2) * scatter * [-1, 1], least, 1)


def outer_ranges(
    diagram: Diagram,
    samples: Samples,
    question: Question,
    risks: Risks | None = None,
    monotone: Collection[str] = (),
    seed: int = 0,
) -> OuterRanges:
    """By the design that leaves least open, among those for which there are samples enough."""
    usable = [design for design in designs(diagram, question) if _has_samples(design, samples)]
    if "instrument" in monotone:
        usable = [design for design in usable if design.instruments not in ((), (question.treatment,))]
        if not usable:
            raise InputError(
                f"A monotone instrument needs an instrument: a variable that bears on {quoted(question.treatment)} and "
                f"reaches {quoted(question.outcome)} only through it, where the two share a hidden cause."
            )
    no_effect = question.outcome not in diagram.descendants([question.treatment])
    usable = [design for design in usable if design.is_complete][:1] or usable[:_MOST_DESIGNS]
    cases = [_Case(design, samples, question, risks or _NO_RISKS, monotone, no_effect, seed) for design in usable]
    for case in cases:
        case.refuse_if_contradicted()
    if len(cases) > 1:
        cases.sort(key=lambda case: np.nansum(np.diff(case.ranges(1)[0]), axis=1)[:2].round(6).tolist())
    design, members = cases[0].design, cases[0].ranges(1 + RESAMPLES)
    # Lumping further states together loses what an instrument says about them.
    lumped = any(len(samples.states[name]) > 2 for name in (question.treatment, question.outcome))
    is_sharp = no_effect or (design.is_complete and not (lumped and set(design.instruments) - {question.treatment}))
    return OuterRanges(design, is_sharp, (*QUANTITIES, COMPLIERS)[: members.shape[1]], members)


def _has_samples(design: Design, samples: Samples) -> bool:
    """A lone instrument is always used."""
    groups = prod(len(samples.states[name]) for name in design.strata + design.instruments)
    alone = not design.strata and len(design.instruments) <= 1 and groups <= 2
    return alone or groups <= min(_MOST_GROUPS, samples.size / _ROWS_IN_GROUP)


class _Case:
    """One design's program, with the samples as its evidence."""

    def __init__(
        self,
        design: Design,
        samples: Samples,
        question: Question,
        risks: Risks,
        monotone: Collection[str],
        no_effect: bool,
        seed: int,
    ) -> None:
        self.design, self.risks, self.monotone, self.question = design, risks, monotone, question
        counts, complete = _counts(design, samples, question, np.random.default_rng(seed))
        stratum, level = np.nonzero(complete)
        uptake = counts[0, stratum, level, TREATED].sum(axis=-1) / counts[0, stratum, level].sum(axis=(1, 2))
        order = np.lexsort((uptake, stratum))
        seen = seen_cells(counts[:, stratum[order], level[order]])
        totals = seen.sum(axis=-1)
        self.rows = complete[stratum[order], level[order]]
        self.evidence = Evidence(seen / totals[..., None], totals / totals.sum(axis=1, keepdims=True), risks.values)
        self.program = Program(stratum[order], risks.arms, monotone, no_effect)
        # A misfit costs by the evidence against it. An estimate from the same samples gives way to their counts.
        behind = np.ones(len(risks.arms)) if risks.trial is None else risks.trial[risks.arms].sum(axis=1)
        self.costs = np.sqrt(np.concatenate([np.repeat(self.rows, SEEN_CELLS), behind]) / self.rows.max()).clip(
            min=1e-3
        )

    def _first(self, members: int) -> Evidence:
        return Evidence(self.evidence.seen[:members], self.evidence.sizes[:members], self.evidence.risks[:members])

    def ranges(self, members: int) -> FloatArray:
        """Chance can put samples just outside what the diagram allows, so the nearest that it allows stand in."""
        evidence = self._first(members)
        return self.program.ranges(self.program.nearest(evidence, self.costs)[0], evidence.sizes)

    def refuse_if_contradicted(self) -> None:
        """That is, if no model has all of its shares within their exact (Clopper-Pearson) intervals at once."""
        evidence, trial = self._first(1), self.risks.trial
        shares = np.concatenate([evidence.seen.ravel(), evidence.risks.ravel()])
        behind = np.full(len(self.risks.arms), 1e-3) if trial is None else trial[self.risks.arms].sum(axis=1)
        rows = np.concatenate([np.repeat(self.rows, SEEN_CELLS), behind])
        tail, hits = FALSE_ALARMS / 2 / len(shares), shares * rows
        lower = np.nan_to_num(betaincinv(hits, rows - hits + 1, tail))
        upper = 1 - np.nan_to_num(betaincinv(rows - hits, hits + 1, tail))
        leeway = np.maximum([shares - lower, upper - shares], 0)
        if self.program.nearest(evidence, np.ones(len(shares)), leeway)[1] < 1e-6:
            return
        x, y = self.question.treatment, quoted(self.question.outcome)
        claims = [ASSUMPTIONS[name] for name in self.monotone]
        if self.design.instruments not in ((), (x,)):
            claims.insert(0, f"{listed(self.design.instruments)} bears on {y} only through {quoted(x)}")
        if trial is not None:
            claims.append("the trial and the samples come from one population")
        raise ContradictedError(
            "The samples contradict the diagram or what was assumed, by more than chance allows: they do not fit the "
            f"claim that {', and that '.join(claims) or f'{quoted(x)} has no effect on {y}'}."
        )


def _with_resamples(counts: FloatArray, prior: float | FloatArray, rng: np.random.Generator) -> FloatArray:
    """A Bayesian bootstrap. The prior lets an empty cell be a little more than empty."""
    return np.concatenate([counts[None], rng.standard_gamma(counts + prior, (RESAMPLES, *counts.shape))])


def _counts(
    design: Design, samples: Samples, question: Question, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """(member, stratum, instruments, arm, event) with empty cells shared out by EM; and each group's complete rows."""
    x = question.treatment
    names = [name for name in design.strata + design.instruments if name != x]
    codes: list[IntArray] = [samples.codes[name] for name in names]
    codes += [question.arms(samples.codes[x]), question.events(samples.codes[question.outcome])]
    shape = [*(len(samples.states[name]) for name in names), 3, 2]
    tally = np.zeros([size + 1 for size in shape])  # the last place on each axis is for EMPTY
    np.add.at(tally, tuple(codes), samples.counts)
    whole = tuple(slice(size) for size in shape)
    complete = tally[whole]
    if not complete.any():
        raise InputError(f"No sample has all of {listed([*names, x, question.outcome])} filled in.")
    possible = np.zeros(tally.shape)
    possible[whole] = (np.arange(3) < len(samples.states[x]))[:, None]
    drawn = _with_resamples(tally, possible / 4, rng)
    counts = _filled(drawn) if tally.sum() > complete.sum() else drawn[:, *whole]
    strata = prod(shape[: len(design.strata)])
    counts, complete = counts.reshape(len(counts), strata, -1, 3, 2), complete.reshape(strata, -1, 3, 2)
    if design.instruments == (x,):
        counts, complete = (values * np.eye(3)[..., None] for values in (counts, complete))
    return counts, complete.sum(axis=(2, 3))


def _filled(tally: FloatArray) -> FloatArray:
    """Counts (member, ...) without the places for EMPTY, by EM in the saturated model."""
    axes = range(1, tally.ndim)
    counts = np.ones([len(tally), *(tally.shape[axis] - 1 for axis in axes)])
    for _ in range(_FILLING_ROUNDS):
        margins = counts
        for axis in axes:
            margins = np.concatenate([margins, margins.sum(axis, keepdims=True)], axis)
        ratio = tally / np.maximum(margins, 1e-300)
        for axis in axes:
            own, blank = np.split(ratio, [-1], axis)
            ratio = own + blank
        counts = counts * ratio
    return counts
