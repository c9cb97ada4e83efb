"""The critical path: the chain of work that a request waited for, from its end back to its start.

A forest is given as arrays: each span's parent row, its start and its end. A span lies within its parent, and its
times are NaN if nothing waited for it.
"""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from compcate.arrays import FloatArray, IntArray
from compcate.units import trees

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
        for child, until in _path(children.get(row, []), starts, ends, cursor):
            own[row] += cursor - until
            pending.append((child, until))
            cursor = starts[child]
        own[row] += cursor - starts[row]
    return np.array(own)


def own_times(parent: IntArray, start: FloatArray, end: FloatArray) -> FloatArray:
    """(spans,) the time that each span did not spend waiting for its children, on the critical path or off it."""
    own, starts, ends = (end - start).tolist(), start.tolist(), end.tolist()
    for row, children in waited_for(parent, start, end).items():
        own[row] -= sum(until - starts[child] for child, until in _path(children, starts, ends, ends[row]))
    return np.array(own)


def replayed(
    parent: IntArray, start: FloatArray, end: FloatArray, factor: FloatArray, delay: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """New starts and ends, had each span's own work taken `factor` times as long and begun after a `delay`.

    A child starts as long after the last of the siblings before it as it did, and a span ends as long after its
    last child as it did. Those two stretches are the span's own work.
    """
    children, starts, ends = waited_for(parent, start, end), start.tolist(), end.tolist()
    factors, delays = factor.tolist(), delay.tolist()
    took, offset = (delay + factor * (end - start)).tolist(), [0.0] * len(parent)
    depth = trees.depths(parent)
    for row in sorted(children, key=lambda row: -depth[row]):
        own = children[row]
        was, now = [starts[row]], [delays[row]]  # when the first k children had all ended, then and now
        for place, child in enumerate(own):
            before = bisect_right(was, starts[child], 1) - 1
            while before < place and came_before(starts[own[before]], ends[own[before]], starts[child], ends[child]):
                before += 1
            gap = starts[child] - was[before]
            offset[child] = max(now[before] + (gap * factors[row] if gap > 0 else gap), 0.0)
            was.append(ends[child])
            now.append(max(now[-1], offset[child] + took[child]))
        took[row] = now[-1] + factors[row] * (ends[row] - was[-1])
    began = np.where(parent < 0, start, np.where(end >= start, offset, np.nan))
    for rows in trees.groups(depth)[2:]:
        began[rows] += began[parent[rows]]
    return began, began + np.array(took)


def _path(children: list[int], starts: list[float], ends: list[float], cursor: float) -> Iterator[tuple[int, float]]:
    """Back from the time `cursor`, the children that their parent waited for, each with when that wait ended."""
    later = -1
    for child in reversed(children):
        if starts[child] < cursor and (
            later < 0 or came_before(starts[child], ends[child], starts[later], ends[later])
        ):
            yield child, min(ends[child], cursor)
            cursor, later = starts[child], child
