"""Zipkin's version 2 JSON. Times are in microseconds, and a span that is not complete may lack them."""

import msgspec

from compcate.errors import InputError
from compcate.traces.span import KINDS, Collected, Kind, Value


class _Endpoint(msgspec.Struct, rename="camel", gc=False):
    service_name: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    endpoint: _Endpoint | None = None  # in version 1 only


class _Span(msgspec.Struct, rename="camel", gc=False):
    trace_id: str
    id: str
    parent_id: str | None = None
    name: str | None = None
    kind: str | None = None
    timestamp: int | None = None
    duration: int | None = None
    shared: bool | None = None
    local_endpoint: _Endpoint | None = None
    remote_endpoint: _Endpoint | None = None
    tags: dict[str, Value | None] | None = None
    annotations: list[_Annotation] | None = None
    binary_annotations: list[_Annotation] | None = None


_SPAN = msgspec.json.Decoder(_Span, strict=False)


def read_span(entry: msgspec.Raw | memoryview, into: Collected, place: str) -> None:
    span = _SPAN.decode(entry)
    if span.binary_annotations or any(note.endpoint for note in span.annotations or ()):
        raise InputError(f"{place}: is in version 1 of Zipkin's format. Export it from /api/v2/traces.")
    tags = span.tags or {}
    if span.remote_endpoint and span.remote_endpoint.service_name:
        tags.setdefault("peer.service", span.remote_endpoint.service_name)
    start = None if span.timestamp is None else 1000 * span.timestamp
    into.add(
        (span.trace_id, span.id, span.parent_id),
        span.local_endpoint and span.local_endpoint.service_name,
        span.name or "",
        KINDS.get(span.kind, Kind.SERVER if span.shared else Kind.UNKNOWN),
        (start, None if start is None or span.duration is None else start + 1000 * span.duration),
        tags,
        {},
    )
