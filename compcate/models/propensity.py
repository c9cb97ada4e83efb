"""Which whole units had a chance of either arm in training, in a form that a model file can hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compcate.arrays import FloatArray
from compcate.units import Flattening, Units

LEAST_PROPENSITY = 0.05
"""A case lacks overlap where either arm's chance is below this."""

_CELLS_AT_ONCE = 20_000_000


def unit_features(units: Units, flattening: Flattening) -> FloatArray:
    """(units, columns) the flat vector, depth, size and covariate totals, all of the tree before treatment."""
    before = units.under(0)
    values = np.nan_to_num(flattening.encoding.apply(before))
    totals = [np.bincount(before.tree, column, len(before)) for column in values.T]
    return np.column_stack([flattening.trees(before), before.unit_depth, before.tree_size, *totals])


def with_overlap_notes(note: pd.Series, propensity: pd.Series) -> pd.Series:
    """The units' notes, with a sentence added where one arm's chance is too small."""
    note = note.fillna("").astype("str")
    for arm, chance in enumerate((1 - propensity, propensity)):
        lacking = (chance < LEAST_PROPENSITY) & ~note.str.contains("No overlap:", regex=False)
        words = f"No overlap: hardly any training unit like this one had treatment {arm}."
        note = note.mask(lacking, (note + " " + words).str.strip())
    return note


@dataclass(frozen=True, eq=False)
class UnitOverlap:
    """Boosted trees for the chance of treatment, as LightGBM's text. With none, every unit has the `share` treated."""

    flattening: Flattening
    boosters: list[NDArray[np.uint8]]
    share: float

    @cached_property
    def _models(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text.tobytes().decode()) for text in self.boosters]

    def propensity(self, units: Units) -> pd.Series:
        """By unit id, the chance that each would have been treated, had it been among the training units."""
        chance = np.full(len(units), self.share)
        step = max(1, _CELLS_AT_ONCE // len(self.flattening.names))
        for start in range(0, len(units) if self.boosters else 0, step):
            features = unit_features(units.take(slice(start, start + step)), self.flattening)
            chance[start : start + step] = np.mean([m.predict(features, num_threads=1) for m in self._models], axis=0)
        return pd.Series(chance, index=units.ids, name="propensity")
