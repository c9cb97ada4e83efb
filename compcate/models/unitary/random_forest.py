"""One random forest for the outcome, with the arm as a column (an S-learner)."""

import numpy as np

from compcate.models.unitary.base import ArmOutcomes, Sample, UnitaryModel
from compcate.models.unitary.features import FlatUnits, with_arm
from compcate.models.unitary.forest import Forest, tree_counter
from compcate.progress import Progress


class RandomForestModel(UnitaryModel):
    """Predicts each arm's outcome from that arm's flattened tree."""

    def _learn(self, sample: Sample, seed: int, progress: Progress) -> None:
        # Every split may look at every column, or the arm would often be passed over and effects would shrink.
        forest = Forest(tree_counter(progress, self._trees), seed, ((1, 1.0), (5, 1.0), (20, 1.0)), self._trees)
        self.trees_ = forest.fit(with_arm(sample.own, sample.arm, sample.arms), sample.outcome).trees_

    def _outcomes(self, flat: FlatUnits) -> ArmOutcomes:
        return ArmOutcomes(np.column_stack([self.trees_.predict(x) for x in flat.with_each_arm()]))
