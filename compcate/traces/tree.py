"""From one trace's spans to a tree on one clock, or to the reason why there is none."""

import math
from dataclasses import dataclass

from compcate.traces.span import UNKNOWN_SERVICE, Kind, Span

MAX_DEPTH = 5_000  # that of a units table
_LATEST = 2**63  # nanoseconds; the formats' times are 64-bit
_OVERHANG = 1_000_000  # nanoseconds by which work that was waited for may end after its parent: clocks tick in ms

_ENDS_WITH = 0.05  # the share of a wrapper's duration by which its end may differ from that of the call it waits for
# Past these, a trace is beyond repair, and the search for parents would take the square of its size.
_MOST_WITH_ONE_ID, _MOST_ORPHANS = 100, 1_000
_MOST_WRAPPERS = 20  # among one span's children


class BrokenTraceError(Exception):
    """Its text ends the sentence "This trace was skipped because ..."."""


@dataclass(frozen=True)
class Request:
    """Spans with parents before children. Times are in milliseconds from the root's start, within the parent's."""

    spans: list[Span]
    parent: list[int]  # -1 at the root
    start: list[float]  # NaN for a span that nothing waited for, or that has no times
    end: list[float]
    adopted: bool  # some span's parent is missing
    skewed: bool  # some span was moved to fit its caller's clock


def request_of(spans: list[Span]) -> Request:
    for span in spans:
        if span.start is not None and not 0 <= span.start <= (span.start if span.end is None else span.end) < _LATEST:
            raise BrokenTraceError("a span ends before it starts, or has an impossible time")
    by_id = {span.id: [span] for span in spans}
    if len(by_id) < len(spans):
        by_id = _merged(spans)
        spans = [span for same in by_id.values() for span in same]
    spans = sorted(spans, key=lambda span: (span.start or 0, -(span.end or 0), span.id))
    children: dict[int, list[Span]] = {}
    tops = []
    for span in spans:
        if (parent := _parent(span, by_id)) is None:
            tops.append(span)
        else:
            children.setdefault(id(parent), []).append(span)
    root = _root(tops)
    for orphan in tops:
        if orphan is not root:
            children.setdefault(id(_foster_parent(orphan, root, children)), []).append(orphan)
    for siblings in [siblings for siblings in children.values() if len(siblings) > 1]:
        _nest_in_wrappers(siblings, children)
    request = _on_one_clock(root, children, adopted=len(tops) > 1)
    if len(request.spans) < len(spans):
        raise BrokenTraceError("its spans' parents form a cycle")
    return request


def is_remote(child: Span, parent: Span) -> bool:
    """Whether the child is the far side of a call that the parent made."""
    return child.service != parent.service or (child.kind == Kind.SERVER and parent.kind == Kind.CLIENT)


def _merged(spans: list[Span]) -> dict[str, list[Span]]:
    """By id. A span that was sent twice, or in parts, is one; the two sides of a call that share an id stay two."""
    by_id: dict[str, list[Span]] = {}
    for span in sorted(spans, key=lambda span: (span.end is None, span.start is None)):
        same = by_id.setdefault(span.id, [])
        whole = next((other for other in same if _is_part(span, other)), None)
        if whole is None:
            if len(same) == _MOST_WITH_ONE_ID:
                raise BrokenTraceError(f"over {_MOST_WITH_ONE_ID} of its spans have one id")
            same.append(span)
            continue
        whole.name, whole.peer = whole.name or span.name, whole.peer or span.peer
        whole.parent, whole.kind = whole.parent or span.parent, whole.kind or span.kind
        whole.values = tuple(b if a is None else a for a, b in zip(whole.values, span.values, strict=True))
    return by_id


def _is_part(span: Span, whole: Span) -> bool:
    return (
        span.service in (whole.service, UNKNOWN_SERVICE)
        and span.kind in (whole.kind, Kind.UNKNOWN)
        and span.start in (whole.start, None)
        and span.end in (whole.end, None)
    )


def _parent(span: Span, by_id: dict[str, list[Span]]) -> Span | None:
    if len(by_id[span.id]) > 1 and span.kind in (Kind.SERVER, Kind.CONSUMER):
        for other in by_id[span.id]:
            if other.kind in (Kind.CLIENT, Kind.PRODUCER):
                return other
    candidates = by_id.get(span.parent) if span.parent != span.id else None
    if not candidates or len(candidates) == 1:
        return candidates[0] if candidates else None
    return max(candidates, key=lambda it: (it.service == span.service, it.kind != Kind.CLIENT, _holds(it, span)))


def _holds(outer: Span, inner: Span) -> bool:
    if outer.start is None or outer.end is None or inner.start is None:
        return False
    return outer.start <= inner.start and (inner.end or inner.start) <= outer.end


