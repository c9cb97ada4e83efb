"""Overlap: whether both arms hold cases like a given unit, or like a given component."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray
from compcate.errors import InputError
from compcate.models.propensity import LEAST_PROPENSITY, ArmChances, Propensity, arms_seen, lacks_overlap
from compcate.progress import Progress, no_progress
from compcate.units import Units
from compcate.units.covariates import Encoding


@dataclass(frozen=True, eq=False)
class Overlap:
    """How well the control and one treated arm cover the units and the classes. Propensities are cross-fitted.

    Of the two arms, `treatment` and `propensity` say which a run had and how likely the treated one was.
    """

    units: pd.DataFrame  # by unit id, a row for each arm measured: `treatment`, `propensity`, `supported`
    classes: pd.DataFrame  # by class: components seen in `control` and `treated`, and the share `unsupported`

    @property
    def unsupported(self) -> pd.Index:
        """The ids of the units without overlap."""
        return self.units.index[~self.units["supported"]].unique()

    @property
    def unsupported_units(self) -> float:
        """As a share of all."""
        return 1 - float(self.units["supported"].mean())

    @property
    def unsupported_components(self) -> float:
        """As a share of all."""
        return float(np.average(self.classes["unsupported"], weights=self.classes["control"] + self.classes["treated"]))


def supported(propensity: FloatArray) -> BoolArray:
    return (propensity >= LEAST_PROPENSITY) & (propensity <= 1 - LEAST_PROPENSITY)


def measure_overlap(
    units: Units, *, control: int = 0, treated: int = 1, seed: int = 0, progress: Progress = no_progress
) -> Overlap:
    """Overlap of whole units, as unitary models need it, and of each class on its own covariates and inputs."""
    return overlap_by_arm(units, control=control, seed=seed, progress=progress)[treated]


def overlap_by_arm(
    units: Units,
    *,
    control: int = 0,
    seed: int = 0,
    progress: Progress = no_progress,
    by_unit: FloatArray | None = None,
) -> dict[int, Overlap]:
    """The same for every arm against the control, from one set of fits. `by_unit` is units' chances, if at hand."""
    if not units.measured.any():
        raise InputError("No unit has both a treatment and an outcome, so there is no overlap to measure.")
    units = units.take(np.unique(units.tree_unit[units.measured]))
    seen, runs = arms_seen(units), units.take_trees(np.flatnonzero(units.measured))
    if by_unit is None:
        by_unit = Propensity.cross_fit(units, seen, seed=seed)[1]
    by_row = _component_chances(runs, seed, lambda fraction: progress((1 + fraction) / 2))
    pairs = {arm: [control, arm] for arm in range(units.n_arms) if arm != control}
    return {
        arm: Overlap(_by_unit(units, seen, by_unit, pair), _by_class(runs, by_row, pair)) for arm, pair in pairs.items()
    }


def learn_overlap(train: Units, *, seed: int = 0) -> Propensity:
    """The propensity model that `fit` keeps in an estimator's `overlap_`."""
    return Propensity.learn(train.sorted(), seed=seed)


def propensity_of(new: Units, train: Units, *, control: int = 0, treated: int = 1, seed: int = 0) -> pd.Series:
    """By unit id, the chance that each `new` unit would have been treated, had it been among the `train` units."""
    chances = learn_overlap(train, seed=seed).chances(new)
    return pd.Series(_treated_share(chances[:, [control, treated]]), new.ids, name="propensity")


def _treated_share(pair: FloatArray) -> FloatArray:
    return np.divide(pair[:, 1], pair.sum(axis=1), out=np.full(len(pair), 0.5), where=pair.sum(axis=1) > 0)


def _component_chances(runs: Units, seed: int, progress: Progress) -> FloatArray:
    """(rows, arms) from a model for each class."""
    features = np.column_stack([Encoding.learn(runs).apply(runs), runs.input_count])
    seen, present = runs.arm[:, None] == np.arange(runs.n_arms), np.unique(runs.component)
    chances = np.empty(seen.shape)
    for done, code in enumerate(present):
        progress(done / len(present))
        rows = np.flatnonzero(runs.component == code)
        own = features[rows][:, ~np.isnan(features[rows]).all(axis=0)]
        chances[rows] = ArmChances.cross_fit(own, seen[rows], group=runs.unit[rows], seed=seed)[1]
    return chances


def _by_unit(units: Units, seen: BoolArray, chances: FloatArray, pair: list[int]) -> pd.DataFrame:
    unit, side = np.nonzero(seen[:, pair])
    lacking = np.asarray(lacks_overlap(chances)[:, pair].any(axis=1) & ~seen[:, pair].all(axis=1))
    columns = {"treatment": side, "propensity": _treated_share(chances[:, pair])[unit], "supported": ~lacking[unit]}
    return pd.DataFrame(columns, units.ids[unit])


def _by_class(runs: Units, chances: FloatArray, pair: list[int]) -> pd.DataFrame:
    columns = {
        "component": np.array(runs.classes, object)[runs.component],
        "control": runs.arm == pair[0],
        "treated": runs.arm == pair[1],
        "unsupported": lacks_overlap(chances)[:, pair].any(axis=1),
    }
    by_class = pd.DataFrame(columns)[np.isin(runs.arm, pair)].groupby("component")
    return by_class.agg({"control": "sum", "treated": "sum", "unsupported": "mean"})
