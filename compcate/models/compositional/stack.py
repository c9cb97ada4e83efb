"""The fitted mechanisms: for each class, a weighted mean of a few links with their learners, and a noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.rows import SUM, Learner, Rows, Step
from compcate.models.compositional.learners.spread import Spread
from compcate.models.compositional.links.link import Link
from compcate.models.compositional.noises.continuous import Noise


def own_size(mean: Tensor, pooled: Tensor) -> Tensor:
    """The size of an outcome, or of what it adds to its inputs if that is less."""
    return mean.abs().minimum((mean - pooled[..., SUM]).abs())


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

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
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
        cell = rows.component, rows.arm
        shares, borrowed = self.shares[:, *cell], torch.from_numpy(self.borrowed[cell])
        used, borrows, rows = shares.sum(axis=2) > 0, bool(borrowed.any()), rows.under(self.stand_in[cell])
        offset = torch.from_numpy(self.offset[rows.component, rows.arm])
        steps = [
            mechanism.prepare(rows.take(np.flatnonzero(own))) if own.any() else None
            for mechanism, own in zip(self.mechanisms, used, strict=True)
        ]
        places, factor = np.cumsum(used, axis=1) - 1, self.variance_factor[rows.component]

        def step(which: IntArray, pooled: Tensor) -> tuple[Tensor, Tensor]:
            # In NumPy, whose calls cost less than torch's: a chain of components makes these for each of them.
            inputs, total = pooled.numpy(), np.zeros((2, *pooled.shape[:-1]))
            for mechanism_step, own, share, place in zip(steps, used[:, which], shares, places, strict=True):
                if mechanism_step and own.any():
                    part = slice(None) if own.all() else own.nonzero()[0]
                    found = mechanism_step(place[which[part]], pooled if own.all() else torch.from_numpy(inputs[part]))
                    for moment, value in zip(total, found, strict=True):
                        moment[part] += value.numpy() * share[which[part], :, None]
            total[1] *= factor[which, None, None]
            mean, variance = torch.from_numpy(total[0]), torch.from_numpy(total[1])
            mean += offset[which, None, None]
            if borrows:
                mean += borrowed[which, :, None] * own_size(mean, pooled)
            for noise, alike in self.by_noise(rows.component[which]):
                if isinstance(alike, slice):
                    return noise.moments(mean, variance)
                mean[alike], variance[alike] = noise.moments(mean[alike], variance[alike])
            return mean, variance

        return step
