"""EconML's X-learner, non-parametric double ML and causal forest, on forests of 100 trees.

EconML does the fitting. Only its trees are kept, as arrays, so that a saved model needs no pickle.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from econml.dml import CausalForestDML, NonParamDML
from econml.metalearners import XLearner
from scipy.stats import norm

from compcate.arrays import FloatArray, IntArray
from compcate.errors import InputError
from compcate.models.propensity import folds_of
from compcate.models.tree_arrays import TreeArrays
from compcate.models.unitary.base import ArmOutcomes, Sample, UnitaryModel, check_cells
from compcate.models.unitary.features import FlatUnits
from compcate.models.unitary.first_stage import FirstStage, ForestChances, control_outcome
from compcate.models.unitary.forest import BATCH, TREES, Forest, Grown, PropensityForest, tree_counter
from compcate.progress import Progress

FEWEST_PER_ARM = 5
_FOLDS = 3
_FEW_ROWS = 1000
_BAG = 4  # trees of a causal forest that share a half-sample


@dataclass(frozen=True)
class _Data:
    x: FloatArray
    arm: IntArray
    outcome: FloatArray
    unit: IntArray
    arms: int

    def against_control(self, arm: int) -> "_Data":
        own = np.isin(self.arm, [0, arm])
        return _Data(self.x[own], np.sign(self.arm[own]), self.outcome[own], self.unit[own], 2)

    def folds(self, seed: int) -> list[tuple[IntArray, IntArray]]:
        fold = folds_of(self.arm[:, None] == np.arange(self.arms), self.unit, _FOLDS, np.random.default_rng(seed))
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS)]


class _EconMLModel(UnitaryModel):
    @abstractmethod
    def _forests(self, arms: int) -> int:
        """How many are grown."""

    @abstractmethod
    def _train(self, data: _Data, seed: int, grown: Grown) -> list[Any]:
        """Fit EconML's estimators, keep their trees, and return them."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        known = sample.all_known
        unit, arm = sample.unit[known], sample.arm[known]
        counts = np.array([len(np.unique(unit[arm == each])) for each in range(sample.arms)])
        if counts.min() < FEWEST_PER_ARM:
            which = "" if known.all() else ", each with its tree known under every arm"
            raise InputError(
                f"This model needs {FEWEST_PER_ARM} measured units in each arm{which}; "
                f"treatment {sample.flat.units.arm_labels[counts.argmin()]} has {counts.min()}."
            )
        check_cells(len(unit), sample.flat.trees.shape[1] * (2 * sample.arms - 1 if self.features_.paired else 1))
        data = _Data(sample.flat.all_arms[unit].astype(float), arm, sample.outcome[known], unit, sample.arms)
        self._train(data, seed, tree_counter(progress, self._forests(sample.arms) * self._trees))


def _from_control(control: FloatArray, effects: FloatArray) -> FloatArray:
    """(units, arms) from the control's outcome and the other arms' effects."""
    return np.column_stack([control, control[:, None] + effects])


class XLearnerModel(_EconMLModel):
    """Imputes each unit's effect from the other arm's outcome model, then regresses on it (Künzel et al., 2019)."""

    def _forests(self, arms: int) -> int:
        return arms + 3 * (arms - 1)

    def _train(self, data: _Data, seed: int, grown: Grown) -> list[Any]:
        learner = XLearner(
            models=Forest(grown, seed, trees=self._trees),
            cate_models=Forest(grown, seed + 1, trees=self._trees),
            propensity_model=PropensityForest(grown, seed + 2, trees=self._trees),
        )
        learner.fit(data.outcome, data.arm, X=data.x)
        self.outcomes_ = [model.trees_ for model in learner.models]
        self.on_controls_ = [model.trees_ for model in learner.cate_controls_models]
        self.on_treated_ = [model.trees_ for model in learner.cate_treated_models]
        self.treated_ = [model.trees_ for model in learner.propensity_models]  # each among that arm and the control
        return [learner]

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        outcomes, on_controls, on_treated, treated = (
            np.column_stack([trees.predict(flat.all_arms) for trees in forests])
            for forests in (self.outcomes_, self.on_controls_, self.on_treated_, self.treated_)
        )
        effects = treated * on_controls + (1 - treated) * on_treated
        odds = np.column_stack([np.ones(len(treated)), treated / (1 - treated).clip(min=1e-12)])
        chances = odds / odds.sum(axis=1, keepdims=True)
        return ArmOutcomes(_from_control(control_outcome((chances * outcomes).sum(axis=1), chances, effects), effects))


