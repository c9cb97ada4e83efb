"""Where boosting starts from for multiplicative outcomes: a product of powers of the covariates that are sizes.

Trees alone give every large component the outcome of the few large ones that they saw.
"""

from dataclasses import dataclass, replace

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import ARM, FIRST_COVARIATE
from compcate.models.compositional.data.scaling import is_skewed

_RIDGE = 3.0


@dataclass(frozen=True)
class PowerLaw:
    """log outcome = the class's level + slopes . (1, arm, log sizes), within the range seen."""

    columns: IntArray
    floors: FloatArray  # for each column, the size below which all are alike
    slopes: FloatArray  # (members, 2 + columns)
    levels: FloatArray  # (members, classes)
    bounds: FloatArray

    @classmethod
    def fit(cls, examples: Examples, log: FloatArray) -> "PowerLaw":
        own, component = examples.rows.own, examples.rows.component
        columns = np.array([c for c in range(FIRST_COVARIATE, own.shape[1]) if is_skewed(own[:, c])], np.int64)
        floors = np.array([np.quantile(sizes[sizes > 0], 0.25) for sizes in own[:, columns].T])
        law = cls(columns, floors, np.empty(0), np.empty(0), np.array([log.min(), log.max()]))
        x, slopes, levels = law._design(own), [], []
        # Large outcomes count for more, since they decide effects.
        for weight in examples.weights * np.exp(log / 4) / np.exp(log / 4).mean():
            total = np.bincount(component, weight, examples.n_classes) + _RIDGE
            sums = np.column_stack([np.bincount(component, weight * v, examples.n_classes) for v in (*x.T, log)])
            # The classes' levels are solved for and taken out, so that the system stays small.
            system = (x.T * weight) @ np.column_stack([x, log]) - (sums[:, :-1].T / total) @ sums
            ridge = np.diag([1e-6] + [_RIDGE] * (x.shape[1] - 1))
            slopes.append(np.linalg.solve(system[:, :-1] + ridge, system[:, -1]))
            levels.append((sums[:, -1] - sums[:, :-1] @ slopes[-1]) / total)
        return replace(law, slopes=np.array(slopes), levels=np.array(levels))

    def _design(self, own: FloatArray) -> FloatArray:
        sizes = np.log1p(own[:, self.columns].clip(min=0) / self.floors)
        return np.column_stack([np.ones(len(own)), own[:, ARM], sizes])

    def predict(self, member: int, component: IntArray, own: FloatArray) -> FloatArray:
        return (self.levels[member, component] + self._design(own) @ self.slopes[member]).clip(*self.bounds)
