"""A model's outcomes for trees in which each node has its own arm, and intervals for differences between them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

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

    @property
    def total(self) -> FloatArray:
        """(members,)"""
        return self.nodes.sum(axis=0) if self.additive else self.nodes[0]


def estimate(fitted: Fitted, cases: Sequence[Assigned], columns: Sequence[str], interval: Interval) -> list[Estimate]:
    """All cases in one pass through the model."""
    units, arm = stacked(cases, columns)
    side, doubt = component_outcomes(fitted, units, arm, interval)
    additive, results = not fitted.features.hierarchical, []
    for case, start, size in zip(cases, units.root, units.tree_size, strict=True):
        rows = slice(start, start + size)
        run, nodes = fitted.run_factor * side.extra_variance[rows], case.tree.nodes
        sources: list[Hashable] = [
            (name, node.component, name in case.treated, frozenset(node.covariates.items()))
            for name, node in nodes.items()
        ]
        variances = dict(zip(sources, doubt[rows] + run * additive, strict=True))
        if not additive:
            variances[frozenset(sources), frozenset(case.tree.parents.items())] = run[0]
        mean, note, rank = side.mean[rows], side.note[rows], side.rank[rows]
        if not case.known:
            missing = "Missing: the unit's tree under the other arm is not known."
            mean, note, rank = mean * np.nan, np.full(size, missing, object), rank + side.rank.max() + 1
        results.append(Estimate(case, additive, mean, side.extra_variance[rows] + doubt[rows], note, rank, variances))
    return results


def contrast(plus: Iterable[Estimate], minus: Iterable[Estimate] = ()) -> tuple[float, float, float]:
    """Some cases' outcomes less others', with a 90% interval. Doubt about what both sides share cancels."""
    signed = [(1, each) for each in plus] + [(-1, each) for each in minus]
    count: dict[Hashable, int] = defaultdict(int)
    variances: dict[Hashable, float] = {}
    for sign, each in signed:
        variances |= each.variances
        for source in each.variances:
            count[source] += sign
    by_member = np.sum([sign * each.total for sign, each in signed], axis=0)
    if not any(count.values()):
        by_member = by_member * 0  # the same trees, but for rounding
    half = float(half_width(by_member, sum(count[source] ** 2 * variance for source, variance in variances.items())))
    value = float(by_member.mean()) + 0.0
    return value, value - half, value + half
