"""Other people's estimators behind our interface: subclasses of ours, EconML's, and scikit-learn's regressors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier

from compcate.arrays import FloatArray
from compcate.errors import InputError
from compcate.models.contrast import Contrast
from compcate.models.estimator import Estimator
from compcate.models.question import Question
from compcate.models.unitary.base import ArmOutcomes, Sample, UnitaryModel
from compcate.models.unitary.features import FlatUnits
from compcate.models.unitary.forest import QUICK_TREES, Forest
from compcate.progress import Progress
from compcate.units import CompositionLike


def adopted(given: Any, name: str) -> Estimator:
    """An unfitted `Estimator` that stands for `given`. A class or a function is first called without arguments."""
    if isinstance(given, type) or (callable(given) and not hasattr(given, "fit")):
        with _blamed(name, "when called without arguments"):
            given = given()
    if not hasattr(given, "fit") or not (hasattr(given, "effect") or hasattr(given, "predict")):
        raise InputError(
            f"{name} is a {type(given).__name__}, not an estimator. It needs fit(Y, T, X=) and effect(X) as in EconML, "
            "or fit(X, y) and predict(X) as in scikit-learn, or to be a compcate.Estimator."
        )
    with _blamed(name, "when copied"):
        given = clone(given, safe=False)
    if isinstance(given, Estimator):
        return given
    return (EffectLearner if hasattr(given, "effect") else OutcomeLearner)(given, name)


@contextmanager
def _blamed(name: str, step: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"{name} failed {step}. {type(error).__name__}: {error}") from error


def _settle(part: Any, seed: int, seen: set[int]) -> None:
    """Fill in each `random_state` and `n_jobs` that is None, in an estimator and in those that it holds.

    To LightGBM, None means every core, where to scikit-learn it means one already.
    """
    if id(part) in seen or isinstance(part, type):
        return
    seen.add(id(part))
    if hasattr(part, "fit") and hasattr(part, "__dict__"):
        if vars(part).get("random_state", seed) is None:
            part.random_state = seed
        if vars(part).get("n_jobs", 1) is None and not type(part).__module__.startswith("sklearn."):
            part.n_jobs = 1
        part = vars(part)
    if isinstance(part, dict | list | tuple):
        for inner in part.values() if isinstance(part, dict) else part:
            _settle(inner, seed, seen)


class _Wrapper(UnitaryModel):
    """Fits copies of `learner` to the flat vectors that our own unitary models get."""

    def __init__(
        self,
        learner: BaseEstimator,
        name: str,
        composition: CompositionLike = "hierarchical",
        random_state: int | None = 0,
        *,
        quick: bool = False,
    ) -> None:
        super().__init__(composition, random_state, quick=quick)
        self.learner, self.name = learner, name

    def _fitted(self, seed: int, *data: Any, **more: Any) -> Any:
        with _blamed(self.name, "in fit"):
            learner = clone(self.learner, safe=False)
            _settle(learner, seed, set())
            learner.fit(*data, **more)
        return learner

    def _column(self, values: Any, rows: int) -> FloatArray:
        if np.size(values) != rows:
            raise ValueError(f"It gave the shape {np.shape(values)} for {rows:,} units; each needs one number.")
        return np.asarray(values, float).ravel()


class OutcomeLearner(_Wrapper):
    """A T-learner: a copy of a scikit-learn regressor learns each arm's outcome from that arm's trees."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        self.learners_ = []
        for arm in range(sample.arms):
            own = sample.arm == arm
            self.learners_.append(self._fitted(seed, sample.own[own].astype(float), sample.outcome[own]))
            progress((arm + 1) / sample.arms)

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        means = []
        for arm, learner in enumerate(self.learners_):
            x = flat.under(arm).astype(float)
            with _blamed(self.name, "in predict"):
                chances = isinstance(learner, BaseEstimator) and is_classifier(learner)
                mean = learner.predict_proba(x) @ learner.classes_ if chances else learner.predict(x)
                means.append(self._column(mean, len(x)))
        return ArmOutcomes(np.column_stack(means))


class EffectLearner(_Wrapper):
    """A copy of an EconML estimator learns each arm against the control, so its treatment is always 0 or 1.

    It gives effects only. A small forest learns `y0` from the outcomes with those effects taken out.
    """

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        known = sample.all_known
        x, arm, outcome = (
            sample.flat.all_arms[sample.unit[known]].astype(float),
            sample.arm[known],
            sample.outcome[known],
        )
        if len(np.unique(arm)) < sample.arms:
            raise InputError(f"{self.name} needs measured units in each arm whose tree is known under every arm.")
        # Several arms' trees make thousands of columns, of which most are constant or repeat another.
        distinct = np.sort(np.unique(x, axis=1, return_index=True)[1])
        self.columns_ = distinct[np.ptp(x[:, distinct], axis=0) > 0] if np.ptp(x, axis=0).any() else distinct[:1]
        x, self.learners_ = x[:, self.columns_], []
        for treated in range(1, sample.arms):
            own = np.isin(arm, [0, treated])
            self.learners_.append(self._fitted(seed, outcome[own], np.sign(arm[own]), X=x[own]))
            progress(0.9 * treated / (sample.arms - 1))
        untreated = outcome - np.nan_to_num(self._effects(x)[np.arange(len(x)), arm], posinf=0, neginf=0)
        self.control_ = Forest(lambda trees: None, seed, ((5, 0.5),), QUICK_TREES).fit(x, untreated).trees_

    def _effects(self, x: FloatArray) -> FloatArray:
        """(units, arms) against the control."""
        with _blamed(self.name, "in effect"):
            return np.column_stack(
                [np.zeros(len(x)), *(self._column(each.effect(x), len(x)) for each in self.learners_)]
            )

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        x = flat.all_arms[:, self.columns_].astype(float)
        return ArmOutcomes(self.control_.predict(x)[:, None] + self._effects(x))

    def _contrasts_of_part(self, question: Question) -> list[Contrast]:
        contrasts = super()._contrasts_of_part(question)
        x = self.features_.of(question.units).all_arms[:, self.columns_].astype(float)
        for place, (control, treated) in enumerate(question.pairs):
            if question.interval == "mean" and 0 in (control, treated):
                lower, upper = self._interval(self.learners_[control + treated - 1], x)
                lower, upper = (-upper, -lower) if control else (lower, upper)
                contrasts[place] = replace(contrasts[place], lower=lower, upper=upper)
        return contrasts

    def _interval(self, learner: Any, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        with _blamed(self.name, "in effect_interval"):
            try:
                lower, upper = learner.effect_interval(x, alpha=0.1)
            except (AttributeError, NotImplementedError):  # how EconML says that it has no intervals
                lower = upper = np.full(len(x), np.nan)
            return self._column(lower, len(x)), self._column(upper, len(x))
