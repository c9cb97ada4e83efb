"""`CompositionalModel`: its settings, and how they and the data decide the way it is trained."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from compcate.arrays import BoolArray
from compcate.errors import InputError, listed, quoted
from compcate.models.compositional import description, effects
from compcate.models.compositional.assembly import Assembly
from compcate.models.compositional.data.examples import Examples, usable_rows
from compcate.models.compositional.data.features import Features
from compcate.models.compositional.inference.fitted import Fitted
from compcate.models.compositional.links.link import LINKS
from compcate.models.compositional.training.by_component import fit_by_component
from compcate.models.compositional.training.competition import LEARNERS, between
from compcate.models.compositional.training.strays import find_strays
from compcate.models.contrast import Contrast
from compcate.models.estimator import Estimator, Interval, Progress
from compcate.models.question import Arm, Question
from compcate.models.threads import one_thread
from compcate.units import Composition, CompositionLike, Units, composition_named

MEMBERS = 8
_QUICK_ROWS, _QUICK_CELL = 25_000, 500  # a quick fit takes about this many rows, and of each class in each arm
_MOSTLY = 0.99  # of rows must be of a class with measured outcomes; one unmeasured row does not change the method


class CompositionalModel(Estimator):
    """Learns each component class once, and assembles a model for each unit along its tree.

    Parameters
    ----------
    composition
        "hierarchical": a component's outcome depends on its inputs', and the root's is the unit's.
        "additive": components do not depend on each other, and their sum is the unit's outcome.
    learner
        "auto" weighs splines, networks and boosting for each class by held-out error. Otherwise "neural", "spline",
        "linear", "boosting", "forest" or any scikit-learn regressor.
    links
        The link of some classes, by their names, such as {"Join": "sum"}. The others' are chosen on held-out error.
    context
        False keeps every class from seeing the rest of its unit, even where that would predict better.
    component_covariates
        False hides components' own covariates: each class sees the flattened unit instead.
    component_outcomes
        False hides components' outcomes and trains networks end to end on units'. None uses what the data has.
    quick
        One member of one learner, on at most about 25,000 rows: faster, a little less accurate, and without intervals.
    """

    treats_parts = True
    set_aside_: Sequence[str] = ()  # a sentence on each outcome that the fit left out; a model file does not hold them

    def __init__(
        self,
        composition: CompositionLike = "hierarchical",
        *,
        learner: Any = "auto",
        links: Mapping[str, str] | None = None,
        context: bool = True,
        component_covariates: bool = True,
        component_outcomes: bool | None = None,
        quick: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.composition = composition
        self.learner = learner
        self.links = links
        self.context = context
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
        return description.learner_shares(self.fitted_)

    def mechanisms(self) -> pd.DataFrame:
        """For each class: its training `rows`, its `link`, `learner` and `noise`, and whether it sees the `context`."""
        check_is_fitted(self)
        return description.mechanisms(self.fitted_)

    def describe(self) -> str:
        """The same in words, a line for each class, and then a line for each outcome that was set aside."""
        check_is_fitted(self)
        return description.described(self.fitted_, list(self.set_aside_))

    def _contrasts(self, question: Question) -> list[Contrast]:
        return effects.unit_effects(self.fitted_, question)

    def _fit(self, units: Units, progress: Progress) -> None:
        if not (is_regressor(self.learner) if isinstance(self.learner, BaseEstimator) else self.learner in LEARNERS):
            raise InputError(
                f"learner is {quoted(self.learner)}; it must be a scikit-learn regressor or one of "
                f"{', '.join(LEARNERS)}."
            )
        composition, measured = composition_named(self.composition), units.take_trees(np.flatnonzero(units.measured))
        if self.quick:
            measured = _thinned(measured)
        if self.component_outcomes is False:
            measured = measured.with_totals_only(composition)
        by_component = self._trains_by_component(measured, composition)
        features = self._features(measured, product=by_component and composition.feeds_inputs)
        self._check_links(features.classes, by_component)
        rng, members = np.random.default_rng(self.random_state), 1 if self.quick else MEMBERS
        self.set_aside_ = ()
        with one_thread():
            if by_component:
                fitted = self._fit_by_component(measured, features, members, rng, progress)
                self.fitted_: Fitted = fitted.with_enough_draws(units) if composition.feeds_inputs else fitted
            else:
                from compcate.models.compositional.training.end_to_end import fit_end_to_end  # loads torch

                self.fitted_ = fit_end_to_end(measured, features, members, rng, progress)

    def _features(self, units: Units, *, product: bool) -> Features:
        features = Features.learn(units, composition_named(self.composition), self.component_covariates)
        return replace(features, product=product)

    def _fit_by_component(
        self, units: Units, features: Features, members: int, rng: np.random.Generator, progress: Progress
    ) -> Fitted:
        examples, links = Examples.gather(units, features), self.links or {}
        progress(0)
        if strays := find_strays(examples, units, features.composition.feeds_inputs):
            self.set_aside_ = [stray.described(units) for stray in strays]
            stray = np.isin(np.arange(len(units.tree)), [stray.row for stray in strays])
            units = replace(units, outcome=np.where(stray, np.nan, units.outcome))
            features = self._features(units, product=features.product)
            examples = Examples.gather(units, features)
        if (cut := ~np.isnan(units.at_least) & np.isnan(units.tree_outcomes(self.composition))).any():
            first = fit_by_component(
                units, features, examples, "auto", links, False, 1, rng, between(progress, 0, 0.02)
            )
            units = _completed(units, cut, first)
            examples = Examples.gather(units, features)
        settings = self.learner, links, self.context, members
        return fit_by_component(units, features, examples, *settings, rng, between(progress, 0.02, 0.97))

    def _check_links(self, classes: list[str], by_component: bool) -> None:
        if not isinstance(self.links or {}, Mapping):
            raise InputError(f'links is {quoted(self.links)}; it must map classes to links, like {{"Join": "sum"}}.')
        for name, link in (self.links or {}).items():
            if name not in classes:
                raise InputError(f"A link is declared for class {quoted(name)}, but the classes are {listed(classes)}.")
            if not isinstance(link, str) or link not in LINKS:
                raise InputError(
                    f"The link of class {quoted(name)} is {quoted(link)}. Choose from: {', '.join(LINKS)}."
                )
            if not by_component:
                raise InputError(f"Class {quoted(name)} has a declared link, which needs components' own outcomes.")

    def _trains_by_component(self, units: Units, composition: Composition) -> bool:
        """Whether components' outcomes are enough to learn from, or units' outcomes are needed."""
        usable, with_total = usable_rows(units, composition), ~np.isnan(units.tree_outcomes(composition))[units.tree]
        by_component, by_unit = (len(np.unique(units.arm[rows])) == units.n_arms for rows in (usable, with_total))
        if by_unit and self.learner in ("auto", "neural") and not self.component_outcomes:
            learned = np.isin(units.component, units.component[usable])[with_total]
            return bool(by_component and usable.sum() >= with_total.sum() / 2 and learned.mean() >= _MOSTLY)
        if not by_component:
            needs = (
                "components' outcomes under every arm"
                + " (a component's own and its inputs')" * composition.feeds_inputs
            )
            remedy = "Use the default or the neural model, which can learn from units' outcomes alone."
            raise InputError(f"This model needs {needs}. {remedy if by_unit else 'Fill in outcome, or unit_outcome.'}")
        return True


def _completed(units: Units, cut: BoolArray, first: Fitted) -> Units:
    """Give the runs that timed out the outcomes of a first fit, scaled up where their total is below its bound."""
    guess = first.outcomes(units, units.arm).mean[:, 0]
    total = replace(units, outcome=guess).tree_outcomes(first.features.composition)
    factor = np.fmax(1, np.divide(units.at_least, total, out=np.ones(len(total)), where=total > 0))
    fill = cut[units.tree] & np.isnan(units.outcome)
    return replace(units, outcome=np.where(fill, guess * factor[units.tree], units.outcome))


def _thinned(units: Units) -> Units:
    """Evenly spread runs, and more of those that hold a class or an arm that is rare."""
    cell = units.component * units.n_arms + units.arm
    chance = np.maximum.reduceat(_QUICK_CELL / np.bincount(cell)[cell], units.tree_start)
    spread = np.arange(len(chance)) * (np.sqrt(5) - 1) / 2 % 1  # follows no period in the order of the runs
    return units.take_trees(np.flatnonzero(spread < np.maximum(chance, _QUICK_ROWS / len(cell))))
