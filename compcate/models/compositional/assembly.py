"""What a fitted compositional model offers to those who ask it questions: outcomes of any trees under any arms."""

from dataclasses import dataclass, replace

import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional import effects
from compcate.models.compositional.catalogue import Catalogue, as_trained, catalogue_of
from compcate.models.compositional.inference.coalitions import Coalitions
from compcate.models.compositional.inference.fitted import Fitted, Outcomes
from compcate.models.compositional.inference.remembering import Remembering
from compcate.models.compositional.inference.replay import luck_of, replay
from compcate.models.compositional.inference.residuals import component_residuals
from compcate.models.compositional.noises.continuous import Luck
from compcate.models.compositional.support import ClassSupport
from compcate.models.estimator import Interval
from compcate.units import Units


@dataclass(frozen=True)
class Assembly:
    """`CompositionalModel.assembly`. Wherever `arm` is asked for, it is each row's own, as a position in the labels."""

    _fitted: Fitted

    @property
    def hierarchical(self) -> bool:
        return self._fitted.features.composition.feeds_inputs

    @property
    def members(self) -> int:
        return self._fitted.members

    @property
    def samples(self) -> int:
        """How often a component's mechanism is evaluated for one answer."""
        return self._fitted.members * self._fitted.draws

    @property
    def lowest(self) -> float:
        """The least that a component's outcome can be: 0, or minus infinity."""
        return self._fitted.lowest

    @property
    def highest(self) -> float:
        """The most that a component's outcome can be: 1 for a risk, or else infinity."""
        return max(noise.highest for noise in self._fitted.stack.noises[:-1])

    @property
    def run_factor(self) -> float:
        """The variance of a whole run over the sum of its components' variances."""
        return self._fitted.run_factor

    @property
    def support(self) -> ClassSupport:
        """What training showed of each class in each arm."""
        return self._fitted.support

    @property
    def parts_interact(self) -> bool:
        """Whether a part's arm moves the outcomes of parts that it does not feed."""
        return self._fitted.parts_interact

    @property
    def part_effects_known(self) -> bool:
        """False where parts interact and training held only runs with all parts under one arm."""
        return self._fitted.parts_seen or not self.parts_interact

    def remembering(self) -> "Assembly":
        """The same model, keeping the subtrees that it evaluates, for many questions about nearly the same tree."""
        return replace(self, _fitted=Remembering.of(self._fitted))

    def catalogue(self) -> Catalogue:
        return catalogue_of(self._fitted)

    def as_trained(self, units: Units) -> Units:
        """The units with each of the model's covariates, spelled as in training and of the kind that it had there."""
        return as_trained(self._fitted, units)

    def outcomes(self, units: Units, arm: IntArray) -> Outcomes:
        """Each component's mean and its variance in one run, by member."""
        return self._fitted.outcomes(units, arm)

    def evaluate(self, units: Units, arm: IntArray, interval: Interval) -> tuple[effects.Side, FloatArray]:
        """Each component's mean by member, with its notes, and the doubt (rows,) that the members do not show."""
        return effects.component_outcomes(self._fitted, units, arm, interval)

    def coalitions(self, variants: Units, arm: IntArray) -> Coalitions:
        """For very many choices among `variants`, which holds the same tree several times, row for row."""
        return Coalitions(self._fitted, variants, arm)

    def luck(self, units: Units, arm: IntArray, outcome: FloatArray) -> Luck:
        """How each component's measured `outcome` lay beside what its inputs and covariates predicted."""
        return luck_of(self._fitted, units, arm, outcome)

    def replay(self, units: Units, arm: IntArray, luck: Luck, same: IntArray) -> tuple[FloatArray, FloatArray]:
        """Outcomes, and the variance that is left, where each row keeps the luck of row `same` (-1 for none)."""
        return replay(self._fitted, units, arm, luck, same)

    def residuals(self, units: Units) -> pd.DataFrame:
        """Each component's `residual`, given its inputs' measured outcomes, and the `spread` that was expected."""
        return component_residuals(self._fitted, units)
