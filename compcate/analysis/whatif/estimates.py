"""A model's outcomes for trees in which each node has its own arm, and intervals for differences between them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compcate.analysis.whatif.parts import Assigned, stacked
from compcate.arrays import FloatArray, IntArray, TextArray
from compcate.models.compositional.effects import component_outcomes, half_width
from compcate.models.compositional.fitted import Fitted
from compcate.models.estimator import Interval


@dataclass(frozen=True, eq=False)
class Estimate:
    """One case. Arrays have a row for each node of its tree, the root first."""

    case: Assigned
    additive: bool
    nodes: FloatArray  # (nodes, members)
    node_variance: FloatArray  # (nodes,) what the members' spread does not show
    note: TextArray
    rank: IntArray  # of the note, higher being graver
    variances: dict[Hashable, float]  # the same for the whole unit, by its source

    @cached_property
    def total(self) -> FloatArray:
        """(members,) Sorting keeps the order of the nodes out of the rounding."""
        return np.sort(self.nodes, axis=0).sum(axis=0) if self.additive else self.nodes[0]


def estimate(fitted: Fitted, cases: Sequence[Assigned], columns: Sequence[str], interval: Interval) -> list[Estimate]:
    """All cases in one pass through the model."""
    units, arm = stacked(cases, columns)
    side, doubt = component_outcomes(fitted, units, arm, interval)
    additive, results = not fitted.features.hierarchical, []
    for case, start, size in zip(cases, units.root, units.tree_size, strict=True):
        rows = slice(start, start + size)
        run = fitted.run_factor * side.extra_variance[rows]
        variances = _by_source(case, doubt[rows] + run * additive, 0.0 if additive else run[0])
        mean, note, rank = side.mean[rows], side.note[rows], side.rank[rows]
        if not case.known:
            missing = "Missing: the unit's tree under the other arm is not known."
            mean, note, rank = mean * np.nan, np.full(size, missing, object), rank + side.rank.max() + 1
        results.append(Estimate(case, additive, mean, side.extra_variance[rows] + doubt[rows], note, rank, variances))
    return results


def _by_source(case: Assigned, own: FloatArray, whole: float) -> dict[Hashable, float]:
    """Variances of single nodes and of the whole tree, under keys that are equal where two cases share the source."""
    if not own.any() and not whole:
        return {}
    sources = [
        (name, node.component, name in case.treated, frozenset(node.covariates.items()))
        for name, node in case.tree.nodes.items()
    ]
    tree = frozenset(sources), frozenset(case.tree.parents.items())
    return {**dict(zip(sources, own.tolist(), strict=True)), tree: whole}


def contrast(plus: Sequence[Estimate], minus: Sequence[Estimate] = ()) -> tuple[float, float, float]:
    """Some cases' outcomes less others', with a 90% interval. Doubt about what both sides share cancels."""
    spread: dict[Hashable, float] = defaultdict(float)
    for sign, side in ((1, plus), (-1, minus)):
        for each in side:
            for source, variance in each.variances.items():
                spread[source] += sign * variance**0.5
    by_member = np.asarray(sum(each.total for each in plus) - sum(each.total for each in minus))
    value, half = float(by_member.mean()), float(half_width(by_member, sum(each**2 for each in spread.values())))
    return value, value - half, value + half
