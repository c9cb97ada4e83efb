"""The JSON of Jaeger's query service and of its download button. Times are in microseconds."""

from typing import Any

import msgspec

from compcate.traces.span import KINDS, Collected, Kind, Value, plain_id


class _Tag(msgspec.Struct, gc=False):
    key: str
    value: Any = None


class _Process(msgspec.Struct, rename="camel"):
    service_name: str | None = None
    tags: list[_Tag] | None = None


class _Reference(msgspec.Struct, gc=False):
    spanID: str
    traceID: str = ""
    refType: str = "CHILD_OF"


class _Span(msgspec.Struct, gc=False):
    traceID: str
    spanID: str
    startTime: int
    duration: int = 0
    operationName: str | None = None
    parentSpanID: str | None = None
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    processID: str = ""
    process: _Process | None = None


class _Trace(msgspec.Struct):
    spans: list[msgspec.Raw]
    processes: dict[str, _Process] | None = None


_SPAN = msgspec.json.Decoder(_Span, strict=False)
_TRACE = msgspec.json.Decoder(_Trace)


def read_trace(entry: msgspec.Raw | memoryview, into: Collected, place: str) -> None:
    trace = _TRACE.decode(entry)
    processes = {key: (each.service_name, _values(each.tags)) for key, each in (trace.processes or {}).items()}
    for raw in trace.spans:
        try:
            span = _SPAN.decode(raw)
        except msgspec.DecodeError:
            into.refuse(raw, place)
            continue
        service, resource = processes.get(span.processID, (None, {}))
        if span.process:
            service, resource = span.process.service_name, _values(span.process.tags)
        # A reference into another trace is a link, not a parent.
        above = [ref for ref in span.references or () if plain_id(ref.traceID) in ("", plain_id(span.traceID))]
        parent = min(above, key=lambda ref: ref.refType != "CHILD_OF", default=None)
        tags = _values(span.tags)
        into.add(
            (span.traceID, span.spanID, parent.spanID if parent else span.parentSpanID),
            service,
            span.operationName or "",
            KINDS.get(tags.get("span.kind"), Kind.UNKNOWN),
            (1000 * span.startTime, 1000 * (span.startTime + span.duration)),
            tags,
            resource,
            follows=parent is not None and parent.refType == "FOLLOWS_FROM",
        )


def _values(tags: list[_Tag] | None) -> dict[str, Value | None]:
    return {tag.key: tag.value for tag in tags or () if isinstance(tag.value, str | int | float)}
