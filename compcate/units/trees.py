"""Arithmetic on many trees at once. A forest is one array: each row's parent row, or -1 for a root."""

import numpy as np

from compcate.arrays import IntArray


def depths(parent: IntArray) -> IntArray:
    """Each row's depth, 1 at a root and 0 where no root is ever reached (a cycle). Takes log(depth) passes."""
    depth, above = np.ones(len(parent), np.int64), parent.copy()
    for _ in range(len(parent).bit_length() + 1):
        climbing = np.flatnonzero(above >= 0)
        if not len(climbing):
            break
        depth[climbing] += depth[above[climbing]]
        above[climbing] = above[above[climbing]]
    depth[above >= 0] = 0
    return depth


def stable_order(labels: IntArray) -> IntArray:
    """The rows by their labels, which count from 0, and in rising order within each."""
    short = labels.astype(np.min_scalar_type(labels.max(initial=0)))  # up to 16 bits, NumPy sorts by radix: far faster
    return np.argsort(short, kind="stable")


def groups(labels: IntArray, count: int = 0) -> list[IntArray]:
    """The rows that have label 0, label 1 and so on: at least `count` groups, each in rising order."""
    sizes = np.bincount(labels, minlength=count)
    return np.split(stable_order(labels), np.cumsum(sizes)[:-1]) if len(sizes) else []


def heights(parent: IntArray, depth: IntArray) -> IntArray:
    """Each row's longest way down to a leaf; 0 at a leaf."""
    height = np.zeros(len(parent), np.int64)
    for rows in groups(depth)[:1:-1]:
        np.maximum.at(height, parent[rows], height[rows] + 1)
    return height


def spans(starts: IntArray, sizes: IntArray) -> IntArray:
    """The ranges start, ..., start + size - 1, end to end."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
