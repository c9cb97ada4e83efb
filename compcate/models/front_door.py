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
from compcate.diagrams.diagram import listed
from compcate.errors import InputError, quoted
from compcate.models.compositional import CompositionalModel
from compcate.models.compositional.effects import half_width
from compcate.models.estimator import Estimator, Interval, Progress
from compcate.models.propensity import Propensity
from compcate.units import CompositionLike, Units, trees

_CHANCE = "the unit's chance of treatment"
_ROOT = " (as root)"
_FEWEST_PER_ARM = 4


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
        The classes that treatment acts on directly. The others feel it only through their inputs.
    confounded_root
        Whether something unrecorded moves both the treatment and the root. If treatment also reaches the root,
        `fit` raises `NotIdentifiableError`.
    learner, quick
        As in `CompositionalModel`.
    """

    composition: CompositionLike = "hierarchical"

    def __init__(
        self,
        reaches: Sequence[str],
        *,
        confounded_root: bool = True,
        learner: Any = "auto",
        quick: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.reaches = reaches
        self.confounded_root = confounded_root
        self.learner = learner
        self.quick = quick
        self.random_state = random_state

    @property
    def _reached_classes(self) -> list[str]:
        return [self.reaches] if isinstance(self.reaches, str) else list(self.reaches)

    def _fit(self, units: Units, progress: Progress) -> None:
        self._check_training(units)
        reaches_root = bool(self._reached(units)[units.root].any())
        check_identifiable(reaches_root=reaches_root, confounded_root=self.confounded_root)
        self.chance_ = Propensity.learn(units, seed=self.random_state or 0)
        units = _with_own_roots(units, self._treated(units))
        self.parts_ = CompositionalModel(
            learner=self.learner, component_outcomes=True, quick=self.quick, random_state=self.random_state
        ).fit(units, progress, overlap=False)
        totals = _input_totals(units, units.outcome)
        cells = pd.Series(totals).groupby([_root_classes(units), units.tree_arm])
        ranges = cells.agg(["min", "max"]).dropna()
        self.input_ranges_ = {name: np.full((2, 2), np.nan) for name, _ in ranges.index}  # (arms, ends)
        for (name, arm), ends in ranges.iterrows():
            self.input_ranges_[name][arm] = ends

    def _treated(self, units: Units) -> FloatArray:
        """(units,) P(T=1 | x), of a run."""
        chances = self.chance_.chances(units)
        return chances[:, 1] / chances.sum(axis=1)

    def _check_training(self, units: Units) -> None:
        if (counts := np.bincount(units.tree_arm[units.measured], minlength=2)).min() < _FEWEST_PER_ARM:
            raise InputError(
                f"The front door needs {_FEWEST_PER_ARM} measured units in each arm; treatment "
                f"{units.arm_labels[counts.argmin()]} has {counts.min()}."
            )
        present = [units.classes[code] for code in np.unique(units.component)]
        if unknown := [name for name in self._reached_classes if name not in present]:
            raise InputError(f"reaches names {listed(unknown)}, but the units' classes are {listed(present)}.")
        if units.other_arm_unknown.any():
            raise InputError(
                f"Unit {quoted(units.ids[units.other_arm_unknown.argmax()])} has no tree for its other arm. "
                "The front door needs every unit as it was before treatment."
            )
        if np.isnan(units.outcome[units.parent >= 0]).all():
            raise InputError("The front door needs the outcomes of the components below the root. Fill in outcome.")

    def _reached(self, units: Units) -> BoolArray:
        """(rows,) whether treatment acts on the component: as was declared, or by changing the unit's tree there."""
        pairs = units.paired_components()[["row0", "row1"]].to_numpy()
        described = pd.concat([units.covariates, pd.Series(units.input_count)], axis=1)
        mark = pd.util.hash_pandas_object(described, index=False).to_numpy()
        changed = pairs[(pairs < 0).any(axis=1) | (mark[pairs[:, 0]] != mark[pairs[:, 1]])]
        reached = np.isin(units.classes, self._reached_classes)[units.component]
        reached[changed[changed >= 0]] = True
        return reached

    def _predict(self, units: Units, interval: Interval) -> pd.DataFrame:
        chance, reached = self._treated(units), self._reached(units)
        prepared, affected = _with_own_roots(units, chance), _with_all_above(units, reached)
        self.parts_.fitted_.support.check_columns(prepared)
        sides = [
            self._under(prepared.under(arm), affected[units.rows_of(units.tree_of[:, arm])], chance) for arm in (0, 1)
        ]
        (y0, run0, note0), (y1, run1, note1) = sides
        effect, half = (y1 - y0).mean(axis=1), half_width(y1 - y0, (run0 + run1) * (interval == "run"))
        columns = {"y0": y0.mean(axis=1), "y1": y1.mean(axis=1), "effect": effect}
        table = pd.DataFrame(columns | {"lower": effect - half, "upper": effect + half})
        note = np.where(np.isnan(y1[:, 0]) | (note0 == ""), note1, note0)
        if self.confounded_root:
            blocked = reached[units.root][units.tree_of].any(axis=1)
            table.loc[blocked] = np.nan
            note[blocked] = "Missing: treatment reaches this unit's root directly, so its effect is not identifiable."
        return table.assign(note=note)

    def _under(self, side: Units, affected: BoolArray, chance: FloatArray) -> tuple[FloatArray, FloatArray, TextArray]:
        """The root's outcome (units, members) under the arm that `side` has, a single run's variance, and notes."""
        fitted = self.parts_.fitted_
        code = fitted.features.codes(side)
        # Where treatment makes no difference, the better-known arm's model serves both, so no noise passes for effect.
        arm = np.where(affected, side.arm, fitted.support.count.argmax(axis=1)[code])
        mixture = [(0, 1 - chance), (1, chance)] if self.confounded_root else [(arm[side.root], np.ones(len(side)))]
        mean = square = np.zeros((len(side), fitted.members))
        note, rank = np.full(len(side), "", object), np.zeros(len(side), np.int64)
        starts = np.cumsum(side.tree_size) - side.tree_size
        for root_arm, weight in mixture:
            arm = arm.copy()
            arm[side.root] = root_arm
            found = fitted.outcomes(side, arm)
            mean = mean + weight[:, None] * found.mean[side.root]
            square = square + weight[:, None] * (found.variance + found.mean**2)[side.root]
            notes = fitted.support.notes(side, arm, fitted.modelled(code, arm))
            words, gravity = notes.text, notes.kind
            gravest = np.lexsort((-gravity, side.tree))[starts]
            note, rank = np.where(gravity[gravest] > rank, words[gravest], note), np.maximum(gravity[gravest], rank)
        if self.confounded_root:
            unseen = self._beyond_training(side, _input_totals(side, found.mean.mean(axis=1)))
            note[unseen & (note == "")] = "Extrapolated: the root was not seen with such inputs under both arms."
        return mean, (square - mean**2).mean(axis=1), note

    def _beyond_training(self, side: Units, totals: FloatArray) -> BoolArray:
        """The front door asks what the root makes of one arm's inputs in units of the other, so both must have some."""
        ranges = np.array([*self.input_ranges_.values(), np.full((2, 2), np.nan)])
        known = pd.Index(self.input_ranges_).get_indexer(_root_classes(side))
        return (totals < ranges[known, :, 0].max(axis=1)) | (totals > ranges[known, :, 1].min(axis=1))


def _with_own_roots(units: Units, chance: FloatArray) -> Units:
    """A class at the root gets a model apart from the same class below it, since only there is it confounded.

    Where treatment also follows recorded covariates, the arm says more or less about the hidden cause according to
    how likely it was. So the root sees that chance too.
    """
    at_root = units.parent < 0
    names = [*units.classes, *(name + _ROOT for name in units.classes)]
    return replace(
        units,
        classes=tuple(names),
        component=units.component + len(units.classes) * at_root,
        covariates=units.covariates.assign(**{_CHANCE: np.where(at_root, chance[units.unit], np.nan)}),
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
