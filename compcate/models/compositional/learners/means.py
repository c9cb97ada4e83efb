"""Each class's mean in each arm, with effects that borrow within a group: for few rows, or no covariates."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows, Step

_PRIOR_ROWS = 3  # how many rows' worth of the group's variance a class's own starts from
_DOUBTED = 2.0  # squared standard errors that are taken off a group's effect, so that one within its noise is none


@dataclass(frozen=True)
class Means:
    of_classes: FloatArray  # (members, classes, arms)
    of_groups: FloatArray  # (members, groups, arms) for a class that was never seen; the last is for any other group

    name: ClassVar[str] = "means"

    def of_members(self, members: slice) -> "Means":
        return replace(self, of_classes=self.of_classes[members], of_groups=self.of_groups[members])

    def prepare(self, rows: Rows) -> Step:
        of_group = self.of_groups[:, rows.group.clip(max=self.of_groups.shape[1] - 1), rows.arm]
        unknown = rows.component == self.of_classes.shape[1] - 1
        means = np.where(unknown, of_group, self.of_classes[:, rows.component, rows.arm])[:, None]

        def step(which: IntArray, pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
            mean = means.take(which, axis=-1).repeat(pooled.shape[2], axis=1)
            return mean, np.zeros_like(mean)

        return step


def fit_means(examples: Examples) -> Means:
    rows, arms = examples.rows, examples.n_arms
    cell, shape = rows.component * arms + rows.arm, (examples.n_classes, arms)
    group = np.full(examples.n_classes, rows.group.max() + 1)
    group[rows.component] = rows.group
    of_classes, of_groups = (
        np.zeros((len(examples.weights), *shape)),
        np.zeros((len(examples.weights), group.max() + 1, arms)),
    )
    for member, weight in enumerate(examples.weights):
        squares, total, first, second = (
            np.bincount(cell, each, np.prod(shape)).reshape(shape)
            for each in (weight**2, weight, weight * examples.outcome, weight * examples.outcome**2)
        )
        count = total**2 / squares.clip(min=1e-300)  # as many equal rows give as sure a mean
        mean = first / total.clip(min=1e-300)
        scatter = count * (second / total.clip(min=1e-300) - mean**2).clip(min=0)
        for code in np.unique(rows.group):
            own = group == code
            of_classes[member, own], of_groups[member, code] = _shrunk(count[own], mean[own], scatter[own])
        of_groups[member, -1] = np.median(of_groups[member, np.unique(rows.group)], axis=0)
    return Means(of_classes, of_groups)


def _shrunk(count: FloatArray, mean: FloatArray, scatter: FloatArray) -> tuple[FloatArray, FloatArray]:
    """From one group's cells (classes, arms), their means and those of a new class (arms,).

    A class's effect is normal around the group's, with a spread that is estimated by moments (DerSimonian and Laird).
    None moves by more than its standard error (Efron and Morris), since a fault may lie in one class alone.
    """
    freedom = (count - 1).clip(min=0)
    within = scatter.sum(axis=0) / freedom.sum(axis=0).clip(min=1)
    within = np.where(within > 0, within, within.max() + 1e-12 * np.mean(mean**2) + 1e-300)
    doubt = (scatter + _PRIOR_ROWS * within) / (freedom + _PRIOR_ROWS) / count.clip(min=1e-9)
    effect, usual = np.zeros(mean.shape), np.zeros(mean.shape[1])
    for arm in range(1, mean.shape[1]):
        both = (count[:, 0] > 0) & (count[:, arm] > 0)
        if not both.any():
            continue
        seen, noise = (mean[:, arm] - mean[:, 0])[both], (doubt[:, arm] + doubt[:, 0])[both]
        # Weights go by rows. A class that happened to miss a rare delay would seem the surest of all.
        weight = 1 / (1 / count[both, 0] + 1 / count[both, arm])
        weight = weight / weight.sum()
        pooled = weight @ seen
        spread = max(weight @ (seen - pooled) ** 2 - (weight * (1 - weight)) @ noise, 0)
        usual[arm] = pooled * max(0, 1 - _DOUBTED * (weight**2 @ noise) / (pooled**2 + 1e-300))
        effect[:, arm] = usual[arm]
        shrunk = usual[arm] + spread / (spread + noise) * (seen - usual[arm])
        effect[both, arm] = shrunk.clip(seen - np.sqrt(noise), seen + np.sqrt(noise))
    precision = (count > 0) * doubt.min() / doubt
    level = (precision * (mean - effect)).sum(axis=1) / precision.sum(axis=1).clip(min=1e-300)
    seen_classes = count.any(axis=1)
    typical = np.median(level[seen_classes]) if seen_classes.any() else 0.0
    return np.where(seen_classes, level, typical)[:, None] + effect, typical + usual
