"""Which of a diagram's independences the samples reject.

Within each stratum of the given variables, independence makes the count of a pair of states hypergeometric. Each count
is judged in its stratum, and summed over the strata, by Bennett's inequality. That bound holds however few rows a
stratum has, where a chi-square test would find faults that are not there.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.diagrams import Diagram
from compcate.diagrams.diagram import Edge
from compcate.diagrams.independences import Independence, implied
from compcate.em4ci.samples import EMPTY, Observations, group_rows
from compcate.errors import quoted

FALSE_ALARMS = 0.05  # the most chance that a true diagram has any independence rejected
_MOST_TESTS, _MOST_GRAPH_WORK, _MOST_ROW_WORK = 200, 20_000, 20_000_000  # tests; times variables; times rows
_MOST_CELLS = 2_000_000
_TESTED_BINS = 3  # of a continuous variable: low, middle and high show a trend or a bend
_ROWS_IN_STRATUM = 8
_FEWEST_STRATA = 12  # of a continuous variable that is given; coarser ones would leave its influence in
_MOST_IN_A_NOTE = 2


@dataclass(frozen=True)
class Rejection:
    """An edge between the two variables is missing: an arrow, or a hidden common cause."""

    independence: Independence
    p_value: float  # an upper bound, allowing for the number of tests
    either_way: bool  # whether the arrow could also point back
    matters: bool = True  # False if the answer was found without this independence

    @property
    def edge(self) -> Edge:
        return self.independence.first, self.independence.second

    @property
    def remedies(self) -> str:
        first, second = map(quoted, self.edge)
        return f"{first} -> {second}{f', {second} -> {first}' * self.either_way} or {first} <-> {second}"

    def __str__(self) -> str:
        return f"the samples reject that {self.independence}; a missing edge {self.remedies} would explain it" + (
            "" if self.matters else " (the answer does not rest on it)"
        )


def rejections(diagram: Diagram, observations: Observations, focus: Collection[str] = ()) -> list[Rejection]:
    """The strongest first, and without those that an earlier one's missing edge would explain."""
    most = min(_MOST_TESTS, _MOST_GRAPH_WORK // len(diagram.parents), _MOST_ROW_WORK // len(observations.counts))
    tested = {claim: _log_p(claim, observations) for claim in islice(implied(diagram, focus), most)}
    found, repaired = [], diagram
    for claim in sorted(tested, key=tested.__getitem__):
        p_value = float(np.exp(tested[claim])) * len(tested)
        if p_value < FALSE_ALARMS and claim.holds_in(repaired):
            found.append(Rejection(claim, p_value, claim.first not in diagram.ancestors([claim.second])))
            repaired = repaired.changed([found[-1].edge]) if _can_point(repaired, *found[-1].edge) else repaired
    return found


def _can_point(diagram: Diagram, tail: str, head: str) -> bool:
    return head not in diagram.ancestors([tail])


def note_on(rejected: Sequence[Rejection]) -> str:
    more = [f"and {len(rejected) - _MOST_IN_A_NOTE} more"] * (len(rejected) > _MOST_IN_A_NOTE)
    return "contradicted: " + "; ".join([*map(str, rejected[:_MOST_IN_A_NOTE]), *more]) if rejected else ""


def _log_p(claim: Independence, observations: Observations) -> float:
    """On the rows that have all of its variables. It is 0 where there can be no test."""
    columns, counts = observations.columns, observations.counts

    def codes(name: str, bins: int) -> IntArray:
        column = columns[name]
        return (column.binned(bins, counts) if column.is_continuous and len(column.states) > bins else column).codes

    measured = sum(columns[name].is_continuous for name in claim.given)
    bins = int(min(counts.sum() / _ROWS_IN_STRATUM, 10_000) ** (1 / max(measured, 1)))
    if measured and bins < _FEWEST_STRATA:
        return 0.0
    pair = [codes(name, _TESTED_BINS) for name in (claim.first, claim.second)]
    given = [codes(name, bins) for name in claim.given]
    filled = np.all([column != EMPTY for column in pair + given], axis=0)
    if not filled.any():
        return 0.0
    stratum = group_rows((column[filled] for column in given), int(filled.sum()))[1]
    places = [stratum, *(column[filled] for column in pair)]
    shape = [int(column.max()) + 1 for column in places]
    if np.prod(shape) > _MOST_CELLS:
        return 0.0
    return _bound(np.bincount(np.ravel_multi_index(places, shape), counts[filled], np.prod(shape)).reshape(shape))


def _bound(seen: np.ndarray) -> float:
    """From counts with axes (stratum, state of one, state of the other)."""
    rows = np.maximum(seen.sum(axis=(1, 2), keepdims=True), 1)
    first, second = seen.sum(axis=2, keepdims=True), seen.sum(axis=1, keepdims=True)
    excess = seen - first * second / rows
    variance = first * second * (rows - first) * (rows - second) / (rows**2 * np.maximum(rows - 1, 1))
    summed = _bennett(excess.sum(axis=0), variance.sum(axis=0))
    return summed if len(seen) == 1 else min(0.0, np.log(2) + min(summed, _bennett(excess, variance)))


def _bennett(excess: FloatArray, variance: FloatArray) -> float:
    """The log of a bound on the chance that any of the counts lies this far from its mean."""
    gap, variance = np.abs(excess[variance > 0]), variance[variance > 0]
    if not len(gap):
        return 0.0
    return min(0.0, float(np.log(2 * len(gap)) - ((variance + gap) * np.log1p(gap / variance) - gap).max()))
