"""Synthetic trees of ten unlike classes, with exact truth.

A component's outcome is  own(x, arm) + gain(x, arm) * (sum of its inputs' outcomes) + noise.  Noise travels up the
tree with the outcomes. The outcome is linear in the inputs, so the same recursion without noise is its expectation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.domains.base import TEST_SIZE, Domain, Sample, Split
from compcate.domains.building import arm_per_row, build_units, class_positions, required_covariate, under_both_arms
from compcate.errors import InputError
from compcate.units import CompositionLike, Units, composition_named, trees
from compcate.units.edit_rules import ANY, EditRules

MIN_DEPTH, MAX_DEPTH = 2, 10
_TALLEST_SIDE_BRANCH = 2
_X_LIMITS = (-1000, 1000)

Curve = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class Mechanism:
    """One class: how its covariate is spread, and its response under each arm."""

    centre: float
    spread: float
    own: tuple[Curve, Curve]
    gain: tuple[float, float]
    gain_swing: float  # how far x moves the gain
    noise: float


MECHANISMS = {
    "Line": Mechanism(1.0, 1.0, (lambda x: 1 + 0.5 * x, lambda x: 0.5 + 1.5 * x), (0.9, 0.9), 0.0, 0.2),
    "Bowl": Mechanism(1.5, 0.8, (lambda x: (x - 1) ** 2, lambda x: 0.5 * (x - 2.5) ** 2), (0.8, 1.0), 0.1, 0.3),
    "Cubic": Mechanism(0.0, 0.8, (lambda x: 1 + 0.3 * x**3, lambda x: 2 + x - 0.2 * x**3), (1.0, 0.8), 0.0, 0.2),
    "Wave": Mechanism(2.0, 1.0, (lambda x: 1 + np.sin(2 * x), lambda x: 1.5 + np.cos(x)), (0.7, 0.7), 0.2, 0.1),
    "Step": Mechanism(0.5, 1.0, (lambda x: 1 + np.tanh(3 * x), lambda x: 1 + 2 * np.tanh(x - 1)), (0.9, 1.0), 0.0, 0.2),
    "Bump": Mechanism(1.0, 0.7, (lambda x: 0.3 * x, lambda x: 3 * np.exp(-((x - 1) ** 2))), (1.0, 0.9), -0.1, 0.3),
    "Hinge": Mechanism(
        2.5, 1.2, (lambda x: np.maximum(x - 2, 0), lambda x: np.maximum(3 - x, 0)), (0.8, 0.8), 0.0, 0.1
    ),
    "Growth": Mechanism(1.0, 0.6, (lambda x: np.exp(0.6 * x), lambda x: np.exp(0.3 * x) - 1), (0.6, 0.9), 0.1, 0.2),
    "Amplifier": Mechanism(3.0, 1.0, (lambda x: 0.2 * x, lambda x: 0.2 * x), (1.0, 1.2), 0.15, 0.3),
    "Damper": Mechanism(2.0, 1.5, (lambda x: 2 - 0.3 * x, lambda x: 1 + 0.4 * x), (0.8, 0.5), -0.15, 0.2),
}
CLASSES = list(MECHANISMS)
_CENTRE, _SPREAD, _NOISE = np.array([(each.centre, each.spread, each.noise) for each in MECHANISMS.values()]).T


@dataclass(frozen=True, eq=False, kw_only=True)
class SyntheticDomain(Domain):
    shape: Literal["chain", "tree"]
    noise: float = 1.0  # times each class's own standard deviation

    can_simulate: ClassVar[bool] = True

    @property
    def depths(self) -> tuple[int, int]:
        return MIN_DEPTH, MAX_DEPTH

    @property
    def class_counts(self) -> tuple[int, int]:
        return 2, len(CLASSES)

    @property
    def available(self) -> None:
        return None

    @cached_property
    def fingerprint(self) -> str:
        return str(self.draw(20, 0).runs.outcome.sum().round(6))

    def draw(self, size: int, seed: int) -> Sample:
        return self._within("u", size, np.random.default_rng([seed, 0]), None, None)

    def divide(
        self, split: Split, size: int, seed: int, depth: int | None = None, classes: int | None = None
    ) -> tuple[Sample, Sample]:
        rng = np.random.default_rng([seed, 1])
        if split == "within":
            test = self._within("t", TEST_SIZE, rng, depth, classes)
        else:
            combined = np.full(TEST_SIZE, len(CLASSES)) if split == "classes" else None
            test = self._sample("t", np.full(TEST_SIZE, MAX_DEPTH), combined, rng)
        return self._within("u", size, np.random.default_rng([seed, 0]), depth, classes), test

    def simulate(self, units: Units, treated: BoolArray | IntArray, *, seed: int = 0) -> FloatArray:
        return self._outcomes(units, arm_per_row(units, treated), 0.0)

    def _within(
        self, prefix: str, size: int, rng: np.random.Generator, depth: int | None, classes: int | None
    ) -> Sample:
        deepest = min(depth or MAX_DEPTH, MAX_DEPTH)
        if min(deepest, classes or 2) < 2:
            raise InputError(f"{self.label} can be trained on from depth 2 and from 2 classes.")
        if classes is None:
            return self._sample(prefix, rng.integers(MIN_DEPTH, deepest + 1, size), None, rng)
        combined = rng.integers(2, min(classes, deepest) + 1, size)
        # One more level than classes lets a class repeat, as in (A, B, A).
        return self._sample(prefix, np.minimum(combined + rng.integers(0, 2, size), deepest), combined, rng)

    def _sample(self, prefix: str, depth: IntArray, combined: IntArray | None, rng: np.random.Generator) -> Sample:
        unit, parent = _grow(depth, 0.5 if self.shape == "tree" else 0.0, rng)
        component = rng.integers(len(CLASSES), size=len(unit)) if combined is None else _combine(unit, combined, rng)
        normal, uniform = rng.normal(size=len(unit)), rng.uniform(-(3**0.5), 3**0.5, len(unit))
        x = _CENTRE[component] + _SPREAD[component] * np.where(component % 2, uniform, normal)
        ids = [f"{prefix}{number:05}" for number in range(1, len(depth) + 1)]
        units = build_units(ids, CLASSES, unit, parent, component, pd.DataFrame({"x": x.round(4)}))
        noise = self.noise * _NOISE[component] * rng.normal(size=(2, len(unit)))
        runs = np.column_stack([self._outcomes(units, np.full(len(unit), arm), noise[arm]) for arm in (0, 1)])
        truth = np.column_stack([self._outcomes(units, np.full(len(unit), arm), 0.0) for arm in (0, 1)])
        return Sample(*under_both_arms(units, runs, truth))

    def _outcomes(self, units: Units, arm: IntArray, noise: FloatArray | float) -> FloatArray:
        x = required_covariate(units, "x", within=_X_LIMITS)
        outcome, gain = np.empty(len(x)), np.empty(len(x))
        by_class_and_arm = trees.groups(2 * class_positions(units, CLASSES) + arm, 2 * len(CLASSES))
        for key, rows in enumerate(by_class_and_arm):
            mechanism = MECHANISMS[CLASSES[key // 2]]
            outcome[rows] = mechanism.own[key % 2](x[rows])
            gain[rows] = mechanism.gain[key % 2] + mechanism.gain_swing * np.tanh(x[rows] - mechanism.centre)
        outcome += noise
        if composition_named(self.composition).feeds_inputs:
            for rows in trees.groups(units.depth)[:1:-1]:
                np.add.at(outcome, units.parent[rows], gain[units.parent[rows]] * outcome[rows])
        return outcome


def _grow(depth: IntArray, branching: float, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """Each row's unit and parent row, for binary trees of exactly these depths, grown a level at a time."""
    units, parents = [np.arange(len(depth))], [np.full(len(depth), -1)]
    height, first_row = depth - 1, 0
    while height.any():
        fed = np.flatnonzero(height)
        forked = fed[rng.random(len(fed)) < branching]
        above = np.concatenate([fed, forked])
        parents.append(first_row + above)
        units.append(units[-1][above])
        first_row += len(height)
        side = rng.integers(np.minimum(height[forked], _TALLEST_SIDE_BRANCH + 1))
        height = np.concatenate([height[fed] - 1, side])
    unit, parent = np.concatenate(units), np.concatenate(parents)
    order = np.argsort(unit, kind="stable")
    return unit[order], np.append(order.argsort(), -1)[parent[order]]


