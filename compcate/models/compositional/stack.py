"""The fitted mechanisms: for each class, a weighted mean of a few links with their learners, and a noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compcate.arrays import FloatArray, IntArray, add_at
from compcate.models.compositional.data.rows import SUM, Learner, Rows, Step
from compcate.models.compositional.learners.spread import Spread
from compcate.models.compositional.links.link import Link
from compcate.models.compositional.noises.continuous import Noise


def own_size(mean: FloatArray, pooled: FloatArray) -> FloatArray:
    """The size of an outcome, or of what it adds to its inputs if that is less."""
    return np.minimum(np.abs(mean), np.abs(mean - pooled[SUM]))


@dataclass(frozen=True)
class Mechanism:
    """A link and a learner, for some classes."""

    link: Link
    learner: Learner
    spread: Spread | None = None  # the variance, where the learner gives only a mean

    @property
    def name(self) -> str:
        return self.learner.name

    def of_members(self, members: slice) -> "Mechanism":
        return replace(self, learner=self.learner.of_members(members))

    def prepare(self, rows: Rows) -> Step:
        linked = self.link.around(rows, self.learner.prepare(rows))
        if self.spread is None:
            return linked
        variance = self.spread.prepare(rows)

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            mean = linked(which, pooled)[0]
            return mean, variance(which, mean, pooled)

        return step


@dataclass(frozen=True)
class Stack:
    """A class and arm whose shares are all 0 has no model."""

    mechanisms: list[Mechanism]
    shares: FloatArray  # (mechanisms, classes, arms, members)
    variance_factor: FloatArray  # (classes,) brings the learners' variance in line with held-out error
    noises: list[Noise]  # by class
    offset: FloatArray  # (classes, arms) the part of the mean that the learners took for noise
    stand_in: IntArray  # (classes, arms) the arm that is evaluated: another where the class was never seen in this one
    borrowed: FloatArray  # (classes, arms, members) and the effect that is then added, as a share of `own_size`

    @classmethod
    def of(cls, mechanisms: list[Mechanism], shares: FloatArray, arms: int) -> "Stack":
        """With `shares` (mechanisms, classes, members) in every arm, continuous noise, and nothing borrowed."""
        _, classes, members = shares.shape
        stand_in, borrowed = np.tile(np.arange(arms), (classes, 1)), np.zeros((classes, arms, members))
        by_arm = np.repeat(shares[:, :, None], arms, axis=2)
        return cls(
            mechanisms, by_arm, np.ones(classes), [Noise()] * classes, np.zeros((classes, arms)), stand_in, borrowed
        )

    @cached_property
    def _first_alike(self) -> IntArray:
        """(classes,) the first class with the same noise, so that they can be drawn together."""
        first: dict[object, int] = {}
        keys = [code if vars(noise) else noise.name for code, noise in enumerate(self.noises)]
        return np.array([first.setdefault(key, code) for code, key in enumerate(keys)])

    @cached_property
    def _by_cell(self) -> tuple[FloatArray, FloatArray]:
        """`shares` and `borrowed` with the axes of a step's results: (..., members, 1, classes x arms)."""
        shares, borrowed = (
            each.reshape(*each.shape[:-3], 1, -1, each.shape[-1]).swapaxes(-1, -3).swapaxes(-1, -2).copy()
            for each in (self.shares, self.borrowed)
        )
        return shares, borrowed

    def by_noise(self, component: IntArray) -> Iterator[tuple[Noise, IntArray | slice]]:
        """Each noise that these rows have, with its rows."""
        if not self._first_alike.any():
            yield self.noises[0], slice(None)
            return
        alike = self._first_alike[component]
        codes = np.unique(alike)
        for code in codes:
            yield self.noises[code], np.flatnonzero(alike == code) if len(codes) > 1 else slice(None)

    def prepare(self, rows: Rows) -> Step:
        cell = rows.component * self.shares.shape[2] + rows.arm
        shares, borrowed = self._by_cell
        used, borrows = shares.any(axis=(1, 2)).take(cell, axis=1), borrowed.any(axis=(0, 1)).take(cell).any()
        rows = rows.under(self.stand_in.take(cell))
        offset, factor = self.offset[rows.component, rows.arm], self.variance_factor[rows.component]
        parts = [
            (mechanism.prepare(rows if own.all() else rows.take(own.nonzero()[0])), own, own.cumsum() - 1, share)
            for mechanism, own, share in zip(self.mechanisms, used, shares, strict=True)
            if own.any()
        ]

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            mean, variance = total = np.zeros((2, *pooled.shape[1:]))
            for mechanism, own, place, share in parts:
                part = own[which].nonzero()[0]
                if len(part) == len(which):
                    total += np.multiply(mechanism(place[which], pooled), share.take(cell[which], axis=-1))
                elif len(part):
                    found = mechanism(place[which[part]], pooled.take(part, axis=-1))
                    add_at(total, part, np.multiply(found, share.take(cell[which[part]], axis=-1)))
            variance *= factor[which]
            mean += offset[which]
            if borrows:
                mean += borrowed.take(cell[which], axis=-1) * own_size(mean, pooled)
            for noise, alike in self.by_noise(rows.component[which]):
                if isinstance(alike, slice):
                    return noise.moments(mean, variance)
                mean[..., alike], variance[..., alike] = noise.moments(mean[..., alike], variance[..., alike])
            return mean, variance

        return step
