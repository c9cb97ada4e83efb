"""`CompositionalModel`: its settings, and how they and the data decide the way it is trained."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from compcate.errors import InputError, quoted
from compcate.models.compositional import effects
from compcate.models.compositional.assembly import Assembly
from compcate.models.compositional.data.examples import Examples, usable_rows
from compcate.models.compositional.data.rows import Features
from compcate.models.compositional.fitted import Fitted
from compcate.models.compositional.stack import Stack
from compcate.models.compositional.support import ClassSupport
from compcate.models.compositional.threads import one_thread
from compcate.models.compositional.training.competition import LEARNERS, Learned, between, learn
from compcate.models.compositional.training.end_to_end import fit_end_to_end
from compcate.models.contrast import Contrast
from compcate.models.estimator import Estimator, Interval, Progress
from compcate.models.question import Arm, Question
from compcate.units import CompositionLike, Units

MEMBERS = 8


class CompositionalModel(Estimator):
    """Learns each component class once, and assembles a model for each unit along its tree.

    Parameters
    ----------
    composition
        "hierarchical": a component's outcome depends on its inputs', and the root's is the unit's.
        "additive": components do not depend on each other, and their sum is the unit's outcome.
    learner
        "auto" stacks splines, networks and boosting for each class by held-out error. Otherwise "neural", "spline",
        "linear", "boosting", "forest" or any scikit-learn regressor.
    component_covariates
        False hides components' own covariates: each class sees the flattened unit instead.
    component_outcomes
        False hides components' outcomes and trains networks end to end on units'. None uses what the data has.
    quick
        One member of one learner: several times faster, a little less accurate, and without intervals.
    """

    treats_parts = True

    def __init__(
        self,
        composition: CompositionLike = "hierarchical",
        *,
        learner: Any = "auto",
        component_covariates: bool = True,
        component_outcomes: bool | None = None,
        quick: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.composition = composition
        self.learner = learner
        self.component_covariates = component_covariates
        self.component_outcomes = component_outcomes
        self.quick = quick
        self.random_state = random_state

    @property
    def assembly(self) -> Assembly:
        """The fitted model, for questions about any trees under any arms."""
        check_is_fitted(self)
        return Assembly(self.fitted_)

    def component_effects(
        self,
        units: Units,
        interval: Interval = "mean",
        *,
        treated: Arm | None = None,
        control: Arm | None = None,
        as_given: bool = False,
    ) -> pd.DataFrame:
        """A row per component, in the order of `units.paired_components()`, with the columns of `predict`.

        `arms` says which of the unit's trees have the component: "both", "control" or "treated". Under an arm that
        lacks it, its outcome is 0 in an additive unit, so that effects add up to the unit's, and NaN in a hierarchy.
        """
        return effects.component_effects(self.fitted_, self.question(units, interval, treated, control, as_given))

    def learner_shares(self) -> pd.DataFrame:
        """For each class, the share that each learner has in its model."""
        check_is_fitted(self)
        stack, arm = self.fitted_.stack, self.fitted_.support.count.argmax(axis=1)[:-1]
        shares = stack.shares[:, np.arange(len(arm)), arm].T
        return pd.DataFrame(shares, pd.Index(self.fitted_.features.classes, name="component"), list(stack.learners))

    def _contrasts(self, question: Question) -> list[Contrast]:
        return effects.unit_effects(self.fitted_, question)

    def _fit(self, units: Units, progress: Progress) -> None:
        if not (is_regressor(self.learner) if isinstance(self.learner, BaseEstimator) else self.learner in LEARNERS):
            raise InputError(
                f"learner is {quoted(self.learner)}; it must be a scikit-learn regressor or one of "
                f"{', '.join(LEARNERS)}."
            )
        measured = units.take_trees(np.flatnonzero(units.measured))
        if self.component_outcomes is False:
            measured = measured.with_totals_only(self.composition)
        features = Features.learn(measured, self.composition == "hierarchical", self.component_covariates)
        rng, members = np.random.default_rng(self.random_state), 1 if self.quick else MEMBERS
        with one_thread():
            if self._trains_by_component(measured):
                measured = self._complete_cut_runs(measured, features, rng, between(progress, 0, 0.02))
                fitted = _by_component(measured, features, self.learner, members, rng, between(progress, 0.02, 0.97))
                self.fitted_: Fitted = fitted.with_enough_draws(units) if features.hierarchical else fitted
            else:
                self.fitted_ = self._end_to_end(measured, features, members, rng, progress)

    def _trains_by_component(self, units: Units) -> bool:
        """Whether components' outcomes are enough to learn from, or units' outcomes are needed."""
        usable = usable_rows(units, self.composition == "hierarchical")
        has_total = ~np.isnan(units.tree_outcomes(self.composition))
        by_component = len(np.unique(units.arm[usable])) == 2
        by_unit = len(np.unique(units.tree_arm[has_total])) == 2
        neural = self.learner in ("auto", "neural")
        if by_unit and neural and not self.component_outcomes:
            rows, cell = has_total[units.tree], 2 * units.component + units.arm
            return by_component and usable.sum() >= rows.sum() / 2 and bool(np.isin(cell[rows], cell[usable]).all())
        if not by_component:
            needs = "components' outcomes under both arms" + " (a component's own and its inputs')" * (
                self.composition == "hierarchical"
            )
            remedy = "Use the default or the neural model, which can learn from units' outcomes alone."
            raise InputError(f"This model needs {needs}. {remedy if by_unit else 'Fill in outcome, or unit_outcome.'}")
        return True

    def _complete_cut_runs(
        self, units: Units, features: Features, rng: np.random.Generator, progress: Progress
    ) -> Units:
        """Give a run that timed out the outcomes of a first fit, scaled up where their total is below its bound."""
        cut = ~np.isnan(units.at_least) & np.isnan(units.tree_outcomes(self.composition))
        if not cut.any():
            return units
        first = _by_component(units, features, "auto", 1, rng, progress)
        guess = first.outcomes(units, units.arm).mean[:, 0]
        total = replace(units, outcome=guess).tree_outcomes(self.composition)
        factor = np.fmax(1, np.divide(units.at_least, total, out=np.ones(len(total)), where=total > 0))
        fill = cut[units.tree] & np.isnan(units.outcome)
        return replace(units, outcome=np.where(fill, guess * factor[units.tree], units.outcome))

    def _end_to_end(
        self, units: Units, features: Features, members: int, rng: np.random.Generator, progress: Progress
    ) -> Fitted:
        n_classes, total = len(features.classes) + 1, units.tree_outcomes(self.composition)
        rows = features.rows(units, units.arm)
        network = fit_end_to_end(units, rows, n_classes, features.hierarchical, members, rng, progress)
        support = ClassSupport.learn(features, units, ~(np.isnan(total) & np.isnan(units.at_least))[units.tree])
        stack = Stack({"neural": network}, (support.count > 0)[None].astype(float), np.ones(n_classes))
        return Fitted(support, stack, members, draws=1, seed=0, lowest=-np.inf, run_factor=1.0)


def _by_component(
    units: Units, features: Features, learner: Any, members: int, rng: np.random.Generator, progress: Progress
) -> Fitted:
    rows = features.rows(units, units.arm)
    examples = Examples.gather(units, rows, len(features.classes) + 1, features.hierarchical, members, rng)
    learned = learn(examples, learner, rng, progress)
    return Fitted(
        ClassSupport.learn(features, units, usable_rows(units, features.hierarchical)),
        learned.stack,
        members,
        draws=1,
        seed=int(rng.integers(2**31)),
        lowest=0.0 if examples.outcome.min() >= 0 else -np.inf,
        run_factor=1.0 if features.hierarchical else _run_factor(examples, learned),
        shared=_shared(examples, learned),
    )


def _run_factor(examples: Examples, learned: Learned) -> float:
    """The factor on the summed variances under which 90% of held-out units fall within their 90% interval."""
    tree = np.unique(examples.tree, return_inverse=True)[1]
    squared = np.bincount(tree, examples.outcome - learned.mean) ** 2 / np.bincount(tree, learned.variance)
    return float(np.quantile(squared, 0.9) / 1.645**2)


def _shared(examples: Examples, learned: Learned) -> float:
    """The correlation of two components' held-out errors in one unit, less two standard errors, and at least 0.

    With one run of each unit, nothing tells whether what its components miss together would recur.
    """
    error = ((examples.outcome - learned.mean) / np.sqrt(learned.variance + 1e-300)).clip(-3, 3)
    error, size = error - error.mean(), np.bincount(examples.tree)
    products = np.bincount(examples.tree, error) ** 2 - np.bincount(examples.tree, error**2)
    whole = (size * (size - 1)).sum() * error.var()
    return float(np.clip((products.sum() - 2 * np.linalg.norm(products)) / whole, 0, 1)) if whole > 0 else 0.0
