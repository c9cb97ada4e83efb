"""The interface that every estimator of per-unit effects has."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from compcate.errors import InputError, quoted
from compcate.io.files import write_bytes
from compcate.models import storage
from compcate.models.propensity import UnitOverlap, with_overlap_notes
from compcate.units import COMPOSITIONS, NUMBERED_ARMS, CompositionLike, Units

Progress = Callable[[float], None]
"""Called often with the fraction done. An exception that it raises cancels the fit."""

Interval = Literal["mean", "run"]
"""What a 90% interval is for: the expected effect on units like this one, or one measured run under each arm."""

COLUMNS = ["y0", "y1", "effect", "lower", "upper", "note"]


def no_progress(fraction: float) -> None:
    """The default `Progress`."""


class Estimator(BaseEstimator, ABC):
    """Settings go in the constructor. What `fit` learns is kept in attributes that end in `_`, which `save` stores."""

    composition: CompositionLike
    random_state: int | None
    arm_labels_: Sequence[str] = NUMBERED_ARMS
    about_ = storage.About()  # set it after `fit`, and `save` keeps it
    overlap_: UnitOverlap | None = None  # set it after `fit`, and `predict` also flags whole units without overlap

    @property
    def arm_labels(self) -> tuple[str, str]:
        """Control and treated, as the training table named them."""
        return self.arm_labels_[0], self.arm_labels_[1]

    @abstractmethod
    def _fit(self, units: Units, progress: Progress) -> None:
        """Learn from units in a canonical order, of which both arms have some measured."""

    @abstractmethod
    def _predict(self, units: Units, interval: Interval) -> pd.DataFrame:
        """A row per unit with `COLUMNS`, from units that carry no outcomes."""

    def fit(self, units: Units, progress: Progress = no_progress) -> Self:
        _require_units(units)
        if self.composition not in COMPOSITIONS:
            raise InputError(f"composition is {quoted(self.composition)}; it must be hierarchical or additive.")
        arms = np.unique(units.tree_arm[units.measured])
        if not len(arms):
            raise InputError("No unit has both a treatment and an outcome, so there is nothing to learn from.")
        if len(arms) == 1:
            raise InputError(
                f"Every measured unit has treatment {arms[0]}, from unit {quoted(units.ids[0])} on. "
                "An effect needs outcomes under both arms."
            )
        learner = copy.copy(self)  # a fit that fails or is cancelled leaves this model as it was
        learner._fit(units.take(np.unique(units.tree_unit[units.measured])).sorted(), progress)
        learner.arm_labels_, learner.overlap_ = units.arm_labels, None
        self.__dict__ = dict(vars(learner))
        progress(1.0)
        return self

    def predict(self, units: Units, interval: Interval = "mean") -> pd.DataFrame:
        """By unit id: `y0`, `y1`, `effect`, its 90% interval from `lower` to `upper`, and a `note` on any doubt."""
        check_is_fitted(self)
        _require_units(units)
        if interval not in ("mean", "run"):
            raise InputError(f"interval is {quoted(interval)}; it must be mean or run.")
        arm_matters = len(units.tree_unit) > len(units) or units.other_arm_unknown.any()
        if arm_matters and units.arm_labels[0].casefold() == self.arm_labels[1].casefold():
            raise InputError(
                f"The model was trained with {quoted(self.arm_labels[0])} as control, "
                f"and these units were read with {quoted(units.arm_labels[0])}."
            )
        if not len(units):
            return pd.DataFrame(index=units.ids, columns=COLUMNS, dtype=float).astype({"note": "str"})
        result = self._predict(units.without_outcomes(), interval)[COLUMNS].set_axis(units.ids)
        for arm in (0, 1):
            unknown = units.other_arm_unknown & (units.tree_arm[units.tree_of[:, 0]] != arm)
            result.loc[unknown, [f"y{arm}", "effect", "lower", "upper"]] = np.nan
            result.loc[unknown, "note"] = f"Missing: the unit's tree under treatment {arm} is not known."
        if self.overlap_:
            result["note"] = with_overlap_notes(result["note"], self.overlap_.propensity(units))
        return result

    def effect(self, units: Units) -> pd.Series:
        """Arm 1 minus arm 0, by unit id."""
        return self.predict(units)["effect"]

    def effect_interval(self, units: Units, interval: Interval = "mean") -> pd.DataFrame:
        """`lower` and `upper` of a 90% interval, by unit id."""
        return self.predict(units, interval)[["lower", "upper"]]

    def to_bytes(self) -> bytes:
        check_is_fitted(self)
        return storage.pack(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one versioned file, atomically. `compcate.load_model` opens it."""
        write_bytes(path, self.to_bytes())


def _require_units(units: object) -> None:
    if not isinstance(units, Units):
        raise InputError(f"Expected Units, not {type(units).__name__}. Use compcate.read_units or Units.from_pandas.")
