"""Continuous values as a few states."""

from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray, IntArray

_MOST_BINS = 12


def bin_count(rows: int) -> int:
    """The cube root of the rows, as for a histogram, while tables stay small."""
    return int(np.clip(rows ** (1 / 3), 2, _MOST_BINS))


@dataclass(frozen=True, eq=False)
class Bins:
    """Bin i holds the values above `edges[i - 1]`, up to and with `edges[i]`."""

    edges: FloatArray

    @classmethod
    def equally_full(cls, values: FloatArray, count: int) -> "Bins":
        edges = np.unique(np.quantile(values, np.arange(1, count) / count, method="inverted_cdf"))
        below_top = values[values < values.max()]
        if len(below_top) and edges[-1] == values.max():  # a common top value gets a bin of its own
            edges = np.append(edges, below_top.max())
        return cls(np.unique(edges[edges < values.max()]))

    @classmethod
    def narrow(cls, values: FloatArray, count: int) -> "Bins":
        """Lloyd's algorithm. A long tail decides much of a mean, and equally full bins would lump it together."""
        bins = cls.equally_full(values, count)
        for _ in range(50):
            codes = bins.of(values)
            sizes = np.bincount(codes)
            means = np.bincount(codes, values)[sizes > 0] / sizes[sizes > 0]
            bins = cls((means[1:] + means[:-1]) / 2)
        return cls(bins.edges[np.unique(bins.of(values))[:-1]])

    def __len__(self) -> int:
        return len(self.edges) + 1

    def of(self, values: FloatArray) -> IntArray:
        return np.searchsorted(self.edges, values)
