"""What every domain states about itself, and how it yields units for training and for testing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, quoted
from compcate.units import CompositionLike, Units, composition_named
from compcate.units.arms import MAX_ARMS
from compcate.units.edit_rules import EditRules

Split = Literal["within", "depth", "classes"]
"""The test units: like the training units, the domain's deepest, or those that combine the most classes."""
SPLITS: tuple[Split, ...] = ("within", "depth", "classes")

BiasSource = Literal["structure", "covariates"]
BIAS_SOURCES: tuple[BiasSource, ...] = ("structure", "covariates")

TEST_SIZE = 1000


@dataclass(frozen=True)
class Sample:
    """The same rows twice: with the outcomes of one run under each arm, and with those that estimates are held to."""

    runs: Units
    truth: Units

    def take(self, which: IntArray) -> "Sample":
        runs = self.runs.take(which)
        return Sample(runs, runs if self.truth is self.runs else self.truth.take(which))


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain(ABC):
    """A system whose units are trees, with a treatment and an outcome."""

    label: str
    description: str
    composition: CompositionLike
    outcome: str  # "parts produced"
    outcome_unit: str  # "parts"; empty for a pure number
    arms: tuple[str, ...]  # each in words, the control first
    better: Literal["more", "less"]
    truth: Literal["expectation", "measurement", "unknown"]
    bias_covariate: str  # the column that biased sampling by covariates follows
    same_tree: bool = False  # treatment changes neither a unit's tree nor its covariates
    rules: EditRules = field(default_factory=EditRules)  # for what-ifs
    chooser: str = ""  # what in the system would choose an arm by itself: "the planner"
    own_estimate: str = ""  # the root's covariate that holds its estimate of the outcome
    own_assignment: bool = False  # each unit shows the arm that its table gave it, so no bias can be added

    can_simulate: ClassVar[bool] = False

    def __post_init__(self) -> None:
        composition_named(self.composition)
        for name, choices in (("better", ("more", "less")), ("truth", ("expectation", "measurement", "unknown"))):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"{self.label}: {name} is {quoted(getattr(self, name))}. Choose from: {', '.join(choices)}."
                )
        if not isinstance(self.arms, tuple | list) or not 2 <= len(self.arms) <= MAX_ARMS:
            raise InputError(f"{self.label}: arms must name from 2 to {MAX_ARMS} arms, the control first.")

    @property
    def interval(self) -> Literal["mean", "run"]:
        """The kind of interval that should cover this domain's truth."""
        return "run" if self.truth == "measurement" else "mean"

    @property
    def sign(self) -> int:
        """What turns a change of the outcome into a gain."""
        return 1 if self.better == "more" else -1

    @property
    def arm_labels(self) -> tuple[str, ...]:
        """The `arms` as the units table names them."""
        return tuple(map(str, range(len(self.arms))))

    @property
    @abstractmethod
    def depths(self) -> tuple[int, int]:
        """The least depth that can be trained on, and the depth from which units count as the deepest."""

    @property
    @abstractmethod
    def class_counts(self) -> tuple[int, int]:
        """The same for the number of distinct classes in a unit."""

    @property
    @abstractmethod
    def available(self) -> int | None:
        """How many units there are; None where any number can be made."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Text that changes when the domain's data does."""

    @abstractmethod
    def draw(self, size: int, seed: int) -> Sample:
        """Up to `size` units of any shape."""

    @abstractmethod
    def divide(
        self, split: Split, size: int, seed: int, depth: int | None = None, classes: int | None = None
    ) -> tuple[Sample, Sample]:
        """Up to `size` training units with at most this depth and this many classes, and other units to test on."""

    def bias_score(self, units: Units, source: BiasSource) -> FloatArray:
        """(units,) what treatment follows: the depth, or `bias_covariate` summed over the control tree."""
        if source == "structure":
            return units.unit_depth.astype(float)
        if self.bias_covariate not in units.covariates:
            raise InputError(f"{self.label} has no covariate to bias treatment by. Bias it by structure.")
        values = np.nan_to_num(units.covariates[self.bias_covariate].to_numpy(float))
        per_tree = values[units.root] if self.bias_covariate.startswith("unit_") else np.bincount(units.tree, values)
        return per_tree[units.tree_of[:, 0]].astype(float)

    def text(self, unit_id: str) -> str | None:
        """What a person would read to know the unit, such as a query's SQL."""
        return None

    def own_choice(self, units: Units) -> pd.Series | None:
        """By unit, the label of the arm that the `chooser` expects most of; of equals, the first."""
        if self.own_estimate not in units.covariates:
            return None
        expected = self.sign * units.covariates[self.own_estimate].to_numpy(float)[units.root][units.tree_of]
        best = np.where(units.tree_known & ~np.isnan(expected), expected, -np.inf).argmax(axis=1)
        return pd.Series(np.array(units.arm_labels, object)[best], units.ids, "str", "own_choice")

    def part_runs(self, ids: pd.Index) -> pd.DataFrame | None:
        """These units' runs with some parts treated: `unit_id`, `run_id`, `node_id`, `treatment` and `outcome`."""
        return None

    def simulate(self, units: Units, treated: BoolArray | IntArray, *, seed: int = 0) -> FloatArray:
        """(rows,) each component's expected outcome under its arm's number in `treated`. See `can_simulate`."""
        raise InputError(f"{self.label} is a recording, and has no simulator to run.")


def distinct_classes(units: Units) -> IntArray:
    """(units,) how many classes the unit's control tree combines."""
    pairs = pd.unique(units.tree * len(units.classes) + units.component)
    return np.bincount(pairs // len(units.classes))[units.tree_of[:, 0]]
