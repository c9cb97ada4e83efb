"""Per-unit effects when something unrecorded moves both the treatment and the root.

If treatment reaches the root only through its inputs m, then for a unit with covariates x

    E[Y | do(t), x] = E_{m | t, x} [ sum over s of P(s | x) E[Y | m, s, x] ].

The components below the root give the outer expectation, and the root's own model the inner one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from compcate.arrays import BoolArray, FloatArray, TextArray
from compcate.diagrams import Diagram, Estimand, identify
from compcate.errors import InputError, listed, quoted
from compcate.models.compositional import CompositionalModel, half_width
from compcate.models.contrast import Contrast
from compcate.models.estimator import Estimator
from compcate.models.notes import Kind, Note, Notes
from compcate.models.propensity import Propensity
from compcate.models.question import Question
from compcate.progress import Progress
from compcate.units import CompositionLike, Units, composition_named, trees

_CHANCE = "the unit's chance of treatment"
_ROOT = " (as root)"
_FEWEST_PER_ARM = 4
_REACHED_ROOT = Note(Kind.MISSING, "treatment reaches this unit's root directly, so its effect is not identifiable")
_UNSEEN_INPUTS = Note(Kind.EXTRAPOLATED, "the root was not seen with such inputs under every arm")


def check_identifiable(*, reaches_root: bool, confounded_root: bool) -> Estimand:
    """What ID makes of P(root | do(treatment), covariates), with all that lies below the root as one variable."""
    edges = [("treatment", "inputs"), ("inputs", "root")] + [("treatment", "root")] * reaches_root
    edges += [("covariates", name) for name in ("treatment", "inputs", "root")]
    diagram = Diagram.from_edges(edges, confounded=[("treatment", "root")] * confounded_root)
    return identify(diagram, "root", do="treatment", given="covariates")


class FrontDoorModel(Estimator):
    """A compositional model of hierarchical units, with the front-door adjustment at the root.

    Parameters
    ----------
    reaches
        The classes that treatment acts on directly. The others feel it only through their inputs. None stands for
        every component but a confounded root.
    confounded_root
        Whether something unrecorded moves both the treatment and the root. If treatment also reaches the root,
        `fit` raises `NotIdentifiableError`.
    composition, learner, quick
        As in `CompositionalModel`, but only a hierarchy has a front door.
    """

    def __init__(
        self,
        reaches: Sequence[str] | None = None,
        *,
        composition: CompositionLike = "hierarchical",
        confounded_root: bool = True,
        learner: Any = "auto",
        quick: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.reaches = reaches
        self.composition = composition
        self.confounded_root = confounded_root
        self.learner = learner
        self.quick = quick
        self.random_state = random_state

    @property
    def _reached_classes(self) -> list[str]:
        return [self.reaches] if isinstance(self.reaches, str) else list(self.reaches or ())

    def _fit(self, units: Units, progress: Progress) -> None:
        self._check_training(units)
        reaches_root = bool(self._reached(units)[units.root].any())
        check_identifiable(reaches_root=reaches_root, confounded_root=self.confounded_root)
        self.chance_ = Propensity.learn(units, seed=self.random_state or 0)
        units = _with_own_roots(units, self._chances(units))
        self.parts_ = CompositionalModel(
            learner=self.learner,
            component_outcomes=True,
            context=False,
            quick=self.quick,
            random_state=self.random_state,
        ).fit(units, progress, overlap=False)
        totals = _input_totals(units, units.outcome)
        cells = pd.Series(totals).groupby([_root_classes(units), units.tree_arm])
        ranges = cells.agg(["min", "max"]).dropna()
        self.input_ranges_ = {name: np.full((units.n_arms, 2), np.nan) for name, _ in ranges.index}  # (arms, ends)
        for (name, arm), ends in ranges.iterrows():
            self.input_ranges_[name][arm] = ends

    def _chances(self, units: Units) -> FloatArray:
        """(units, arms) P(s | x)."""
        chances = self.chance_.chances(units)
        return chances / chances.sum(axis=1, keepdims=True)

    def _check_training(self, units: Units) -> None:
        if not composition_named(self.composition).feeds_inputs:
            raise InputError("The front door needs hierarchical units, whose root has the outcome, not additive ones.")
        if (counts := np.bincount(units.tree_arm[units.measured], minlength=units.n_arms)).min() < _FEWEST_PER_ARM:
            raise InputError(
                f"The front door needs {_FEWEST_PER_ARM} measured units in each arm; treatment "
                f"{units.arm_labels[counts.argmin()]} has {counts.min()}."
            )
        present = [units.classes[code] for code in np.unique(units.component)]
        if unknown := [name for name in self._reached_classes if name not in present]:
            raise InputError(f"reaches names {listed(unknown)}, but the units' classes are {listed(present)}.")
        if not (known := units.tree_known.all(axis=1)).all():
            raise InputError(
                f"Unit {quoted(units.ids[known.argmin()])} has no tree for its other arm. "
                "The front door needs every unit as it was before treatment."
            )
        if np.isnan(units.outcome[units.parent >= 0]).all():
            raise InputError("The front door needs the outcomes of the components below the root. Fill in outcome.")

    def _reached(self, units: Units) -> BoolArray:
        """(rows,) whether treatment acts on the component: as was declared, or by changing the unit's tree there."""
        if self.reaches is None:
            reached = (units.parent >= 0) | (not self.confounded_root)
        else:
            reached = np.isin(units.classes, self._reached_classes)[units.component]
        described = pd.concat([units.covariates, pd.Series(units.input_count)], axis=1)
        mark = pd.util.hash_pandas_object(described, index=False).to_numpy()
        for arm in range(1, units.n_arms):
            pairs = units.paired_components(0, arm)[["row0", "row1"]].to_numpy()
            changed = pairs[(pairs < 0).any(axis=1) | (mark[pairs[:, 0]] != mark[pairs[:, 1]])]
            reached[changed[changed >= 0]] = True
        return reached

    def _contrasts(self, question: Question) -> list[Contrast]:
        units = question.units
        chances, reached = self._chances(units), self._reached(units)
        prepared, affected = _with_own_roots(units, chances), _with_all_above(units, reached)
        self.parts_.assembly.support.check_columns(prepared)
        sides = {
            arm: self._under(prepared.under(arm), affected[units.rows_of(units.tree_of[:, arm])], chances)
            for arm in question.arms
        }
        blocked, contrasts = np.asarray(reached[units.root][units.tree_of].any(axis=1)) & self.confounded_root, []
        for control, treated in question.pairs:
            (y0, run0, notes0), (y1, run1, notes1) = sides[control], sides[treated]
            half = half_width(y1 - y0, (run0 + run1) * (question.interval == "run"))
            notes = (notes0 | notes1).only(~blocked) | Notes.where(blocked, _REACHED_ROOT)
            contrasts.append(Contrast.of(y0.mean(axis=1), y1.mean(axis=1), half, notes).blanked(blocked, blocked))
        return contrasts

    def _under(self, side: Units, affected: BoolArray, chances: FloatArray) -> tuple[FloatArray, FloatArray, Notes]:
        """The root's outcome (units, members) under the arm that `side` has, a single run's variance, and notes."""
        fitted = self.parts_.fitted_
        code = fitted.features.codes(side)
        # Where treatment makes no difference, the best-known arm's model serves all, so no noise passes for effect.
        arm = np.where(affected, side.arm, fitted.support.count.argmax(axis=1)[code])
        mixture = list(enumerate(chances.T)) if self.confounded_root else [(arm[side.root], np.ones(len(side)))]
        mean = square = np.zeros((len(side), fitted.members))
        notes = Notes.none(len(side))
        for root_arm, weight in mixture:
            arm = arm.copy()
            arm[side.root] = root_arm
            found = fitted.outcomes(side, arm)
            mean = mean + weight[:, None] * found.mean[side.root]
            square = square + weight[:, None] * (found.variance + found.mean**2)[side.root]
            notes |= fitted.support.notes(side, arm, fitted.modelled(code, arm)).gravest(side.tree, len(side))
        if self.confounded_root:
            unseen = self._beyond_training(side, _input_totals(side, found.mean.mean(axis=1)))
            notes |= Notes.where(unseen & (notes.code == 0), _UNSEEN_INPUTS)
        return mean, (square - mean**2).mean(axis=1), notes

    def _beyond_training(self, side: Units, totals: FloatArray) -> BoolArray:
        """The front door asks what the root makes of one arm's inputs in units of another, so each must have some."""
        ranges = np.array([*self.input_ranges_.values(), np.full((side.n_arms, 2), np.nan)])
        known = pd.Index(self.input_ranges_).get_indexer(_root_classes(side))
        return (totals < ranges[known, :, 0].max(axis=1)) | (totals > ranges[known, :, 1].min(axis=1))