def _root(tops: list[Span]) -> Span:
    """`tops` are the spans whose parent is not there, the earliest first."""
    if not tops:
        raise BrokenTraceError("its spans' parents form a cycle")
    if len(tops) > _MOST_ORPHANS:
        raise BrokenTraceError(f"over {_MOST_ORPHANS:,} of its spans have lost their parents")
    rivals = [span for span in tops if not span.parent and span.start is not None] or tops
    root = rivals[0]
    if not all(_holds(root, other) for other in rivals[1:]):
        raise BrokenTraceError("its root span is missing" if root.parent else "it has two roots")
    if root.start is None or root.end is None:
        raise BrokenTraceError("its root span has no duration")
    return root


def _foster_parent(orphan: Span, root: Span, children: dict[int, list[Span]]) -> Span:
    """The deepest span that is alone, among its siblings, in holding the orphan's time."""
    while len(holding := [child for child in children.get(id(root), ()) if _holds(child, orphan)]) == 1:
        if holding[0].parent == orphan.parent:
            break
        root = holding[0]
    return root


def _nest_in_wrappers(siblings: list[Span], children: dict[int, list[Span]]) -> None:
    """An empty span of a filter or handler, which begins before a call and ends with it, was waiting for that call.

    Instrumentation often records the two side by side. Taken for parallel work, the wrapper would hide the call.
    """
    empty = [span for span in siblings if span.kind <= Kind.INTERNAL and id(span) not in children and not span.follows]
    calls = {id(span) for span in siblings if _is_call(span, children)} if empty else set()
    empty.sort(key=lambda span: (span.end or 0) - (span.start or 0))
    for wrapper in empty[-_MOST_WRAPPERS:] if calls else ():
        if wrapper.start is None or wrapper.end is None or not any(span is wrapper for span in siblings):
            continue
        during = (span for span in siblings if wrapper.start <= (span.start or 0) < wrapper.end)
        inside = [span for span in during if span.service == wrapper.service and span is not wrapper]
        last = max((span.end or 0 for span in inside if id(span) in calls), default=0)
        if abs(last - wrapper.end) <= _ENDS_WITH * (wrapper.end - wrapper.start) and last:
            children[id(wrapper)], nested = inside, set(map(id, inside))
            siblings[:] = [span for span in siblings if id(span) not in nested]
            calls.add(id(wrapper))


def _is_call(span: Span, children: dict[int, list[Span]]) -> bool:
    return span.kind == Kind.CLIENT or any(is_remote(child, span) for child in children.get(id(span), ()))


def _on_one_clock(root: Span, children: dict[int, list[Span]], adopted: bool) -> Request:
    assert root.start is not None and root.end is not None
    spans, parent, depth, skewed = [root], [-1], [1], False
    shifts = [0]  # what to add to each span's own clock
    windows: list[tuple[int, int] | None] = [(root.start, root.end)]
    for row, above in enumerate(spans):
        window = windows[row]
        if depth[row] > MAX_DEPTH:
            raise BrokenTraceError(f"it is deeper than the limit of {MAX_DEPTH:,} spans")
        for span in children.get(id(above), ()):
            shift, inside, waiter = shifts[row], None, row
            if window and span.start is not None and span.end is not None and not span.follows:
                if is_remote(span, above):
                    shift = _shift(span, above, shift)
                    skewed |= abs(shift) > _OVERHANG
                else:
                    waiter = _waiter(span, row, spans, parent)
                if waiter >= 0 and (outer := windows[waiter]):
                    start, end = max(span.start + shift, outer[0]), min(span.end + shift, outer[1])
                    inside = (start, end) if start <= end else None
            spans.append(span)
            parent.append(waiter if inside else row)
            depth.append(depth[parent[-1]] + 1)
            shifts.append(shift)
            windows.append(inside)
    start_ms, end_ms = ([(at[side] - root.start) / 1e6 if at else math.nan for at in windows] for side in (0, 1))
    return Request(spans, parent, start_ms, end_ms, adopted, skewed)


def _waiter(span: Span, row: int, spans: list[Span], parent: list[int]) -> int:
    """The nearest span above, in the same process, that lasted until this one ended; -1 for work in the background.

    Asynchronous code closes a handler's span at once, and it is the server's span that waits for the handler's work.
    """
    while (span.end or 0) > (spans[row].end or 0) + _OVERHANG:
        above = parent[row]
        if above < 0 or is_remote(spans[row], spans[above]) or spans[row].kind == Kind.PRODUCER:
            return -1
        row = above
    return row


def _shift(span: Span, caller: Span, callers_shift: int) -> int:
    """What to add to a callee's clock. Where no known clock puts it inside its call, it goes in the middle."""
    assert span.start is not None and span.end is not None and caller.start is not None and caller.end is not None
    early, late = caller.start + callers_shift - span.start, caller.end + callers_shift - span.end
    for shift in (0, callers_shift):
        if early <= shift <= late:
            return shift
    if early > late:  # longer than its call, as after a timeout
        return max(early, callers_shift)
    # Without kinds, a span that ends late may as well be work that its parent did not wait for.
    answered = caller.kind == Kind.CLIENT and span.kind == Kind.SERVER
    return (early + late) // 2 if answered or early > callers_shift else callers_shift
