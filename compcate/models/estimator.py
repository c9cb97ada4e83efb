"""The interface that every estimator of per-unit effects has."""

import copy
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.io.files import write_bytes
from compcate.models import storage
from compcate.models.choice import Better, arm_costs, choose
from compcate.models.contradictions import check_composition, check_not_copied
from compcate.models.contrast import NUMBERS, Contrast, Effects
from compcate.models.coverage import Coverage
from compcate.models.notes import Notes, overlap_notes
from compcate.models.propensity import KnowsChances, Propensity
from compcate.models.question import AS_GIVEN, Arm, Pair, Question
from compcate.models.question import Interval as Interval
from compcate.progress import Progress, no_progress
from compcate.units import MIXED, NUMBERED_ARMS, CompositionLike, Units, composition_named


class Estimator(BaseEstimator, ABC):
    """Settings go in the constructor. What `fit` learns is kept in attributes that end in `_`, which `save` stores."""

    composition: CompositionLike = "hierarchical"
    random_state: int | None = 0
    treats_parts: ClassVar[bool] = False  # whether it learns from and answers about runs that treat some parts only
    arm_labels_: Sequence[str] = NUMBERED_ARMS
    coverage_: Coverage | None = None  # of a model of whole units; one that treats parts keeps its own, by arm
    about_ = storage.About()  # set it after `fit`, and `save` keeps it
    overlap_: KnowsChances | None = None  # by which `predict` flags whole units without overlap

    @property
    def arm_labels(self) -> tuple[str, ...]:
        """The arms as the training table named them, control first."""
        return tuple(self.arm_labels_)

    @abstractmethod
    def _fit(self, units: Units, progress: Progress) -> None:
        """Learn from units in a canonical order, of which every arm has some measured."""

    def _predict(self, units: Units, interval: Interval) -> pd.DataFrame:
        """For a model of two arms: a row per unit with `y0`, `y1`, `effect`, `lower`, `upper` and `note`."""
        raise NotImplementedError(f"{type(self).__name__} must define _predict, or _contrasts for any number of arms.")

    def _contrasts(self, question: Question) -> list[Contrast]:
        """For a model of any number of arms, in place of `_predict`: a contrast for each of the question's pairs."""
        units = question.units
        if not units.ids.is_unique:  # the runs of one unit
            units = replace(units, ids=pd.Index(np.arange(len(units)), "str", name="unit_id"))
        table = self._predict(units, question.interval)
        if not isinstance(table, pd.DataFrame) or len(table) != len(units) or not {*NUMBERS, "note"} <= {*table}:
            raise InputError(
                f"{type(self).__name__}._predict must give a data frame with a row for each unit, and the columns "
                f"{', '.join(NUMBERS)} and note."
            )
        contrast = Contrast.from_pandas(table.loc[units.ids] if units.ids.isin(table.index).all() else table)
        return [contrast.reversed() if control else contrast for control, _ in question.pairs]

    def fit(self, units: Units, progress: Progress = no_progress, *, overlap: bool = True) -> Self:
        """`overlap=False` saves a little time where only the numbers matter: no unit then gets a No overlap note."""
        _require_units(units)
        composition = composition_named(self.composition)
        if units.n_arms > 2 and type(self)._contrasts is Estimator._contrasts:
            raise InputError(f"{type(self).__name__} compares two arms, and these units have {units.n_arms}.")
        if not self.treats_parts:
            units = units.whole_runs()
        self._check_arms(units)
        units = units.take(np.unique(units.tree_unit[units.measured])).sorted()
        if self.treats_parts or np.isnan(units.unit_outcome[units.measured]).any():
            check_composition(units, composition)
        check_not_copied(units, composition)
        learner = copy.copy(self)  # a fit that fails or is cancelled leaves this model as it was
        learner._fit(units, progress)
        learner.arm_labels_ = units.arm_labels
        learner.coverage_ = None if self.treats_parts else Coverage.of_measured(units)
        learner.overlap_ = Propensity.learn(units, seed=self.random_state or 0) if overlap else None
        self.__dict__ = dict(vars(learner))
        progress(1.0)
        return self

    def _check_arms(self, units: Units) -> None:
        seen, labels = np.unique(units.arm[units.measured[units.tree]]), units.arm_labels
        counted = "" if self.treats_parts else " This model learns only from runs with all parts under one arm."
        if not len(seen):
            raise InputError(
                f"No unit has both a treatment and an outcome, so there is nothing to learn from.{counted}"
            )
        if len(seen) == 1:
            raise InputError(
                f"Every measured unit has treatment {labels[seen[0]]}, from unit {quoted(units.ids[0])} on. "
                f"An effect needs outcomes under both arms.{counted}"
            )
        if len(seen) < len(labels):
            unseen = labels[np.setdiff1d(np.arange(len(labels)), seen)[0]]
            raise InputError(
                f"No unit has an outcome under treatment {quoted(unseen)}. "
                f"Measure some, or leave that arm's rows out.{counted}"
            )

    def predict(
        self,
        units: Units,
        interval: Interval = "mean",
        *,
        treated: Arm | None = None,
        control: Arm | None = None,
        as_given: bool = False,
    ) -> pd.DataFrame:
        """By unit id: `y0`, `y1`, `effect`, its 90% interval from `lower` to `upper`, and a `note` on any doubt.

        `y1` is under `treated` and `y0` under `control`, which is the model's unless given. With more than two arms
        and no `treated`, a unit has a row for each other `arm`. `as_given` gives a row for each run, with its
        `run_id` and `arm`, in which `y1` has each component under its own treatment.
        """
        return self.answer(self.question(units, interval, treated, control, as_given)).to_pandas()

    def question(
        self,
        units: Units,
        interval: Interval = "mean",
        treated: Arm | None = None,
        control: Arm | None = None,
        as_given: bool = False,
    ) -> Question:
        """The arguments of `predict`, checked against this model."""
        check_is_fitted(self)
        _require_units(units)
        return Question.of(units.with_arms(self.arm_labels).without_outcomes(), interval, treated, control, as_given)

    def answer(self, question: Question) -> Effects:
        """What `predict` gives, with its notes still values."""
        by_pair = Contrast.joined(self._checked_contrasts(question))
        by_unit = np.arange(len(question.keys)).reshape(len(question.pairs), -1).T.ravel()
        return Effects(question.keys, by_pair.take(by_unit))

    def _checked_contrasts(self, question: Question) -> list[Contrast]:
        """The model's contrasts, less what rests on an unknown tree, and with the notes on overlap."""
        units = question.units
        if not len(units):
            return [Contrast.of(np.zeros(0), np.zeros(0), 0.0, Notes.none(0))] * len(question.pairs)
        if self.coverage_:
            self.coverage_.check_columns(units)
        by_arm = question.as_given and not self.treats_parts
        found = [self._whole_runs_as_given(question)] if by_arm else self._contrasts(question)
        chance, contrasts = self.overlap_.chances(units) if self.overlap_ else None, []
        by_tree = self.coverage_ and self.coverage_.notes(units).gravest(units.tree, len(units.tree_unit))
        for pair, contrast in zip(question.pairs, found, strict=True):
            if by_tree:
                beyond = by_tree.take(question.trees(pair[0])) | by_tree.take(question.trees(pair[1]))
                contrast = replace(contrast, notes=contrast.notes | beyond.only(contrast.notes.code == 0))
            unknown = question.unknown_notes(pair[0]) | question.unknown_notes(pair[1])
            contrast = replace(
                contrast.blanked(*map(question.unknown, pair)), notes=contrast.notes.only(unknown.code == 0) | unknown
            )
            contrasts.append(
                contrast if chance is None else replace(contrast, overlap=_overlap(question, pair, chance))
            )
        return contrasts

    def _whole_runs_as_given(self, question: Question) -> Contrast:
        units, control = question.units, question.pairs[0][0]
        own = units.tree_arm[question.trees(AS_GIVEN)]
        if (own == MIXED).any():
            raise InputError(
                f"{units.place(units.root[units.tree_arm.argmin()])}: this run treats some parts only, and this model "
                "knows only whole units. Fit a compositional model."
            )
        parts = []
        for arm in np.unique(own).tolist():
            pair = (control, arm if arm != control else int(control == 0))
            part = self._contrasts(replace(question, units=units.take(own == arm), pairs=[pair]))[0]
            parts.append(part if arm != control else Contrast.of(part.y0, part.y0, 0.0, part.notes))
        return Contrast.joined(parts).take(np.argsort(own, kind="stable").argsort())

    def effect(self, units: Units, *, treated: Arm | None = None, control: Arm | None = None) -> pd.Series:
        """`treated` minus `control`, by unit id; with more than two arms and no `treated`, by unit id and arm."""
        return _by_arm(self.predict(units, treated=treated, control=control))["effect"]

    def effect_interval(
        self, units: Units, interval: Interval = "mean", *, treated: Arm | None = None, control: Arm | None = None
    ) -> pd.DataFrame:
        """`lower` and `upper` of a 90% interval, indexed as `effect` is."""
        return _by_arm(self.predict(units, interval, treated=treated, control=control))[["lower", "upper"]]

    def best_arm(
        self, units: Units, better: Better, costs: Mapping[str, float] | None = None, *, control: Arm | None = None
    ) -> pd.DataFrame:
        """By unit id: the `arm` to choose, the `chance` that it is the best, and its `gain` over the control.

        `better` says whether "more" or "less" of the outcome is. `costs` are by label, in the outcome's unit. The
        control stays unless another arm pays with a chance of two in three. `lower` and `upper` hold the gain's 90%
        interval, `y_LABEL` the outcome under each arm, and `note` any doubt.
        """
        if better not in ("more", "less"):
            raise InputError(f"better is {quoted(better)}; it must be more or less.")
        question, cost = self.question(units, control=control), arm_costs(self.arm_labels, costs)
        pairs = [*question.pairs, *itertools.combinations([arm for _, arm in question.pairs], 2)]
        contrasts = dict(zip(pairs, self._checked_contrasts(replace(question, pairs=pairs)), strict=True))
        return choose(question.units, contrasts, pairs[0][0], better, cost)

    def require_savable(self) -> None:
        if not storage.has_kind(self):
            raise InputError(
                f"{getattr(self, 'name', type(self).__name__)} is not one of compcate's own models, so it cannot go in "
                "a model file, which holds no code. Fit it and predict with it in Python."
            )

    def to_bytes(self) -> bytes:
        self.require_savable()
        check_is_fitted(self)
        return storage.pack(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one versioned file, atomically. `compcate.load_model` opens it."""
        write_bytes(path, self.to_bytes())


def _overlap(question: Question, pair: Pair, chance: FloatArray) -> Notes:
    labels = question.units.arm_labels
    if not question.as_given:
        return overlap_notes(chance, list(pair), labels)
    notes, own = Notes.none(len(chance)), question.units.tree_arm[question.trees(AS_GIVEN)]
    for arm in range(len(labels)):
        notes |= overlap_notes(chance, [pair[0], arm], labels).only(own == arm)
    return notes


def _by_arm(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("arm", append=True) if "arm" in table else table


def _require_units(units: object) -> None:
    if not isinstance(units, Units):
        raise InputError(f"Expected Units, not {type(units).__name__}. Use compcate.read_units or Units.from_pandas.")