def _combine(unit: IntArray, combined: IntArray, rng: np.random.Generator) -> IntArray:
    """Each row's class, such that each unit has exactly its number of distinct classes, in any order."""
    place = np.lexsort((rng.random(len(unit)), unit)) - np.searchsorted(unit, unit)
    slot = np.where(place < combined[unit], place, rng.integers(combined[unit]))
    return rng.random((len(combined), len(CLASSES))).argsort(axis=1)[unit, slot]


def _domain(
    name: str, shape: Literal["chain", "tree"], composition: CompositionLike, description: str
) -> SyntheticDomain:
    return SyntheticDomain(
        label=f"Synthetic, {name}",
        description=description,
        composition=composition,
        shape=shape,
        outcome="outcome",
        outcome_unit="",
        arms=("control", "treated"),
        better="more",
        truth="expectation",
        bias_covariate="x",
        same_tree=True,
        rules=EditRules(
            other_inputs=(0, 1 if shape == "chain" else 2) if composition_named(composition).feeds_inputs else ANY,
            limits={"x": _X_LIMITS},
        ),
    )


SEQUENTIAL = _domain(
    "sequential", "chain", "hierarchical", "Chains of ten unlike classes. Each scales its input and adds its own part."
)
BRANCHING = _domain(
    "branching", "tree", "hierarchical", "Binary trees of ten unlike classes. Each scales its inputs and adds its part."
)
PARALLEL = _domain(
    "parallel", "tree", "additive", "Ten unlike classes that ignore each other. A unit's outcome is the sum of theirs."
)
