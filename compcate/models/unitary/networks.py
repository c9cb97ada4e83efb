"""TNet and a plain network. Both predict each arm's outcome from that arm's flattened tree."""

import numpy as np

from compcate.models.estimator import Progress
from compcate.models.unitary.base import Estimate, Flat, Sample, UnitaryModel
from compcate.models.unitary.perceptron import Perceptron


class TNetModel(UnitaryModel):
    """A network for each arm, which share nothing (Curth and van der Schaar, 2021)."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        def train(arm: int) -> Perceptron:
            x, y = sample.own[sample.arm == arm], sample.outcome[sample.arm == arm]
            return Perceptron.train(x, y, seed, lambda done: progress((arm + done) / 2), quick=self.quick)

        self.networks_ = [train(0), train(1)]

    def _estimate(self, flat: Flat) -> Estimate:
        return Estimate(self.networks_[0].predict(flat.under[0]), self.networks_[1].predict(flat.under[1]))


class NetworkModel(UnitaryModel):
    """One network for the outcome, with the arm as an input (an S-learner)."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        x = np.column_stack([sample.own, sample.arm])
        self.network_ = Perceptron.train(x, sample.outcome, seed, progress, quick=self.quick)

    def _estimate(self, flat: Flat) -> Estimate:
        y0, y1 = (self.network_.predict(np.column_stack([x, np.full(len(x), arm)])) for arm, x in enumerate(flat.under))
        return Estimate(y0, y1)
