"""A model's outcomes for trees in which each node has its own arm, and intervals for differences between them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.analysis.whatif.parts import Assigned, stacked
from compcate.arrays import FloatArray
from compcate.models.compositional import Assembly, half_width
from compcate.models.estimator import Interval
from compcate.models.notes import NO_NOTE, Kind, Note, Notes

_OTHER_TREE_UNKNOWN = Note(Kind.MISSING, "the unit's tree under the other arm is not known")
PARTS_UNKNOWN = Note(
    Kind.MISSING,
    "the parts of these units affect each other, and every training run had all its parts under one arm, so what "
    "treating only some of them does cannot be learned. To settle it, run units again with parts treated at random: "
    "some runs with one to four parts, some with a larger share and some with one class. Give each run a run_id and "
    "each row its own treatment, and fit again",
)


@dataclass(frozen=True, eq=False)
class CaseOutcomes:
    """What the model says of one case. Arrays have a row for each node of its tree, the root first."""

    case: Assigned
    additive: bool
    nodes: FloatArray  # (nodes, members)
    node_variance: FloatArray  # (nodes,) of its own outcome, beyond what the members' spread shows
    notes: Notes
    own_doubt: FloatArray  # (nodes,) the same for the unit's outcome: the variance that each node adds,
    whole_doubt: float  # and that which belongs to the tree as a whole

    @cached_property
    def total(self) -> FloatArray:
        """(members,) Sorting keeps the order of the nodes out of the rounding."""
        return np.sort(self.nodes, axis=0).sum(axis=0) if self.additive else self.nodes[0]

    @cached_property
    def variances(self) -> dict[Hashable, float]:
        """The doubts, under keys that are equal where two cases share the source."""
        if not self.own_doubt.any() and not self.whole_doubt:
            return {}
        tree = self.case.tree
        sources = [
            (name, node.component, arm, frozenset(node.covariates.items()))
            for (name, node), arm in zip(tree.nodes.items(), self.case.arm, strict=True)
        ]
        whole = frozenset(sources), frozenset(tree.parents.items())
        return {**dict(zip(sources, self.own_doubt.tolist(), strict=True)), whole: self.whole_doubt}


def estimate(
    assembly: Assembly, cases: Sequence[Assigned], columns: Sequence[str], interval: Interval, labels: Sequence[str]
) -> list[CaseOutcomes]:
    """All cases in one pass through the model."""
    units, arm = stacked(cases, columns)
    side, doubt = assembly.evaluate(replace(units, arm_labels=tuple(labels)), arm, interval)
    additive, results = not assembly.hierarchical, []
    for case, start, size in zip(cases, units.root, units.tree_size, strict=True):
        rows = slice(start, start + size)
        run = assembly.run_factor * side.extra_variance[rows]
        mean, notes = side.mean[rows], side.notes.take(rows)
        if missing := _missing(assembly, case):
            mean, notes = mean * np.nan, Notes.where(np.ones(size, bool), missing)
        doubts = doubt[rows] + run * additive, 0.0 if additive else float(run[0])
        results.append(CaseOutcomes(case, additive, mean, side.extra_variance[rows] + doubt[rows], notes, *doubts))
    return results


def _missing(assembly: Assembly, case: Assigned) -> Note:
    if not case.known:
        return _OTHER_TREE_UNKNOWN
    return PARTS_UNKNOWN if case.mixed and not assembly.part_effects_known else NO_NOTE


def contrast(plus: Sequence[CaseOutcomes], minus: Sequence[CaseOutcomes] = ()) -> tuple[float, float, float]:
    """Some cases' outcomes less others', with a 90% interval. Doubt about what both sides share cancels."""
    spread: dict[Hashable, float] = defaultdict(float)
    for sign, side in ((1, plus), (-1, minus)):
        for each in side:
            for source, variance in each.variances.items():
                spread[source] += sign * variance**0.5
    by_member = np.asarray(sum(each.total for each in plus) - sum(each.total for each in minus))
    value, half = float(by_member.mean()), float(half_width(by_member, sum(each**2 for each in spread.values())))
    return value, value - half, value + half
