"""What `predict` is asked: which arms to compare, on which trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, IntArray
from compcate.errors import InputError, quoted
from compcate.models.notes import UNKNOWN_TREE, Notes
from compcate.units import MIXED, NO_ARM, Units, arm_named

Interval = Literal["mean", "run"]
"""What a 90% interval is for: the expected effect on units like this one, or one measured run under each arm."""

Arm = str | int
"""An arm's label, or its number."""

Pair = tuple[int, int]
"""The arm of `y0` and the arm of `y1`."""

AS_GIVEN = MIXED
"""In a `Pair`: each row under its own arm."""

SEVERAL_ARMS = "by part"  # in the column `arm`, of a run that treats some parts only


@dataclass(frozen=True, eq=False)
class Question:
    """The answer has a row for each of `units` and, within it, for each of `pairs`."""

    units: Units  # numbered as the model's arms are, and without outcomes
    interval: Interval
    pairs: Sequence[Pair]
    keys: pd.DataFrame  # by unit id, the columns that tell a unit's rows of the answer apart

    @classmethod
    def of(
        cls, units: Units, interval: Interval, treated: Arm | None, control: Arm | None, as_given: bool
    ) -> "Question":
        if interval not in ("mean", "run"):
            raise InputError(f"interval is {quoted(interval)}; it must be mean or run.")
        labels = units.arm_labels
        base = 0 if control is None else arm_named(labels, control)
        if as_given:
            if treated is not None:
                raise InputError("Ask for one treated arm or for the arms as given, not both.")
            return cls._as_given(units, interval, base)
        others = [arm for arm in range(len(labels)) if arm != base] if treated is None else [arm_named(labels, treated)]
        if base in others:
            raise InputError(f"{quoted(labels[base])} is both the treated arm and the control. Name two arms.")
        keys = pd.DataFrame(index=units.ids.repeat(len(others)))
        if len(others) > 1:
            keys["arm"] = pd.array([labels[arm] for arm in others] * len(units), "str")
        return cls(units, interval, [(base, arm) for arm in others], keys)

    @classmethod
    def _as_given(cls, units: Units, interval: Interval, base: int) -> "Question":
        """Each run becomes a unit of two trees: the one that stands for the control, then its own."""
        if (units.arm == NO_ARM).any():
            row = int(units.arm.argmin())
            raise InputError(f"{units.place(row)}: has no treatment, so there is no outcome as given.")
        run, arm, unit = np.arange(len(units.tree_unit)), units.tree_arm, units.tree_unit
        control = units.tree_of[unit, base]
        before = np.where((arm >= 0) & (arm != base) & (arm[control] == base), control, run)
        both = units.take_trees(np.column_stack([before, run]).ravel())
        runs = replace(
            both,
            ids=units.ids[unit],
            tree_unit=run.repeat(2),
            other_arm_unknown=units.other_arm_unknown[unit] & (arm[before] != base),
        )
        named = np.where(arm == MIXED, SEVERAL_ARMS, np.array(units.arm_labels, object)[arm])
        keys = pd.DataFrame({"run_id": units.tree_run, "arm": named}, runs.ids, dtype="str")
        return cls(runs, interval, [(base, AS_GIVEN)], keys)

    @property
    def as_given(self) -> bool:
        return self.pairs[0][1] == AS_GIVEN

    @property
    def arms(self) -> list[int]:
        return sorted({arm for pair in self.pairs for arm in pair})

    def trees(self, arm: int) -> IntArray:
        """(units,) the tree that stands for each unit under one of `arms`."""
        return self.units.first_tree + (arm == AS_GIVEN) if self.as_given else self.units.tree_of[:, arm]

    def under(self, arm: int) -> Units:
        """Those trees, with each row's arm."""
        trees = self.units.take_trees(self.trees(arm))
        return trees if arm == AS_GIVEN else trees.with_tree_arms(arm)

    def unknown(self, arm: int) -> BoolArray:
        """(units,) where the unit's tree under this arm is not known."""
        return np.zeros(len(self.units), bool) if arm == AS_GIVEN else ~self.units.tree_known[:, arm]

    def unknown_notes(self, arm: int) -> Notes:
        return Notes.where(self.unknown(arm), UNKNOWN_TREE, arm=self.units.arm_labels[arm])


def with_unit_notes(components: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """A table of components in which each row also has its unit's note, so that no export loses the flag."""
    keys = ["unit_id", *predictions.columns.intersection(["run_id", "arm"])]
    notes = predictions.rename_axis("unit_id").reset_index()[[*keys, "note"]].drop_duplicates(keys)
    return components.assign(unit_note=components[keys].merge(notes, how="left", on=keys)["note"].array)
