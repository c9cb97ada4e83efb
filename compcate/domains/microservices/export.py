"""The shop's traces as OTLP JSON, a line for each request."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from compcate.arrays import BoolArray, FloatArray
from compcate.domains.microservices.shop import RELEASE, SALE_MIX, USUAL_MIX, Request, draw_requests
from compcate.domains.microservices.system import factors, serve
from compcate.io.files import Upload
from compcate.traces.span import Kind

VERSIONS = ("1.0", "2.0")
ITEMS = "items"  # the attribute of a request's root span
_SAMPLE_REQUESTS = 600
_EPOCH_NS = 1_767_225_600 * 10**9  # the first of January 2026


def exports(size: int, seed: int, release: Mapping[str, float] = RELEASE) -> tuple[Upload, Upload]:
    """`size` requests before a release, and as many after it, during a sale that changes the mix of endpoints."""
    files = []
    for after, (name, mix) in enumerate({"before.jsonl": USUAL_MIX, "after.jsonl": SALE_MIX}.items()):
        rng = np.random.default_rng([seed, after])
        requests = draw_requests(size, mix, rng)
        times = serve(requests, factors(requests, release if after else {}), rng)
        traces = [rng.bytes(16).hex() for _ in requests]
        files.append(Upload(name, otlp(requests, traces, times + after * 86_400_000, np.full(len(times), bool(after)))))
    return files[0], files[1]


@cache
def sample_exports() -> tuple[Upload, Upload]:
    return exports(_SAMPLE_REQUESTS, 0)


def otlp(requests: Sequence[Request], traces: Sequence[str], times: FloatArray, released: BoolArray) -> bytes:
    """`times` are in milliseconds, and `released` says which spans are of version 2. A span's id is its number."""
    return "".join(_lines(requests, traces, times, released)).encode()


def _lines(requests: Sequence[Request], traces: Sequence[str], times: FloatArray, released: BoolArray) -> Iterator[str]:
    rows = zip((_EPOCH_NS + 1000 * (1000 * times).round().astype(np.int64)).tolist(), released.tolist(), strict=True)
    for trace, request in zip(traces, requests, strict=True):
        resources: list[tuple[str, str]] = []
        spans: dict[tuple[str, str], list[object]] = {}
        for number, (operation, parent) in enumerate(zip(request.operations, request.parent, strict=True)):
            (start, end), new = next(rows)
            is_client = operation.is_call or bool(operation.caller)
            resources.append(resources[parent] if is_client else (operation.service, VERSIONS[new]))
            span: dict[str, object] = {
                "traceId": trace,
                "spanId": f"{number + 1:016x}",
                "name": "HTTP POST" if operation.is_call else operation.name,
                "kind": int(Kind.CLIENT if is_client else Kind.SERVER),
                "startTimeUnixNano": str(start),
                "endTimeUnixNano": str(end),
            }
            if parent >= 0:
                span["parentSpanId"] = f"{parent + 1:016x}"
            else:
                span["attributes"] = [{"key": ITEMS, "value": {"intValue": str(int(request.items))}}]
            if operation.caller:
                span["attributes"] = [_text("db.system.name", operation.service)]
            spans.setdefault(resources[-1], []).append(span)
        batches = [
            {
                "resource": {"attributes": [_text("service.name", service), _text("service.version", version)]},
                "scopeSpans": [{"spans": own}],
            }
            for (service, version), own in spans.items()
        ]
        yield json.dumps({"resourceSpans": batches}, separators=(",", ":")) + "\n"


def _text(key: str, value: str) -> dict[str, object]:
    return {"key": key, "value": {"stringValue": value}}
