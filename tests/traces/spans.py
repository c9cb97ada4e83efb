"""Small traces, written out in each format. Times are given in milliseconds."""

import json
from dataclasses import dataclass, field

from compcate.io.files import Upload

EPOCH_US = 1_700_000_000_000_000
OTLP_KINDS = {None: 0, "internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}


@dataclass
class S:
    id: str
    parent: str
    service: str
    name: str
    start: float
    end: float
    kind: str | None = None
    tags: dict = field(default_factory=dict)
    trace: str = "a1"

    @property
    def micros(self):
        return EPOCH_US + round(1000 * self.start), round(1000 * (self.end - self.start))


def otlp(spans):
    def attributes(tags):
        kinds = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}
        return [{"key": k, "value": {kinds[type(v)]: str(v) if type(v) is int else v}} for k, v in tags.items()]

    def batch(s):
        span = {
            "traceId": s.trace,
            "spanId": s.id,
            "parentSpanId": s.parent,
            "name": s.name,
            "kind": OTLP_KINDS[s.kind],
            "startTimeUnixNano": str(1000 * s.micros[0]),
            "endTimeUnixNano": str(1000 * sum(s.micros)),
            "attributes": attributes(s.tags),
        }
        return {"resource": {"attributes": attributes({"service.name": s.service})}, "scopeSpans": [{"spans": [span]}]}

    return {"resourceSpans": [batch(s) for s in spans]}


def jaeger(spans):
    def span(s):
        tags = s.tags | ({"span.kind": s.kind} if s.kind else {})
        return {
            "traceID": s.trace,
            "spanID": s.id,
            "operationName": s.name,
            "references": [{"refType": "CHILD_OF", "traceID": s.trace, "spanID": s.parent}] if s.parent else None,
            "startTime": s.micros[0],
            "duration": s.micros[1],
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
            "processID": f"p-{s.service}",
        }

    processes = {f"p-{s.service}": {"serviceName": s.service, "tags": []} for s in spans}
    traces = dict.fromkeys(s.trace for s in spans)
    return {
        "data": [
            {"traceID": trace, "spans": [span(s) for s in spans if s.trace == trace], "processes": processes}
            for trace in traces
        ]
    }


def zipkin(spans):
    return [
        {
            "traceId": s.trace,
            "id": s.id,
            "name": s.name,
            "timestamp": s.micros[0],
            "duration": s.micros[1],
            "localEndpoint": {"serviceName": s.service},
            "tags": {key: str(value).lower() for key, value in s.tags.items()},
        }
        | ({"parentId": s.parent} if s.parent else {})
        | ({"kind": s.kind.upper()} if s.kind not in (None, "internal") else {})
        for s in spans
    ]


def upload(*documents, name="traces.json"):
    return Upload(name, "\n".join(map(json.dumps, documents)).encode())


def fan_out(trace="a1", at=0, slow=60, fast=30):
    """The root works 10 ms, calls two services side by side, then queries for 15 ms, with 5 ms before and after."""
    joined = at + 10 + max(slow, fast) + 4
    spans = [
        S("01", "", "web", "GET /page", at, joined + 25, "server"),
        S("02", "01", "web", "HTTP GET", at + 10, at + 14 + slow, "client"),
        S("03", "02", "slow", "work", at + 12, at + 12 + slow, "server"),
        S("04", "01", "web", "HTTP GET", at + 10, at + 14 + fast, "client"),
        S("05", "04", "fast", "work", at + 12, at + 12 + fast, "server"),
        S("06", "01", "web", "SELECT", joined + 5, joined + 20, "client", {"db.system": "mysql"}),
    ]
    for span in spans:
        span.trace = trace
    return spans