class _ResidualModel(_EconMLModel):
    """Learns the effect from what cross-fitted forests leave unexplained of the outcome and of the arm."""

    def _settings(self, data: _Data, seed: int, grown: Grown) -> dict[str, object]:
        return {
            "model_y": Forest(grown, seed, trees=self._trees),
            "model_t": PropensityForest(grown, seed + 1, trees=self._trees),
            "discrete_treatment": True,
            "cv": data.folds(seed),
            "random_state": seed,
        }

    def _first_stage(self, learner: Any) -> FirstStage:
        outcomes, arms = ([model.trees_ for model in folds[0]] for folds in (learner.models_y, learner.models_t))
        return FirstStage(outcomes, ForestChances(self.features_, arms))


class DoubleMLModel(_ResidualModel):
    """Non-parametric double machine learning (Chernozhukov et al., 2018), with a forest as the last stage.

    It takes one treatment, so each arm is fitted against the control.
    """

    def _forests(self, arms: int) -> int:
        return (2 * _FOLDS + 1) * (arms - 1)

    def _train(self, data: _Data, seed: int, grown: Grown) -> list[Any]:
        learners = []
        for pair in map(data.against_control, range(1, data.arms)):
            # Its targets are residuals divided by residuals, and need larger leaves than outcomes do. On few rows
            # they are so noisy that it takes all the trees to choose among the shapes.
            trial = self._trees if len(pair.x) < _FEW_ROWS else BATCH
            final = Forest(grown, seed + 2, ((3, 1.0), (10, 0.5), (40, 0.5)), self._trees, trial)
            learner = NonParamDML(model_final=final, **self._settings(pair, seed, grown))
            learners.append(learner.fit(pair.outcome, pair.arm, X=pair.x, inference=None))
        self.first_stages_ = [self._first_stage(learner) for learner in learners]
        self.effects_ = [learner.model_final_.trees_ for learner in learners]
        return learners

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        effects = np.column_stack([trees.predict(flat.all_arms) for trees in self.effects_])
        controls = [
            stage.control_outcome(flat.all_arms, effects[:, [at]]) for at, stage in enumerate(self.first_stages_)
        ]
        return ArmOutcomes(_from_control(np.mean(controls, axis=0), effects))


class CausalForestModel(_ResidualModel):
    """An honest causal forest (Athey, Tibshirani and Wager, 2019). It has intervals for the expected effect."""

    def _forests(self, arms: int) -> int:
        return 2 * _FOLDS + 1

    def _train(self, data: _Data, seed: int, grown: Grown) -> list[Any]:
        settings = self._settings(data, seed, grown)
        learner = CausalForestDML(n_estimators=TREES, subforest_size=_BAG, drate=False, n_jobs=1, **settings)
        learner.fit(data.outcome, data.arm, X=data.x)
        self.first_stage_ = self._first_stage(learner)
        forest = learner.model_final_.estimators_[0]
        trees, moments = [forest.estimators_[member] for member in np.concatenate(forest.slices_)], []
        for tree in trees:
            moments.append(np.zeros((tree.tree_.node_count, data.arms + data.arms**2)))
            moments[-1][tree.apply(data.x)] = np.hstack(tree.predict_alpha_and_jac(data.x))
        self.moments_ = TreeArrays.from_trees([tree.tree_ for tree in trees], np.concatenate(moments))
        return [learner]

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        """Solves mean(J) θ = mean(a) over the trees' leaves, for θ = (each other arm's effect, intercept)."""
        moments, arms = self.moments_.predict_each(flat.all_arms), flat.units.n_arms
        a, jacobian = (
            moments[..., :arms],
            moments[..., arms:].reshape(len(moments), -1, arms, arms),
        )  # trees, units, ...
        inverse = np.linalg.pinv(jacobian.mean(axis=0))
        theta = np.einsum("uij,uj->ui", inverse, a.mean(axis=0))
        influence = np.einsum("uij,tuj->tui", inverse, a - np.einsum("tuij,uj->tui", jacobian, theta))
        by_arm = np.pad(influence[..., :-1], ((0, 0), (0, 0), (1, 0)))
        between = (by_arm[..., None] - by_arm[..., None, :]).reshape(-1, _BAG, len(theta), arms, arms)
        control = self.first_stage_.control_outcome(flat.all_arms, theta[:, :-1])
        return ArmOutcomes(_from_control(control, theta[:, :-1]), _little_bags_variance(between))


def _little_bags_variance(influence: FloatArray) -> FloatArray:
    """From (bags, trees, ...): the variance between bags less that within, as its mean given that it is positive."""
    between = influence.mean(axis=1).var(axis=0)
    within = influence.var(axis=1).mean(axis=0) / (influence.shape[1] - 1)
    error = np.maximum(between, within) * np.sqrt(2 / len(influence))
    z = (between - within) / np.maximum(error, np.finfo(float).tiny)
    return between - within + error * norm.pdf(z) / norm.cdf(z)
