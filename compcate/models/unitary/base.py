"""What the unitary models share: flat vectors and whole outcomes in, effects and notes out."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError, LimitError
from compcate.models.estimator import Estimator, Interval, Progress
from compcate.models.unitary.features import FlatFeatures
from compcate.models.unitary.forest import QUICK_TREES, TREES, PropensityForest, tree_counter
from compcate.models.unitary.support import FlatSupport
from compcate.units import NO_ARM, CompositionLike, Flattening, Units, composition_named

MAX_FLAT_CELLS = 200_000_000
_CELLS_AT_ONCE = 5_000_000
_OVERLAP_TREES = 30
_OVERLAP_SHARE = 0.1  # of the progress bar


@dataclass(frozen=True)
class Sample:
    """The training data, a row per measured tree."""

    trees: Units
    own: FloatArray  # (rows, columns) the tree that was measured
    both: FloatArray  # (rows, more columns) the unit, whichever arm was measured
    both_known: BoolArray  # False where `both` shows the measured tree twice, for lack of the other
    arm: IntArray
    outcome: FloatArray


@dataclass(frozen=True)
class Flat:
    """Units to predict, a row each."""

    units: Units
    under: tuple[FloatArray, FloatArray]
    both: FloatArray
    propensity: FloatArray


@dataclass(frozen=True)
class Estimate:
    """Each unit's outcomes, and half the width of a 90% interval for its expected effect."""

    y0: FloatArray
    y1: FloatArray
    margin: FloatArray | float = np.nan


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
    def _estimate(self, flat: Flat) -> Estimate: ...

    def _fit(self, units: Units, progress: Progress) -> None:
        progress(0.0)
        sample, seed = self._sample(units), int(np.random.default_rng(self.random_state).integers(2**30))
        grown = tree_counter(lambda done: progress(_OVERLAP_SHARE * done), _OVERLAP_TREES)
        propensity = PropensityForest(grown, seed, _OVERLAP_TREES).fit(sample.both, sample.arm)
        self.support_ = FlatSupport.learn(sample.trees, propensity.trees_)
        self.never_negative_ = bool(sample.outcome.min() >= 0)
        self._learn(sample, seed, lambda done: progress(_OVERLAP_SHARE + (1 - _OVERLAP_SHARE) * done))

    def _sample(self, units: Units) -> Sample:
        outcome = units.tree_outcomes(self.composition)
        # A run that was cut short counts at its bound: dropping it would hide the largest effects.
        outcome = np.where(np.isnan(outcome), units.at_least, outcome)
        measured = np.flatnonzero(~np.isnan(outcome) & (units.tree_arm != NO_ARM))
        for arm in (0, 1):
            if arm not in units.tree_arm[measured]:
                needed = "its root" if composition_named(self.composition).feeds_inputs else "every component"
                raise InputError(
                    f"No unit under treatment {arm} has a whole outcome: a unit_outcome, or an outcome for {needed}."
                )
        flattening = Flattening.learn(units)
        if len(units.tree_unit) * len(flattening.names) > MAX_FLAT_CELLS:
            raise LimitError(
                f"Flattened, these units have {len(units.tree_unit):,} rows of {len(flattening.names):,} columns; "
                f"the limit for a unitary model is {MAX_FLAT_CELLS:,} cells. Use fewer units or covariates."
            )
        flat = FlatFeatures(flattening, paired=False).trees(units)
        control, treated = flat[units.tree_of[:, 0]], flat[units.tree_of[:, 1]]
        self.features_ = FlatFeatures(flattening, paired=bool((control != treated).any()))
        unit = units.tree_unit[measured]
        return Sample(
            units.take_trees(measured),
            flat[measured],
            self.features_.both(control[unit], treated[unit]),
            ~units.other_arm_unknown[unit],
            units.tree_arm[measured],
            outcome[measured],
        )

    def _predict(self, units: Units, interval: Interval) -> pd.DataFrame:
        self.support_.check_columns(units)
        step = max(1, _CELLS_AT_ONCE // max(self.support_.propensity.n_features, 500))
        parts = (units.take(slice(start, start + step)) for start in range(0, len(units), step))
        return pd.concat([self._predict_part(part, interval) for part in parts])

    def _predict_part(self, units: Units, interval: Interval) -> pd.DataFrame:
        vectors = self.features_.trees(units)
        under = vectors[units.tree_of[:, 0]], vectors[units.tree_of[:, 1]]
        both = self.features_.both(*under)
        flat = Flat(units, under, both, self.support_.propensity.predict(both))
        estimate = self._estimate(flat)
        effect, margin = estimate.y1 - estimate.y0, estimate.margin if interval == "mean" else np.nan
        # Outcomes such as times cannot be negative. Lifting both leaves the method's effect as it is.
        lift = np.maximum(-np.minimum(estimate.y0, estimate.y1), 0) if self.never_negative_ else 0.0
        notes = self.support_.notes(units, self.features_.flattening.encoding, flat.propensity)
        if not self.features_.paired:
            notes[(notes == "") & (under[0] != under[1]).any(axis=1)] = (
                "Unsupported: the unit's trees differ between the arms, and no training unit's did."
            )
        notes[np.isnan(effect)] = "Missing: the unit lacks the covariate that this model rests on."
        columns = {"y0": estimate.y0 + lift, "y1": estimate.y1 + lift, "effect": effect}
        return pd.DataFrame(columns | {"lower": effect - margin, "upper": effect + margin, "note": notes})
