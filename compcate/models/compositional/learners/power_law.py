"""Where boosting starts from on the log scale: a product of powers of the covariates that are sizes.

Trees alone give every large component the outcome of the few large ones that they saw.
"""

from dataclasses import dataclass, replace

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.examples import Examples
from compcate.models.compositional.data.rows import Rows
from compcate.models.compositional.data.scaling import is_skewed

_RIDGE = 3.0
_SIZE_WEIGHT = 0.25  # a row counts as this power of its outcome, since large outcomes decide effects
_PACE = 0.45  # of the law, beyond the largest that it gave a class in training
_ALWAYS_SUPPORTED = 0.75  # the share of all rows, from the smallest, up to which even a rare class goes at full pace


@dataclass(frozen=True)
class PowerLaw:
    """log outcome = the class's level + slopes . (1, arms, log sizes), slowed past the class's `knee`."""

    columns: IntArray
    floors: FloatArray  # for each column, the size below which all are alike
    slopes: FloatArray  # (members, arms + columns)
    levels: FloatArray  # (members, classes)
    knee: FloatArray  # (members, classes)
    bounds: FloatArray

    @classmethod
    def fit(cls, examples: Examples) -> "PowerLaw":
        """The examples' outcomes are logarithms."""
        rows, log, component = examples.rows, examples.outcome, examples.rows.component
        covariates = range(rows.own.shape[1])[rows.covariates]
        columns = np.array([column for column in covariates if is_skewed(rows.own[:, column])], np.int64)
        floors = np.array([np.quantile(sizes[sizes > 0], 0.25) for sizes in rows.own[:, columns].T])
        law = cls(columns, floors, np.empty(0), np.empty(0), np.empty(0), np.array([log.min(), log.max()]))
        x, slopes, levels, knees = law._design(rows), [], [], []
        size = np.exp(_SIZE_WEIGHT * (log - log.max()))
        for weight in examples.weights * size / size.mean() + 1e-9:
            total = np.bincount(component, weight, examples.n_classes) + _RIDGE
            sums = np.column_stack([np.bincount(component, weight * v, examples.n_classes) for v in (*x.T, log)])
            # The classes' levels are solved for and taken out, so that the system stays small.
            system = (x.T * weight) @ np.column_stack([x, log]) - (sums[:, :-1].T / total) @ sums
            ridge = np.diag([1e-6] + [_RIDGE] * (x.shape[1] - 1))
            slopes.append(np.linalg.solve(system[:, :-1] + ridge, system[:, -1]))
            levels.append((sums[:, -1] - sums[:, :-1] @ slopes[-1]) / total)
            fitted, seen = levels[-1][component] + x @ slopes[-1], weight > 1e-9
            knees.append(np.full(examples.n_classes, np.quantile(fitted, _ALWAYS_SUPPORTED)))
            np.maximum.at(knees[-1], component[seen], fitted[seen])
        return replace(law, slopes=np.array(slopes), levels=np.array(levels), knee=np.array(knees))

    def of_members(self, members: slice) -> "PowerLaw":
        return replace(self, slopes=self.slopes[members], levels=self.levels[members], knee=self.knee[members])

    def _design(self, rows: Rows) -> FloatArray:
        sizes = np.log1p(rows.own[:, self.columns].clip(min=0) / self.floors)
        return np.column_stack([np.ones(len(sizes)), rows.own[:, rows.arm_columns], sizes])

    def predict(self, member: int, rows: Rows) -> FloatArray:
        log = (self.levels[member, rows.component] + self._design(rows) @ self.slopes[member]).clip(*self.bounds)
        return log - (1 - _PACE) * (log - self.knee[member, rows.component]).clip(min=0)
