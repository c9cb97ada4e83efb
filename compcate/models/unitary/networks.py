"""The two neural baselines. Each predicts an arm's outcome from that arm's flattened tree."""

import numpy as np

from compcate.models.unitary.base import ArmOutcomes, Sample, UnitaryModel
from compcate.models.unitary.features import FlatUnits, with_arm
from compcate.models.unitary.perceptron import Perceptron
from compcate.progress import Progress


class TNetModel(UnitaryModel):
    """A network for each arm, which share nothing (Curth and van der Schaar, 2021)."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        def train(arm: int) -> Perceptron:
            x, y, unit = (each[sample.arm == arm] for each in (sample.own, sample.outcome, sample.unit))
            return Perceptron.train(x, y, unit, seed, lambda done: progress((arm + done) / sample.arms), self.quick)

        self.networks_ = [train(arm) for arm in range(sample.arms)]

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        return ArmOutcomes(np.column_stack([net.predict(flat.under(arm)) for arm, net in enumerate(self.networks_)]))


class NetworkModel(UnitaryModel):
    """One network for the outcome, with the arm as an input (an S-learner)."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        x = with_arm(sample.own, sample.arm, sample.arms)
        self.network_ = Perceptron.train(x, sample.outcome, sample.unit, seed, progress, self.quick)

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        return ArmOutcomes(np.column_stack([self.network_.predict(x) for x in flat.with_each_arm()]))
