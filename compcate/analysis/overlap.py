"""Overlap: whether both arms hold cases like a given unit, or like a given component."""

from collections.abc import Callable
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.errors import InputError
from compcate.models.propensity import LEAST_PROPENSITY, UnitOverlap, unit_features, with_overlap_notes
from compcate.units import Flattening, Units
from compcate.units.covariates import Encoding

_FOLDS = 4
_MOST_ROWS = 20_000  # to learn from; all are scored
_MOST_CELLS = 50_000_000


def _least_gain(iteration: int) -> float:
    """Chance alone seldom gains 4, so a fair coin stops early. A small group in one arm needs less later."""
    return 4.0 if iteration < 5 else 2.5


_BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.25,
    "max_delta_step": 2.0,
    "num_leaves": 4,
    "max_bin": 63,
    "lambda_l2": 1.0,
    "min_gain_to_split": _least_gain(0),
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True, eq=False)
class Overlap:
    """How well each arm covers the units and the classes. Propensities are cross-fitted."""

    units: pd.DataFrame  # a row per measured run, by unit id: `treatment`, `propensity`, `supported`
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
    units: Units, *, seed: int = 0, progress: Callable[[float], None] = lambda fraction: None
) -> Overlap:
    """Overlap of whole units, as unitary models need it, and of each class on its own covariates and inputs."""
    trees = _measured_trees(units)
    unit, arm = units.tree_unit[trees], units.tree_arm[trees]
    features = _unit_features(units, units)[unit]
    propensity, _ = _cross_fit(features, arm, unit, seed, lambda fraction: progress(fraction / 2))
    by_unit = {"treatment": arm, "propensity": propensity, "supported": supported(propensity)}
    classes = _class_overlap(units.take_trees(trees), seed, lambda fraction: progress((1 + fraction) / 2))
    return Overlap(pd.DataFrame(by_unit, index=units.ids[unit]), classes)


def learn_overlap(train: Units, *, seed: int = 0) -> UnitOverlap:
    """The chance of treatment as a model for new units, which an estimator's `overlap_` can keep."""
    flattening, trees = Flattening.learn(train.under(0), by_depth=False), _measured_trees(train)
    most = min(_MOST_ROWS, _MOST_CELLS // len(flattening.names))
    if len(trees) > most:
        trees = np.sort(np.random.default_rng(seed).permutation(trees)[:most])
    (distinct, unit), arm = np.unique(train.tree_unit[trees], return_inverse=True), train.tree_arm[trees]
    _, boosters = _cross_fit(unit_features(train.take(distinct), flattening)[unit], arm, unit, seed, lambda done: None)
    texts = [np.frombuffer(booster.model_to_string().encode(), np.uint8) for booster in boosters]
    return UnitOverlap(flattening, texts, float(arm.mean()))


def propensity_of(new: Units, train: Units, *, seed: int = 0) -> pd.Series:
    """By unit id, the chance that each `new` unit would have been treated, had it been among the `train` units."""
    return learn_overlap(train, seed=seed).propensity(new)


def chance_of(event: BoolArray, units: Units, *, seed: int = 0) -> FloatArray:
    """(units,) the cross-fitted chance of an event, such as being measured under an arm, from before treatment."""
    unit = np.arange(len(units))
    return _cross_fit(_unit_features(units, units), event.astype(np.int64), unit, seed, lambda fraction: None)[0]


def flag_unsupported(
    predictions: pd.DataFrame, units: Units, *, seed: int = 0, overlap: Overlap | None = None
) -> pd.DataFrame:
    """A model's predictions for the `units` that it learned from, with a `note` on each that lacks overlap."""
    measured = (overlap or measure_overlap(units, seed=seed)).units
    propensity = measured["propensity"][~measured.index.duplicated()]
    others = ~units.ids.isin(propensity.index)
    if others.any():
        propensity = pd.concat([propensity, propensity_of(units.take(others), units, seed=seed)])
    return predictions.assign(note=with_overlap_notes(predictions["note"], propensity.reindex(predictions.index)))


def _measured_trees(units: Units) -> IntArray:
    if not units.measured.any():
        raise InputError("No unit has both a treatment and an outcome, so there is no overlap to measure.")
    return np.flatnonzero(units.measured)


def _unit_features(units: Units, train: Units) -> FloatArray:
    return unit_features(units, Flattening.learn(train.under(0), by_depth=False))


def _class_overlap(runs: Units, seed: int, progress: Callable[[float], None]) -> pd.DataFrame:
    features = np.column_stack([Encoding.learn(runs).apply(runs), runs.input_count])
    present, found = np.unique(runs.component), []
    for done, code in enumerate(present):
        progress(done / len(present))
        rows = np.flatnonzero(runs.component == code)
        arm = runs.arm[rows]
        propensity, _ = _cross_fit(features[rows], arm, runs.unit[rows], seed, lambda fraction: None)
        found.append((int((arm == 0).sum()), int(arm.sum()), 1 - supported(propensity).mean()))
    names = pd.Index([runs.classes[code] for code in present], name="component")
    return pd.DataFrame(found, index=names, columns=["control", "treated", "unsupported"])


def _cross_fit(
    features: FloatArray, arm: IntArray, unit: IntArray, seed: int, progress: Callable[[float], None]
) -> tuple[FloatArray, list[lightgbm.Booster]]:
    """Each row's chance of treatment, from boosted trees that never saw its unit, and those trees, if any."""
    rng = np.random.default_rng(seed)
    codes, distinct = pd.factorize(unit)
    if len(distinct) < 3 * _FOLDS or arm.min() == arm.max():
        return np.full(len(arm), arm.mean()), []
    fold = (rng.permutation(len(distinct)) % _FOLDS)[codes]
    used = rng.permutation(len(arm))[:_MOST_ROWS]
    settings = _BOOSTING | {"min_data_in_leaf": int(np.clip(len(used) // 20, 5, 40))}
    folds = [(np.flatnonzero(fold[used] != held), np.flatnonzero(fold[used] == held)) for held in range(_FOLDS)]
    rounds = 60
    boosters = lightgbm.cv(
        settings,
        lightgbm.Dataset(features[used], arm[used], params=settings),
        rounds,
        folds=folds,
        callbacks=[
            lightgbm.reset_parameter(min_gain_to_split=_least_gain),
            lightgbm.early_stopping(4, verbose=False),
            lambda state: progress(state.iteration / rounds),
        ],
        return_cvbooster=True,
    )["cvbooster"].boosters  # type: ignore[union-attr]
    propensity = np.empty(len(arm))
    for held in range(_FOLDS):
        propensity[fold == held] = boosters[held].predict(features[fold == held], num_threads=1)
    return propensity, boosters
