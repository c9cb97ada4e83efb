"""Measured components to learn from, and how the members of an ensemble share them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.data.rows import LEAF, SUM, Learner, Rows
from compcate.models.compositional.data.scaling import Scaling
from compcate.units import Composition, Units
from compcate.units.trees import groups

_LARGEST = 0.12  # the share of each class's inputs that the scouting member never sees
_FEWEST_FED = 50  # rows with inputs that a class needs for that
_CHUNK = 50_000


def member_weights(n_units: int, members: int, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
    """A Bayesian bootstrap over units (members, units), in which each member also leaves out one fold (units,)."""
    if members == 1:
        return np.ones((1, n_units)), np.zeros(n_units, np.int64)
    fold = rng.permutation(n_units) % members
    weights = rng.exponential(size=(members, n_units)) * (fold != np.arange(members)[:, None])
    # Each unit counts the same over the ensemble, so the members' mean is close to a fit on all units.
    return weights / weights.mean(axis=0), fold


def usable_rows(units: Units, composition: Composition) -> BoolArray:
    """Rows whose outcome is measured, and in a hierarchy their inputs' too."""
    unmeasured = np.isnan(units.outcome)
    lacks_input = np.bincount(units.parent[unmeasured & (units.parent >= 0)], minlength=len(unmeasured)) > 0
    return ~unmeasured & ~(lacks_input & composition.feeds_inputs) & (units.arm >= 0)


def _measured_inputs(units: Units, features: Features, role: IntArray) -> FloatArray:
    """(rows, pools) the pooled measured outcomes of each row's inputs."""
    fed = np.flatnonzero(units.parent >= 0)
    if not features.composition.feeds_inputs or not len(fed):
        return np.zeros((len(role), features.pooling.width))
    pooled = features.pooling.of(units.outcome[None, None, fed], role[fed], units.parent[fed], len(role))
    return pooled[:, 0, 0].T


@dataclass(frozen=True)
class Examples:
    """With outcomes measured for each component, training needs no graph: these rows are all there is."""

    n_classes: int  # with the code for an unknown class
    rows: Rows
    pooled: FloatArray  # (n, pools)
    outcome: FloatArray  # (n,)
    source: IntArray  # (n,) the row in the units
    tree: IntArray  # (n,)
    unit: IntArray  # (n,)
    weights: FloatArray  # (members, n)
    fold: IntArray  # (n,) the member that left this row out
    largest: BoolArray  # (n,) left out by one extra, last member, to judge extrapolation
    scaling: Scaling

    @classmethod
    def gather(cls, units: Units, features: Features) -> "Examples":
        """For one member, which sees every row."""
        kept, rows = np.flatnonzero(usable_rows(units, features.composition)), features.rows(units, units.arm)
        rows, pooled = rows.take(kept), _measured_inputs(units, features, rows.role)[kept]
        n_classes, size = len(features.classes) + 1, len(kept)
        scaling = Scaling.learn(rows, pooled[:, : features.pooling.seen], n_classes)
        places = kept, units.tree[kept], units.unit[kept]
        shares = np.ones((1, size)), np.zeros(size, np.int64), np.zeros(size, bool)
        return cls(n_classes, rows, pooled, units.outcome[kept], *places, *shares, scaling)

    def shared(self, weights: FloatArray, fold: IntArray) -> "Examples":
        """Among the members of `member_weights`."""
        return replace(self, weights=weights.take(self.unit, axis=1), fold=fold[self.unit])

    def for_members(self, members: int) -> FloatArray:
        """The measured inputs, as one draw of each member."""
        return self.inputs.repeat(members, axis=1)

    def with_scout(self) -> "Examples":
        """Add the member that never sees the largest inputs. Deeper units have larger inputs than any in training."""
        largest = np.zeros(len(self.outcome), bool)
        for own in self.by_class:
            fed = own[self.rows.own[own, LEAF] == 0]
            if len(fed) >= _FEWEST_FED:
                size = np.abs(self.pooled[fed, SUM])
                largest[fed] = size > np.quantile(size, 1 - _LARGEST)
        return replace(self, weights=np.vstack([self.weights, ~largest]), largest=largest) if largest.any() else self

    def take(self, which: IntArray) -> "Examples":
        names = "pooled", "outcome", "source", "tree", "unit", "fold", "largest"
        by_row = {name: getattr(self, name).take(which, axis=0) for name in names}
        return replace(self, rows=self.rows.take(which), weights=self.weights.take(which, axis=1), **by_row)

    def thinned(self, most: int) -> "Examples":
        """At most this many rows of each class."""
        if self.count.max() <= most:
            return self
        return self.take(np.sort(np.concatenate([evenly(own, most) for own in self.by_class])))

    @property
    def n_arms(self) -> int:
        return len(self.rows.arm_columns) + 1

    @cached_property
    def by_class(self) -> list[IntArray]:
        return groups(self.rows.component, self.n_classes)

    @cached_property
    def count(self) -> IntArray:
        """(classes,) rows."""
        return np.bincount(self.rows.component, minlength=self.n_classes)

    @cached_property
    def inputs(self) -> FloatArray:
        """The measured inputs, as one draw of one member."""
        return np.ascontiguousarray(self.pooled.T)[:, None, None]

    @cached_property
    def positions(self) -> FloatArray:
        """(own columns, n)"""
        return self.scaling.own_positions(self.rows)

    def predicted(self, learner: Learner, member: int, which: IntArray) -> FloatArray:
        """(2, which) one member's mean and variance, given the measured inputs."""
        one, found = learner.of_members(slice(member, member + 1)), np.zeros((2, len(which)))
        for start in range(0, len(which), _CHUNK):
            part = which[start : start + _CHUNK]
            step = one.prepare(self.rows.take(part))
            mean, variance = step(np.arange(len(part)), self.inputs.take(part, axis=-1))
            found[:, start : start + _CHUNK] = mean[0, 0], variance[0, 0]
        return found

    def held_out(self, learner: Learner) -> FloatArray:
        """(2, n) for each row, the mean and the variance from the member that left it out."""
        found = np.zeros((2, len(self.fold)))
        for member, own in enumerate(groups(self.fold)):
            found[:, own] = self.predicted(learner, member, own)
        return found


def evenly(rows: IntArray, most: int) -> IntArray:
    """At most this many of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
