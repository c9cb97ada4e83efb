"""Rows with empty cells, written out as every way to fill them.

A table with a dozen parents is huge, but a row with one or two empty cells can reach only a few of its cells.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.inference.elimination import Sizes
from compcate.em4ci.samples import EMPTY


def ways_to_fill(codes: Mapping[str, IntArray], sizes: Sizes) -> float:
    """Over all rows."""
    logs = np.sum([np.log(sizes[name]) * (column == EMPTY) for name, column in codes.items()], axis=0)
    return float(np.exp(np.minimum(logs, 100)).sum())


@dataclass(frozen=True)
class Completions:
    """Those of one row stand together."""

    codes: dict[str, IntArray]
    row: IntArray  # of each completion
    first: IntArray  # completion of each row

    @classmethod
    def of(cls, codes: Mapping[str, IntArray], sizes: Sizes) -> "Completions":
        filled = dict(codes)
        row = np.arange(len(next(iter(codes.values()))))
        for name in codes:
            ways = np.where(filled[name] == EMPTY, sizes[name], 1)
            source = np.repeat(np.arange(len(ways)), ways)
            state = np.arange(len(source)) - (ways.cumsum() - ways)[source]
            filled, row = {key: column[source] for key, column in filled.items()}, row[source]
            filled[name] = np.where(filled[name] == EMPTY, state, filled[name])
        return cls(filled, row, np.unique(row, return_index=True)[1])

    def share(self, weights: FloatArray, log_likelihood: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's weight, shared out by its completions' likelihoods; and the row's own log-likelihood."""
        top = np.maximum.reduceat(log_likelihood, self.first)
        odds = np.exp(log_likelihood - top[self.row])
        total = np.add.reduceat(odds, self.first)
        return (odds * (weights / total)[self.row]).astype(weights.dtype), top + np.log(total)
