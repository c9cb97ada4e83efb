"""The linear program behind a design (Balke and Pearl, 1997; Tian and Pearl, 2000).

Its unknowns are p[w, z, arm, y0, y1] = P(X = arm, Y₀ = y0, Y₁ = y1 | strata w, instruments z). They must give the
observed P(arm, y | w, z), and the same P(y0, y1 | w) for every z. Programs for many resamples are solved as one.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.bounds.question import CONTROL, DENOMINATORS, IN_TRIAL, NUMERATORS, OTHER, TREATED, Y0, Y1
from compcate.errors import CompcateError

# (seen, arm, y0, y1): control without and with the event, treated likewise, and any other arm.
_ARM = np.arange(3)[:, None, None]
_SEEN = np.array([*(IN_TRIAL[arm, y] * (arm == _ARM) for arm in (0, 1) for y in (0, 1)), (_ARM == OTHER) + 0.0 * Y0])
SEEN_CELLS, _UNKNOWNS = len(_SEEN), 12
_NOBODY = 1e-9


@dataclass(frozen=True)
class Evidence:
    """The first member is the samples themselves, and the rest are resamples."""

    seen: FloatArray  # (member, group, seen) shares within each group: a combination of strata and instruments
    sizes: FloatArray  # (member, group) each group's share of the cases
    risks: FloatArray  # (member, arm) P(event | do(arm)), for the program's `known` arms


class Program:
    """`stratum[group]` is sorted, and within a stratum the groups go from the least treated to the most."""

    def __init__(self, stratum: IntArray, known: list[int], monotone: Collection[str], no_effect: bool) -> None:
        self.stratum, self.known, self.groups = stratum, known, len(stratum)
        each, follows = sparse.eye_array(self.groups, format="csr"), np.flatnonzero(stratum[1:] == stratum[:-1])
        steps = each[follows + 1] - each[follows]
        self.seen = sparse.kron(each, _SEEN.reshape(SEEN_CELLS, -1))
        self.alike = sparse.kron(steps, np.tile(np.eye(4), 3))
        takers = np.eye(_UNKNOWNS)[4 * TREATED : 4 * OTHER]
        self.rising = sparse.kron(steps if "instrument" in monotone else steps[:0], takers)
        self.compliers = steps.sum(axis=0)  # +1 for a stratum's most treated group, and -1 for its least
        barred = ((Y0 > Y1) & ("outcome" in monotone)) | ((Y0 != Y1) & no_effect)
        self.most = np.tile(np.where(barred.ravel(), 0, np.inf), self.groups)

    def _stacked(self, rows: sparse.sparray, members: int) -> sparse.sparray:
        return sparse.kron(sparse.eye_array(members), rows, format="csr")

    def _risks(self, sizes: FloatArray) -> sparse.sparray:
        rows = np.einsum("mg,au->magu", sizes, IN_TRIAL[self.known, 1].reshape(-1, _UNKNOWNS))
        return sparse.block_diag(list(rows.reshape(len(sizes), len(self.known), len(self.most))), format="csr")

    def nearest(
        self, evidence: Evidence, costs: FloatArray, leeway: FloatArray | None = None
    ) -> tuple[FloatArray, float]:
        """The unknowns (member, unknown) that come closest to the evidence, and what the misfit costs.

        `costs` are for each seen cell and then each risk. `leeway` (2, the same) is how far each may be off for free.
        """
        members, cells = len(evidence.seen), self.seen.shape[0]
        measured = sparse.vstack([self._stacked(self.seen, members), self._risks(evidence.sizes)])
        target = np.concatenate([evidence.seen.ravel(), evidence.risks.ravel()])
        cost = np.concatenate([np.tile(costs[:cells], members), np.tile(costs[cells:], members)])
        whole = self._stacked(sparse.kron(sparse.eye_array(self.groups), np.ones((1, _UNKNOWNS))), members)
        alike, rising = (self._stacked(rows, members) for rows in (self.alike, self.rising))
        off = sparse.eye_array(len(target))
        slack = sparse.hstack([off, -off] * (1 if leeway is None else 2))
        free = np.empty(0) if leeway is None else leeway.ravel()
        solution = _solved(
            np.concatenate([np.zeros(measured.shape[1]), cost, cost, 0 * free]),
            sparse.block_array([[measured, slack], [whole, None], [alike, None]]),
            np.concatenate([target, np.ones(whole.shape[0]), np.zeros(alike.shape[0])]),
            sparse.hstack([rising, sparse.csr_array((rising.shape[0], slack.shape[1]))]),
            np.zeros(rising.shape[0]),
            np.concatenate([np.tile(self.most, members), np.full(2 * len(cost), np.inf), free]),
        )
        unknowns, misfit = solution[: measured.shape[1]], solution[measured.shape[1] :][: 2 * len(cost)]
        return unknowns.reshape(members, -1), float(np.tile(cost, 2) @ misfit)

    def ranges(self, fitting: FloatArray, sizes: FloatArray) -> FloatArray:
        """(member, quantity, 2): the least and the most over all unknowns that give the same evidence as `fitting`.

        With a monotone instrument the last quantity is the compliers' effect. One that is about nobody is NaN.
        """
        members, flat = len(fitting), fitting.ravel()
        tops, bottoms = (np.einsum("mg,q...->qmg...", sizes, parts) for parts in (NUMERATORS, DENOMINATORS))
        if self.rising.shape[0]:
            pushed = np.einsum("mg,gh->mh", sizes, self.stratum[:, None] == self.stratum) * self.compliers
            takers = pushed[None, :, :, None, None, None] * (_ARM == TREATED) * np.ones_like(Y0)
            tops, bottoms = np.concatenate([tops, takers * (Y1 - Y0)]), np.concatenate([bottoms, takers])
        equal = sparse.vstack([self._stacked(sparse.vstack([self.seen, self.alike]), members), self._risks(sizes)])
        rising = self._stacked(self.rising, members)
        limits = (equal, equal @ flat, rising, np.minimum(rising @ flat, 0), np.tile(self.most, members))
        found = np.empty((members, len(tops), 2))
        for i, (top, bottom) in enumerate(zip(tops.reshape(len(tops), members, -1), bottoms, strict=True)):
            # The evidence fixes every denominator, so the ratio is linear in the unknowns.
            share = np.vecdot(bottom.reshape(members, -1), fitting)
            for end, sign in enumerate((1, -1)):
                extreme = _solved(sign * self.groups * top.ravel(), *limits).reshape(members, -1)
                found[:, i, end] = np.vecdot(top, extreme) / np.where(share > _NOBODY, share, np.nan)
        return found


def seen_cells(joint: FloatArray) -> FloatArray:
    """(..., arm, event) -> (..., seen)"""
    return np.concatenate([joint[..., CONTROL, :], joint[..., TREATED, :], joint[..., OTHER, :].sum(-1)[..., None]], -1)


def _solved(
    cost: FloatArray, equal: sparse.sparray, to: FloatArray, above: sparse.sparray, least: FloatArray, most: FloatArray
) -> FloatArray:
    limits = np.column_stack([np.zeros(len(most)), most])
    for presolve in (True, False):  # presolving can take a constraint that is met exactly for a broken one
        result = linprog(cost, -above, -least, equal, to, limits, options={"presolve": presolve})
        if result.success:
            return np.clip(result.x, 0, most)
    raise CompcateError(f"The linear program behind the bounds could not be solved: {result.message}")
