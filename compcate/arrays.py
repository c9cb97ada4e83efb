"""Names for the array types in signatures, and what every layer does to arrays."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]
TextArray = NDArray[np.object_]


def within(values: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """`np.clip` for bounds that run along the last axis, where that takes three times as long."""
    return np.minimum(np.maximum(values, low), high)


def add_at(total: FloatArray, which: IntArray, values: FloatArray) -> None:
    """`total[..., which] += values` for rising positions in a contiguous array, in a third of the time."""
    if len(which) == total.shape[-1]:
        total += values
    else:
        place = np.arange(0, total.size, total.shape[-1])[:, None] + which
        np.add.at(total.reshape(-1), place.ravel(), values.ravel())


def quantiles(values: FloatArray, *shares: float) -> list[float]:
    """`np.quantile` of one vector without NaN. Sorting takes a fraction of that function's time."""
    ordered, found = np.sort(values), []
    for share in shares:
        below, part = divmod(share * (len(ordered) - 1), 1)
        low, high = ordered[int(below)], ordered[int(below) + (part > 0)]
        found.append(low + (high - low) * part if high > low else low)
    return found
