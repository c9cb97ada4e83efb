"""Two arms and one event, and the quantities that compare what a case would do under each arm.

Each quantity is a share of the joint distribution of (X, Y₀, Y₁): the arm that a case takes by itself, and whether the
event would happen to it under control and under treatment.
"""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.samples import EMPTY

CONTROL, TREATED, OTHER = range(3)  # the arms; the last holds any further states of the treatment
MEANINGS = {
    "effect": "the chance of the outcome if all were treated, less that if none were",
    "benefit": "the share who would have the outcome if treated, and not otherwise",
    "harm": "the share who would have the outcome if untreated, and not otherwise",
    "necessity": "among the treated who had the outcome, the share who would not have had it untreated",
    "sufficiency": "among the untreated who lacked the outcome, the share who would have had it if treated",
    "compliers' effect": "the effect among those who take the treatment only when the instrument pushes them to",
}
QUANTITIES = tuple(MEANINGS)[:5]
COMPLIERS = "compliers' effect"
ASSUMPTIONS = {
    "instrument": "the instrument pushes nobody away from the treatment",
    "outcome": "the treatment takes the outcome from nobody",
}

_ARM, Y0, Y1 = np.indices((3, 2, 2))
_HELPED = (1 - Y0) * Y1
# (quantity, arm, y0, y1): a quantity is the sum of the joint times its numerator, over that times its denominator.
NUMERATORS = np.stack([Y1 - Y0, _HELPED, Y0 * (1 - Y1), _HELPED * (_ARM == TREATED), _HELPED * (_ARM == CONTROL)])
DENOMINATORS = np.stack([*np.ones((3, 3, 2, 2)), Y1 * (_ARM == TREATED), (1 - Y0) * (_ARM == CONTROL)])
# (arm, y, arm taken, y0, y1): the cases that would show y in that arm of a trial.
IN_TRIAL: FloatArray = np.array([[outcome == y for y in (0, 1)] for outcome in (Y0, Y1)], float)


@dataclass(frozen=True)
class Question:
    """`control`, `treated` and `event` are states, by their numbers."""

    treatment: str
    outcome: str
    control: int
    treated: int
    event: int

    def arms(self, codes: IntArray) -> IntArray:
        return np.select(
            [codes == self.control, codes == self.treated, codes == EMPTY], [CONTROL, TREATED, EMPTY], OTHER
        )

    def events(self, codes: IntArray) -> IntArray:
        return np.where(codes == EMPTY, EMPTY, codes == self.event)
