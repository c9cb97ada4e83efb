"""EconML's X-learner, non-parametric double ML and causal forest, on forests of 100 trees.

EconML does the fitting. Only its trees are kept, as arrays, so that a saved model needs no pickle.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from econml.dml import CausalForestDML, NonParamDML
from econml.metalearners import XLearner
from scipy.stats import norm

from compcate.arrays import FloatArray, IntArray
from compcate.errors import InputError
from compcate.models.estimator import Progress
from compcate.models.tree_arrays import TreeArrays
from compcate.models.unitary.base import Estimate, Flat, Sample, UnitaryModel
from compcate.models.unitary.forest import TREES, Forest, Grown, PropensityForest, tree_counter

FEWEST_PER_ARM = 5
_FOLDS = 3
_BAG = 4  # trees of a causal forest that share a half-sample


@dataclass(frozen=True)
class _Data:
    x: FloatArray
    arm: IntArray
    outcome: FloatArray
    unit: IntArray

    def folds(self, seed: int) -> list[tuple[IntArray, IntArray]]:
        """Each with its share of both arms. A unit measured under both stays in one fold."""
        _, unit = np.unique(self.unit, return_inverse=True)
        order = np.lexsort((np.random.default_rng(seed).random(unit.max() + 1), np.bincount(unit, self.arm + 1)))
        fold = (order.argsort() % _FOLDS)[unit]
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS)]


class _EconMLModel(UnitaryModel):
    _forests: int

    @abstractmethod
    def _train(self, data: _Data, seed: int, grown: Grown) -> object:
        """Fit EconML's estimator, keep its trees, and return it."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        known = sample.both_known
        counts = np.bincount(sample.arm[known], minlength=2)
        if counts.min() < FEWEST_PER_ARM:
            which = "" if known.all() else ", each with its tree known under both arms"
            raise InputError(
                f"This model needs {FEWEST_PER_ARM} measured units in each arm{which}; "
                f"treatment {counts.argmin()} has {counts.min()}."
            )
        x = sample.both[known].astype(float)
        data = _Data(x, sample.arm[known], sample.outcome[known], sample.trees.tree_unit[known])
        self._train(data, seed, tree_counter(progress, self._forests * self._trees))


def _around(outcome: FloatArray, treated: FloatArray, effect: FloatArray) -> tuple[FloatArray, FloatArray]:
    """y0 and y1, from E[Y | x] = y0 + P(T=1 | x) * effect."""
    return outcome - treated * effect, outcome + (1 - treated) * effect


class XLearnerModel(_EconMLModel):
    """Imputes each unit's effect from the other arm's outcome model, then regresses on it (Künzel et al., 2019)."""

    _forests = 5

    def _train(self, data: _Data, seed: int, grown: Grown) -> XLearner:
        learner = XLearner(
            models=Forest(grown, seed, trees=self._trees),
            cate_models=Forest(grown, seed + 1, trees=self._trees),
            propensity_model=PropensityForest(grown, seed + 2, trees=self._trees),
        )
        learner.fit(data.outcome, data.arm, X=data.x)
        self.outcomes_ = [model.trees_ for model in learner.models]
        self.effects_ = [learner.cate_controls_models[0].trees_, learner.cate_treated_models[0].trees_]
        self.propensity_ = learner.propensity_models[0].trees_
        return learner

    def _estimate(self, flat: Flat) -> Estimate:
        treated = self.propensity_.predict(flat.both)
        y0, y1 = (trees.predict(flat.both) for trees in self.outcomes_)
        on_controls, on_treated = (trees.predict(flat.both) for trees in self.effects_)
        effect = treated * on_controls + (1 - treated) * on_treated
        return Estimate(*_around(treated * y1 + (1 - treated) * y0, treated, effect))


