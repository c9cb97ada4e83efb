"""What the unitary models share: flat vectors and whole outcomes in, effects and notes out."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, LimitError
from compcate.models.contrast import Z_90, Contrast
from compcate.models.estimator import Estimator
from compcate.models.notes import Kind, Note, Notes
from compcate.models.question import Question
from compcate.models.unitary.features import FlatFeatures, FlatUnits
from compcate.models.unitary.forest import QUICK_TREES, TREES
from compcate.models.unitary.support import FlatSupport
from compcate.progress import Progress
from compcate.units import CompositionLike, Flattening, Units, composition_named

MAX_FLAT_CELLS = 200_000_000
_CELLS_AT_ONCE = 5_000_000
_UNPAIRED = Note(Kind.UNSUPPORTED, "the unit's trees differ between the arms, and no training unit's did")
_UNANSWERED = Note(Kind.MISSING, "the unit lacks the covariate that this model rests on")


@dataclass(frozen=True)
class Sample:
    """The training data: a row for each measured tree. Repeated runs of one tree under one arm are one row."""

    flat: FlatUnits
    tree: IntArray
    outcome: FloatArray  # the mean over the repeats

    @property
    def trees(self) -> Units:
        return self.flat.units.take_trees(self.tree)

    @property
    def arms(self) -> int:
        return self.flat.units.n_arms

    @property
    def arm(self) -> IntArray:
        return self.flat.units.tree_arm[self.tree]

    @property
    def unit(self) -> IntArray:
        return self.flat.units.tree_unit[self.tree]

    @property
    def own(self) -> FloatArray:
        """(rows, columns) the tree that was measured."""
        return self.flat.trees[self.tree]

    @property
    def all_known(self) -> BoolArray:
        """Whether the unit's tree is known under every arm."""
        return np.asarray(self.flat.units.tree_known.all(axis=1))[self.unit]


@dataclass(frozen=True)
class ArmOutcomes:
    """Each unit's expected outcome under each arm."""

    mean: FloatArray  # (units, arms)
    variance: FloatArray | None = None  # (units, arms, arms) of the estimated difference between two arms


class UnitaryModel(Estimator):
    """`composition` says only how components' outcomes make the unit's, where `unit_outcome` is not given.

    `quick` grows fewer trees, or trains for fewer steps: about three times faster, and a little less accurate.
    """

    def __init__(
        self, composition: CompositionLike = "hierarchical", random_state: int | None = 0, *, quick: bool = False
    ) -> None:
        self.composition = composition
        self.random_state = random_state
        self.quick = quick

    @property
    def _trees(self) -> int:
        return QUICK_TREES if self.quick else TREES

    @abstractmethod
    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None: ...

    @abstractmethod
    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes: ...

    def _fit(self, units: Units, progress: Progress) -> None:
        progress(0.0)
        sample, seed = self._sample(units), int(np.random.default_rng(self.random_state).integers(2**30))
        progress(0.02)
        self.features_, self.support_ = sample.flat.features, FlatSupport.learn(sample.trees)
        self.never_negative_ = bool(sample.outcome.min() >= 0)
        progress(0.04)
        self._learn(sample, seed, lambda done: progress(0.04 + 0.96 * done))

    def _sample(self, units: Units) -> Sample:
        outcome = units.tree_outcomes(self.composition)
        # A run that was cut short counts at its bound: dropping it would hide the largest effects.
        outcome = np.where(np.isnan(outcome), units.at_least, outcome)
        measured = np.flatnonzero(~np.isnan(outcome) & (units.tree_arm >= 0))
        for arm, label in enumerate(units.arm_labels):
            if arm not in units.tree_arm[measured]:
                needed = "its root" if composition_named(self.composition).feeds_inputs else "every component"
                raise InputError(
                    f"No unit under treatment {label} has a whole outcome: a unit_outcome, or an outcome for {needed}."
                )
        flattening = Flattening.learn(units)
        check_cells(len(units.tree_unit), len(flattening.names))
        flat = FlatFeatures(flattening, paired=False).of(units)
        paired = any((flat.under(arm) != flat.under(0)).any() for arm in range(1, units.n_arms))
        flat = replace(flat, features=FlatFeatures(flattening, paired))
        vector = pd.util.hash_pandas_object(pd.DataFrame(flat.trees), index=False).to_numpy()
        runs = pd.DataFrame({"tree": measured, "outcome": outcome[measured]})
        repeats = runs.groupby([units.tree_unit[measured], units.tree_arm[measured], vector[measured]], sort=False)
        return Sample(flat, repeats["tree"].first().to_numpy(), repeats["outcome"].mean().to_numpy())

    def _contrasts(self, question: Question) -> list[Contrast]:
        units = question.units
        self.support_.check_columns(units)
        columns = len(self.features_.flattening.names) * (2 * units.n_arms - 1 if self.features_.paired else 1)
        step = max(1, _CELLS_AT_ONCE // max(columns, 125 * units.n_arms**2))
        parts = (units.take(slice(start, start + step)) for start in range(0, len(units), step))
        found = [self._contrasts_of_part(replace(question, units=part)) for part in parts]
        return [Contrast.joined(each) for each in zip(*found, strict=True)]

    def _contrasts_of_part(self, question: Question) -> list[Contrast]:
        flat = self.features_.of(question.units)
        outcomes, contrasts = self._outcomes(flat), []
        mean = outcomes.mean
        if self.never_negative_:  # as times are. Lifting all arms leaves the method's effects as they are
            mean = mean - np.fmin(np.fmin.reduce(mean, axis=1, keepdims=True), 0)
        encoding = self.features_.flattening.encoding
        by_arm = {arm: self.support_.notes(question.under(arm), arm, encoding) for arm in question.arms}
        for control, treated in question.pairs:
            y0, y1, margin = mean[:, control], mean[:, treated], np.full(len(mean), np.nan)
            if outcomes.variance is not None and question.interval == "mean":
                margin = Z_90 * np.sqrt(outcomes.variance[:, control, treated])
            differ = (flat.under(control) != flat.under(treated)).any(axis=1) & (not self.features_.paired)
            notes = by_arm[control] | by_arm[treated] | Notes.where(differ, _UNPAIRED)
            contrasts.append(Contrast.of(y0, y1, margin, notes | Notes.where(np.isnan(y1 - y0), _UNANSWERED)))
        return contrasts


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_FLAT_CELLS:
        raise LimitError(
            f"Flattened, these units have {rows:,} rows of {columns:,} columns; "
            f"the limit for a unitary model is {MAX_FLAT_CELLS:,} cells. Use fewer units or covariates."
        )
