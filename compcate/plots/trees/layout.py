"""Where the nodes of a tree stand."""

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.units import trees


def tidy(parent: IntArray) -> FloatArray:
    """Each node's place across its level, from 0: at least 1 from its neighbours, and centred over its inputs."""
    depth = trees.depths(parent)
    *inputs, _ = trees.groups(np.where(parent >= 0, parent, len(parent)), len(parent) + 1)
    offset = np.zeros(len(parent))  # from the parent
    outlines: dict[int, FloatArray] = {}  # (levels, 2) a subtree's leftmost and rightmost places, from its root
    for node in np.argsort(-depth, kind="stable"):
        outline = np.empty((0, 2))
        for child in inputs[node]:
            beside = outlines.pop(child)
            shared = min(len(outline), len(beside))
            offset[child] = (outline[:shared, 1] - beside[:shared, 0]).max() + 1 if shared else 0
            beside = beside + offset[child]
            both = np.column_stack([outline[:shared, 0], beside[:shared, 1]])
            outline = np.vstack([both, outline[shared:], beside[shared:]])
        middle = offset[inputs[node][-1]] / 2 if len(inputs[node]) else 0
        offset[inputs[node]] -= middle
        outlines[node] = np.vstack([[0, 0], outline - middle])
    for level in trees.groups(depth)[2:]:
        offset[level] += offset[parent[level]]
    return offset - offset.min()


def folded(across: FloatArray, level: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The places of a very deep tree that winds down one column and up the next, so as to fill a square."""
    across = pd.Series(across).groupby(level).rank().to_numpy() - 1
    breadth, levels = across.max() + 1, level.max() + 1
    rows = np.ceil(levels / max(round((levels / (breadth + 1)) ** 0.5), 1))
    column, row = np.divmod(level, rows)
    back = column % 2 == 1
    return column * (breadth + 1) + np.where(back, breadth - 1 - across, across), np.where(back, rows - 1 - row, row)


def radial(parent: IntArray) -> tuple[FloatArray, FloatArray]:
    """x and y within the unit circle: the root at its centre, and the leaves evenly spaced around its rim."""
    depth = trees.depths(parent)
    levels = trees.groups(depth)[2:]
    leaves = (np.bincount(parent[parent >= 0], minlength=len(parent)) == 0).astype(float)
    for level in reversed(levels):
        np.add.at(leaves, parent[level], leaves[level])
    start, taken = np.zeros(len(parent)), np.zeros(len(parent))
    for node in np.argsort(depth, kind="stable")[1:]:
        start[node] = start[parent[node]] + taken[parent[node]]
        taken[parent[node]] += leaves[node]
    angle = 2 * np.pi * (start + leaves / 2) / leaves.max()
    radius = ((depth - 1) / np.maximum(depth - 1 + trees.heights(parent, depth), 1)) ** 0.75  # the middle is cramped
    return radius * np.cos(angle), radius * np.sin(angle)
