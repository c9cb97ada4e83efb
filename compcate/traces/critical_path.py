"""The critical path: the chain of work that a request waited for, from its end back to its start.

A forest is given as arrays: each span's parent row, its start and its end. A span lies within its parent, and its
times are NaN if nothing waited for it.
"""

import numpy as np

from compcate.arrays import FloatArray, IntArray

# Two siblings ran one after the other if they overlap by less than this share of the shorter: their clocks differ.
OVERLAP = 0.05


def waited_for(parent: IntArray, start: FloatArray, end: FloatArray) -> dict[int, list[int]]:
    """By span, its children that have times, in the order of their ends; at a tie, the longer is last."""
    rows = np.flatnonzero((parent >= 0) & (end >= start))
    rows = rows[np.lexsort((-start[rows], end[rows]))]
    children: dict[int, list[int]] = {}
    for row, above in zip(rows.tolist(), parent[rows].tolist(), strict=True):
        children.setdefault(above, []).append(row)
    return children


def came_before(start: float, end: float, later_start: float, later_end: float) -> bool:
    """Whether one sibling had ended when another started, so that the other may have waited for it."""
    return end - later_start <= OVERLAP * min(end - start, later_end - later_start)


def critical_times(parent: IntArray, start: FloatArray, end: FloatArray) -> FloatArray:
    """(spans,) each span's own time on the critical path. A tree's times add up to its root's duration.

    From a span's end, the path goes into the child that ended last, from that child's start into the last sibling
    that had ended by then, and so on. The time in between is the span's own.
    """
    children, starts, ends = waited_for(parent, start, end), start.tolist(), end.tolist()
    own = [0.0] * len(parent)
    pending = [(row, ends[row]) for row in np.flatnonzero(parent < 0).tolist()]
    while pending:
        row, cursor = pending.pop()
        later = -1
        for child in reversed(children.get(row, ())):
            if starts[child] >= cursor:
                continue
            if later >= 0 and not came_before(starts[child], ends[child], starts[later], ends[later]):
                continue
            until = min(ends[child], cursor)
            own[row] += cursor - until
            pending.append((child, until))
            cursor, later = starts[child], child
        own[row] += cursor - starts[row]
    return np.array(own)
