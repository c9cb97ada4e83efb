"""How a component's inputs enter its outcome before anything is learned:  outcome = base + factor x the rest."""

from enum import IntEnum

import numpy as np

from compcate.arrays import BoolArray, FloatArray, IntArray
from compcate.models.compositional.data import rows


class Anchor(IntEnum):
    """The numbers stand in model files."""

    NONE = 0
    SUM = 1
    LARGEST = 2
    SMALLEST = 3
    PRODUCT = 4


_ADDED = {Anchor.SUM: rows.SUM, Anchor.LARGEST: rows.MAXIMUM, Anchor.SMALLEST: rows.MINIMUM}


def base_and_factor(
    anchor: IntArray, leaf: BoolArray, pooled: FloatArray
) -> tuple[FloatArray | float, FloatArray | float]:
    """For each row's anchor (n,) and pooled inputs (pools, members, draws, n). At a leaf they are 0 and 1."""
    base: FloatArray | float = 0.0
    present = np.bincount(anchor, minlength=len(Anchor)).tolist()
    for kind, pool in _ADDED.items():
        if present[kind]:
            base = pooled[pool] if present[kind] == len(anchor) else np.where(anchor == kind, pooled[pool], base)
    if not present[Anchor.PRODUCT]:
        return base, 1.0
    return base, np.where((anchor == Anchor.PRODUCT) & ~leaf, pooled[rows.PRODUCT], 1.0)
