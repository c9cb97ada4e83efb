"""What every estimator promises, as checks that anyone can run on their own."""

import copy
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

from compcate.errors import CompcateWarning, InputError, quoted
from compcate.models import Model, model_entry
from compcate.models.contrast import NUMBERS
from compcate.models.estimator import Estimator
from compcate.units import Units

_COLUMNS = ["unit_id", "node_id", "parent_id", "component", "treatment", "outcome", "cost", "disk"]
_SEED = 3


def world(size: int, seed: int) -> pd.DataFrame:
    """Both arms of a join over one or two scans. Treatment halves every component's time."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(size):
        for node in range(rng.integers(2, 4)):
            cost, disk = rng.uniform(1, 9), rng.choice(["fast", "slow"])
            place = (f"unit-{seed}-{unit}", f"n{node}", "n0" if node else "", "scan" if node else "join")
            rows += [(*place, arm, cost / (1 + arm) + rng.normal(0, 0.1), cost, disk) for arm in (0, 1)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def scrambled(frame: pd.DataFrame) -> Units:
    return Units.from_pandas(frame.sample(frac=1, random_state=0)[frame.columns[::-1]])


class Subject:
    """An estimator under test, with the one fit that most promises share. `settings` are passed to it."""

    def __init__(self, model: Model, **settings: Any) -> None:
        self._entry, self._settings = model_entry(model), {"composition": "additive", "random_state": _SEED} | settings
        self.train = Units.from_pandas(world(160, 0)).observe(np.arange(160) % 2)
        self.table = world(40, 1)
        self.test = Units.from_pandas(self.table)
        self.fractions: list[float] = []

    def new(self) -> Estimator:
        return self._entry.make(**self._settings)

    @cached_property
    def model(self) -> Estimator:
        return self.new().fit(self.train, self.fractions.append)

    @cached_property
    def result(self) -> pd.DataFrame:
        return self.model.predict(self.test)


Promise = Callable[[Subject], None]
PROMISES: dict[str, Promise] = {}


def _promise(check: Promise) -> Promise:
    PROMISES[check.__name__] = check
    return check


def check_estimator(model: Model, *, skip: Collection[str] = (), **settings: Any) -> None:
    """Raise an `AssertionError` that names each promise that the model breaks. `skip` lists names in `PROMISES`."""
    for name in sorted(set(skip) - PROMISES.keys()):
        raise InputError(f"There is no promise {quoted(name)}. Choose from: {', '.join(PROMISES)}.")
    subject, broken = Subject(model, **settings), []
    _ = subject.result  # if even this fails, its own error says the most
    for name, promise in PROMISES.items():
        if name not in skip:
            try:
                with warnings.catch_warnings(action="ignore", category=CompcateWarning):
                    promise(subject)
            except Exception as error:
                broken.append(f"{name}: {str(error).strip().partition(chr(10))[0][:200]}")
    if broken:
        raise AssertionError("\n".join([f"{len(broken)} of {len(PROMISES)} promises are broken.", *broken]))


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _close(left: pd.DataFrame, right: pd.DataFrame) -> None:
    assert_frame_equal(left, right, atol=1e-4, rtol=1e-4)


def _refusal(call: Callable[..., object], *arguments: Any) -> str:
    try:
        call(*arguments)
    except InputError as error:
        return str(error)
    return ""


@_promise
def a_simple_effect_is_recovered(subject: Subject) -> None:
    costs, effect = subject.table.groupby("unit_id", sort=False)["cost"], subject.result["effect"]
    truth = -costs.sum() / 4 if subject.model.composition == "additive" else -costs.first() / 2
    _require(abs(effect.mean() / truth.mean() - 1) < 0.15, f"The mean is {effect.mean():.3g}, not {truth.mean():.3g}.")
    _require(((effect - truth) ** 2).mean() < 0.5 * truth.var(), "It explains under half of how the effects vary.")


@_promise
def each_unit_has_a_consistent_row(subject: Subject) -> None:
    result, model = subject.result, subject.model
    _require(list(result) == [*NUMBERS, "note"] and result.index.equals(subject.test.ids), "The table is misshapen.")
    _require(np.allclose(result["y1"] - result["y0"], result["effect"], rtol=0, atol=1e-4), "effect is not y1 - y0.")
    inside = (result["lower"] < result["effect"]) & (result["effect"] < result["upper"])
    _require(inside.all() or result[["lower", "upper"]].isna().all(axis=None), "An interval lacks its own effect.")
    _require((result["note"] == "").mean() > 0.9, "Ordinary units have notes.")
    _require(model.effect(subject.test).equals(result["effect"]), "A second prediction differs from the first.")
    assert_frame_equal(model.effect_interval(subject.test), result[["lower", "upper"]])


@_promise
def progress_rises_to_one(subject: Subject) -> None:
    _ = subject.model
    fractions = np.array(subject.fractions)
    _require(fractions[0] >= 0 and fractions[-1] == 1 and (np.diff(fractions) > -1e-9).all(), "It falls or passes 1.")


@_promise
def a_refit_in_another_order_gives_the_same_numbers(subject: Subject) -> None:
    """Neither an earlier fit, nor the order of rows and columns, nor a global random generator may matter."""
    refitted = copy.deepcopy(subject.model).fit(scrambled(subject.train.to_pandas()))
    _close(refitted.predict(subject.test), subject.result)


@_promise
def outcomes_of_the_units_to_predict_are_never_used(subject: Subject) -> None:
    poisoned = subject.table.assign(outcome=1e9, unit_outcome=-1e9, unit_outcome_at_least=5.0)
    assert_frame_equal(subject.model.predict(Units.from_pandas(poisoned)), subject.result, check_exact=True)


@_promise
def the_arm_that_a_single_tree_is_listed_under_does_not_matter(subject: Subject) -> None:
    for _, rows in subject.table.groupby("treatment"):
        _close(subject.model.predict(Units.from_pandas(rows)), subject.result)


@_promise
def the_order_of_rows_and_columns_does_not_matter(subject: Subject) -> None:
    _close(subject.model.predict(scrambled(subject.table.assign(unused=1.0))).loc[subject.test.ids], subject.result)


@_promise
def a_unit_gets_the_same_result_in_any_company(subject: Subject) -> None:
    for chosen in ([7], [30, 2, 11]):
        _close(subject.model.predict(subject.test.take(np.array(chosen))), subject.result.iloc[chosen])


@_promise
def no_units_give_no_rows(subject: Subject) -> None:
    assert_frame_equal(subject.model.predict(subject.test.take(slice(0))), subject.result.iloc[:0])


@_promise
def a_single_arm_is_refused(subject: Subject) -> None:
    for arm in (0, 1):
        said = _refusal(subject.new().fit, subject.train.take(np.arange(len(subject.train)) % 2 == arm))
        _require(f"treatment {arm}" in said and "both arms" in said, "It was fitted to one arm.")


@_promise
def an_unseen_class_is_noted_and_leaves_other_units_alone(subject: Subject) -> None:
    table = subject.table.copy()
    table.loc[(table["unit_id"] == subject.test.ids[0]) & (table["node_id"] == "n1"), "component"] = "archive"
    changed = subject.model.predict(Units.from_pandas(table))
    note = changed["note"].iloc[0]
    _require(note.startswith(("Missing", "Borrowed")) and "archive" in note, f"The note is {quoted(note)}.")
    _close(changed.iloc[1:], subject.result.iloc[1:])


@_promise
def a_unit_whose_other_tree_is_unknown_gets_no_effect(subject: Subject) -> None:
    lone = Units.from_pandas(subject.table[subject.table["treatment"] == 0])
    first = np.arange(len(lone)) == 0
    changed = subject.model.predict(replace(lone, other_arm_unknown=first))
    _require((changed["effect"].isna() == first).all() and changed["note"].iloc[0].startswith("Missing"), "It has one.")


@_promise
def a_covariate_that_is_absent_or_text_is_named(subject: Subject) -> None:
    for table in (subject.table.drop(columns="cost"), subject.table.assign(cost="high")):
        _require("cost" in _refusal(subject.model.predict, Units.from_pandas(table)), "No InputError names it.")
