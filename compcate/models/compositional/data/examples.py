"""Measured components to learn from, and how the members of an ensemble share them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data.rows import LEAF, POOLS, SUM, Learner, Rows, pool
from compcate.models.compositional.data.scaling import Scaling, is_skewed
from compcate.units import Units
from compcate.units.trees import groups

_LARGEST = 0.12  # the share of each class's inputs that the probing member never sees
_CHUNK = 8_000


def member_weights(n_units: int, members: int, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
    """A Bayesian bootstrap over units (members, units), in which each member also leaves out one fold (units,)."""
    if members == 1:
        return np.ones((1, n_units)), np.zeros(n_units, np.int64)
    fold = rng.permutation(n_units) % members
    weights = rng.exponential(size=(members, n_units)) * (fold != np.arange(members)[:, None])
    # Each unit counts the same over the ensemble, so the members' mean is close to a fit on all units.
    return weights / weights.mean(axis=0), fold


def usable_rows(units: Units, hierarchical: bool) -> BoolArray:
    """Rows whose outcome is measured, and in a hierarchy their inputs' too."""
    unmeasured = np.isnan(units.outcome)
    lacks_input = np.bincount(units.parent[unmeasured & (units.parent >= 0)], minlength=len(unmeasured)) > 0
    return ~unmeasured & ~(lacks_input & hierarchical) & (units.arm >= 0)


def measured_inputs(units: Units, hierarchical: bool) -> FloatArray:
    """(rows, POOLS) the pooled measured outcomes of each row's inputs."""
    fed = np.flatnonzero(units.parent >= 0)
    if not hierarchical or not len(fed):
        return np.zeros((len(units.parent), POOLS))
    values = torch.tensor(units.outcome[fed])[:, None, None]
    return pool(values, torch.tensor(units.parent[fed]), len(units.parent))[:, 0, 0].contiguous().numpy()


@dataclass(frozen=True)
class Examples:
    """With outcomes measured for each component, training needs no graph: these rows are all there is."""

    n_classes: int  # with the code for an unknown class
    rows: Rows
    pooled: FloatArray  # (n, POOLS)
    outcome: FloatArray  # (n,)
    tree: IntArray  # (n,)
    weights: FloatArray  # (members, n)
    fold: IntArray  # (n,) the member that left this row out
    largest: BoolArray  # (n,) left out by one extra, last member, to judge extrapolation
    scaling: Scaling
    multiplicative: bool  # whether outcomes are sizes that span powers of ten, like times, and go by ratios

    @classmethod
    def gather(
        cls, units: Units, rows: Rows, n_classes: int, hierarchical: bool, members: int, rng: np.random.Generator
    ) -> "Examples":
        kept = np.flatnonzero(usable_rows(units, hierarchical))
        rows, pooled = rows.take(kept), measured_inputs(units, hierarchical)[kept]
        weights, fold = member_weights(len(units), members, rng)
        unit = units.unit[kept]
        scaling = Scaling.learn(rows, pooled, n_classes)
        largest = np.zeros(len(kept), bool)
        return cls(
            n_classes,
            rows,
            pooled,
            units.outcome[kept],
            units.tree[kept],
            weights[:, unit],
            fold[unit],
            largest,
            scaling,
            bool(rows.own[:, LEAF].all() and is_skewed(units.outcome[kept])),
        )

    def with_probe(self) -> "Examples":
        """Add the member that never sees the largest inputs. Deeper units have larger inputs than any in training."""
        largest = np.zeros(len(self.outcome), bool)
        for own in self.by_class:
            fed = own[self.rows.own[own, LEAF] == 0]
            if len(fed) >= 50:
                size = np.abs(self.pooled[fed, SUM])
                largest[fed] = size > np.quantile(size, 1 - _LARGEST)
        return replace(self, weights=np.vstack([self.weights, ~largest]), largest=largest) if largest.any() else self

    def take(self, which: IntArray) -> "Examples":
        by_row = {name: getattr(self, name)[which] for name in ("pooled", "outcome", "tree", "fold", "largest")}
        return replace(self, rows=self.rows.take(which), weights=self.weights[:, which], **by_row)

    def thinned(self, most: int) -> "Examples":
        """At most this many rows of each class, evenly spaced."""
        kept = [own[np.linspace(0, len(own) - 1, min(most, len(own))).astype(int)] for own in self.by_class]
        return self.take(np.sort(np.concatenate(kept)))

    @cached_property
    def by_class(self) -> list[IntArray]:
        return groups(self.rows.component, self.n_classes)

    @cached_property
    def small_outcome(self) -> float:
        """Of multiplicative outcomes, the size below which ratios no longer matter."""
        positive = self.outcome[self.outcome > 0]
        return float(np.quantile(positive, 0.2)) if len(positive) else 1.0

    def predictions(self, learner: Learner) -> tuple[FloatArray, FloatArray]:
        """Each member's mean and variance (n, members), given the measured inputs."""
        means, variances = [], []
        for start in range(0, len(self.outcome), _CHUNK):
            part = np.arange(start, min(start + _CHUNK, len(self.outcome)))
            pooled = torch.tensor(self.pooled[part])[:, None, None].expand(-1, len(self.weights), 1, -1)
            mean, variance = learner.prepare(self.rows.take(part))(part - start, pooled)
            means.append(mean[..., 0].numpy())
            variances.append(variance[..., 0].numpy())
        return np.concatenate(means), np.concatenate(variances)

    def held_out(self, by_member: FloatArray) -> FloatArray:
        """(n, members) -> (n,): for each row, the value from the member that left it out."""
        return by_member[np.arange(len(self.fold)), self.fold]
