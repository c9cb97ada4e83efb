"""How a component's inputs enter its outcome before anything is learned:  outcome = base + factor x the rest."""

from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from compcate.arrays import BoolArray, IntArray
from compcate.models.compositional.data import rows


class Anchor(IntEnum):
    """The numbers stand in model files."""

    NONE = 0
    SUM = 1
    LARGEST = 2
    SMALLEST = 3
    PRODUCT = 4


_ADDED = {Anchor.SUM: rows.SUM, Anchor.LARGEST: rows.MAXIMUM, Anchor.SMALLEST: rows.MINIMUM}


def base_and_factor(anchor: IntArray, leaf: BoolArray, pooled: Tensor) -> tuple[Tensor | float, Tensor | float]:
    """For each row's anchor (n,) and pooled inputs (n, members, draws, pools). At a leaf they are 0 and 1."""
    base: Tensor | float = 0.0
    for kind, pool in _ADDED.items():
        if (own := anchor == kind).any():
            base = base + pooled[..., pool] * torch.from_numpy(own)[:, None, None]
    multiplied = np.logical_and(anchor == Anchor.PRODUCT, ~leaf)
    if not multiplied.any():
        return base, 1.0
    return base, torch.where(torch.from_numpy(multiplied)[:, None, None], pooled[..., rows.PRODUCT], 1.0)