class _ResidualModel(_EconMLModel):
    """Learns the effect from what cross-fitted forests leave unexplained of the outcome and of the arm."""

    _forests = 2 * _FOLDS + 1
    outcomes_: list[TreeArrays]

    def _first_stage(self, data: _Data, seed: int, grown: Grown) -> dict[str, object]:
        return {
            "model_y": Forest(grown, seed, trees=self._trees),
            "model_t": PropensityForest(grown, seed + 1, trees=self._trees),
            "discrete_treatment": True,
            "cv": data.folds(seed),
            "random_state": seed,
        }

    def _outcomes(self, flat: Flat, effect: FloatArray) -> tuple[FloatArray, FloatArray]:
        outcome = np.mean([trees.predict(flat.both) for trees in self.outcomes_], axis=0)
        return _around(outcome, flat.propensity, effect)


class DoubleMLModel(_ResidualModel):
    """Non-parametric double machine learning (Chernozhukov et al., 2018), with a forest as the last stage."""

    def _train(self, data: _Data, seed: int, grown: Grown) -> NonParamDML:
        # Its targets are residuals divided by residuals, and need larger leaves than outcomes do.
        final = Forest(grown, seed + 2, shapes=((3, 1.0), (10, 0.5), (40, 0.5)), trees=self._trees)
        learner = NonParamDML(model_final=final, **self._first_stage(data, seed, grown))
        learner.fit(data.outcome, data.arm, X=data.x, inference=None)
        self.outcomes_ = [model.trees_ for model in learner.models_y[0]]
        self.effect_ = learner.model_final_.trees_
        return learner

    def _estimate(self, flat: Flat) -> Estimate:
        return Estimate(*self._outcomes(flat, self.effect_.predict(flat.both)))


class CausalForestModel(_ResidualModel):
    """An honest causal forest (Athey, Tibshirani and Wager, 2019). It has intervals for the expected effect."""

    def _train(self, data: _Data, seed: int, grown: Grown) -> CausalForestDML:
        settings = self._first_stage(data, seed, grown)
        learner = CausalForestDML(n_estimators=TREES, subforest_size=_BAG, drate=False, n_jobs=1, **settings)
        learner.fit(data.outcome, data.arm, X=data.x)
        self.outcomes_ = [model.trees_ for model in learner.models_y[0]]
        forest = learner.model_final_.estimators_[0]
        trees, moments = [forest.estimators_[member] for member in np.concatenate(forest.slices_)], []
        for tree in trees:
            moments.append(np.zeros((tree.tree_.node_count, 6)))
            moments[-1][tree.apply(data.x)] = np.hstack(tree.predict_alpha_and_jac(data.x))
        self.moments_ = TreeArrays.from_trees([tree.tree_ for tree in trees], np.concatenate(moments))
        return learner

    def _estimate(self, flat: Flat) -> Estimate:
        """Solves mean(J) θ = mean(a) over the trees' leaves, for θ = (effect, intercept)."""
        moments = self.moments_.predict_each(flat.both)
        a, jacobian = moments[..., :2], moments[..., 2:].reshape(len(moments), -1, 2, 2)  # trees, units, ...
        inverse = np.linalg.pinv(jacobian.mean(axis=0))
        theta = np.einsum("uij,uj->ui", inverse, a.mean(axis=0))
        influence = np.einsum("ui,tui->tu", inverse[:, 0], a - np.einsum("tuij,uj->tui", jacobian, theta))
        variance = _little_bags_variance(influence.reshape(-1, _BAG, len(theta)))
        return Estimate(*self._outcomes(flat, theta[:, 0]), margin=norm.ppf(0.95) * np.sqrt(variance))


def _little_bags_variance(influence: FloatArray) -> FloatArray:
    """From (bags, trees, units): the variance between bags less that within, as its mean given that it is positive."""
    between = influence.mean(axis=1).var(axis=0)
    within = influence.var(axis=1).mean(axis=0) / (influence.shape[1] - 1)
    error = np.maximum(between, within) * np.sqrt(2 / len(influence))
    z = (between - within) / np.maximum(error, np.finfo(float).tiny)
    return between - within + error * norm.pdf(z) / norm.cdf(z)
