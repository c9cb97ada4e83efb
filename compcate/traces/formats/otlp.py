"""OTLP's JSON encoding. Unknown fields are ignored, and a 64-bit integer may be a number or a string."""

import msgspec

from compcate.traces.span import KINDS, Collected, Kind, Value


class _AnyValue(msgspec.Struct, rename="camel", gc=False):
    string_value: str | None = None
    int_value: float | None = None
    double_value: float | None = None
    bool_value: bool | None = None


class _Attribute(msgspec.Struct, gc=False):
    key: str = ""
    value: _AnyValue | None = None


class _Span(msgspec.Struct, rename="camel", gc=False):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    attributes: list[_Attribute] | None = None


class _Resource(msgspec.Struct):
    attributes: list[_Attribute] | None = None


class _Scope(msgspec.Struct):
    spans: list[msgspec.Raw] | None = None


class _ResourceSpans(msgspec.Struct, rename="camel"):
    resource: _Resource | None = None
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None  # the earlier name of scope_spans


_A_YEAR = 365 * 86_400 * 10**9  # a time of 0 is one that was not set, unless the clock itself began at 0
_SPAN = msgspec.json.Decoder(_Span, strict=False)
_RESOURCE_SPANS = msgspec.json.Decoder(_ResourceSpans, strict=False)


def read_resource_spans(entry: msgspec.Raw, into: Collected, place: str) -> None:
    batch = _RESOURCE_SPANS.decode(entry)
    resource = _values(batch.resource.attributes if batch.resource else None, into.keys)
    service = resource.get("service.name")
    for scope in batch.scope_spans or batch.instrumentation_library_spans or ():
        for raw in scope.spans or ():
            try:
                span = _SPAN.decode(raw)
                start, end = span.start_time_unix_nano, span.end_time_unix_nano or None
                into.add(
                    (span.trace_id, span.span_id, span.parent_span_id),
                    service,
                    span.name or "",
                    KINDS.get(span.kind, Kind.UNKNOWN),
                    (start or (0 if end and end < _A_YEAR else None), end),
                    _values(span.attributes, into.keys),
                    resource,
                )
            except msgspec.DecodeError:
                into.refuse(raw, place)


def _values(attributes: list[_Attribute] | None, keys: frozenset[str]) -> dict[str, Value | None]:
    return {each.key: _value(each.value) for each in attributes or () if each.key in keys and each.value}


def _value(value: _AnyValue) -> Value | None:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value
    return value.bool_value if value.double_value is None else value.double_value