def _with_own_roots(units: Units, chances: FloatArray) -> Units:
    """A class at the root gets a model apart from the same class below it, since only there is it confounded.

    Where treatment also follows recorded covariates, the arm says more or less about the hidden cause according to
    how likely it was. So the root sees those chances too.
    """
    at_root = units.parent < 0
    columns = {
        _CHANCE + f" {units.arm_labels[arm]}" * (units.n_arms > 2): np.where(at_root, chances[units.unit, arm], np.nan)
        for arm in range(1, units.n_arms)
    }
    return replace(
        units,
        classes=(*units.classes, *(name + _ROOT for name in units.classes)),
        groups=units.groups * 2,
        component=units.component + len(units.classes) * at_root,
        covariates=units.covariates.assign(**columns),
    )


def _with_all_above(units: Units, marked: BoolArray) -> BoolArray:
    found = marked.copy()
    for rows in trees.groups(units.depth)[:1:-1]:
        found[units.parent[rows[found[rows]]]] = True
    return found


def _root_classes(units: Units) -> TextArray:
    return np.array(units.classes, object)[units.component[units.root]]


def _input_totals(units: Units, outcome: FloatArray) -> FloatArray:
    """(trees,) the sum of the outcomes that feed the root."""
    feeding = np.flatnonzero(units.depth == 2)
    return np.bincount(units.tree[feeding], outcome[feeding], len(units.tree_unit)).astype(float)
