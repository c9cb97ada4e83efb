"""Processor time and peak memory to read a million spans, as OTLP lines and as one document, and to roll them up.

python -m benchmarks.trace_scale [SPANS]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from compcate.domains.microservices.export import exports

# What a real server's span carries besides, and the reader has to pass over.
ATTRIBUTES = {"http.request.method": "POST", "server.address": "shop.internal", "network.protocol.version": "1.1"}


def write(path, sample, copies, one_document):
    """The sample over and over, under new trace ids."""
    extra = json.dumps([{"key": key, "value": {"stringValue": value}} for key, value in ATTRIBUTES.items()])
    text = sample.replace(b'"name":"HTTP POST"', b'"name":"HTTP POST","attributes":' + extra.encode())
    if one_document:
        text = b",".join(line.removeprefix(b'{"resourceSpans":[').removesuffix(b"]}") for line in text.splitlines())
    with path.open("wb") as file:
        file.write(b'{"resourceSpans":[' * one_document)
        for copy in range(copies):
            file.write(b"," * (one_document and copy > 0) + text.replace(b'"traceId":"', b'"traceId":"%04x' % copy))
        file.write(b"]}" * one_document)


def measure(name, *arguments):
    process = subprocess.Popen([sys.executable, "-m", "compcate", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"{name}: {usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


def main(spans):
    samples = [file.content for file in exports(1000, 0)]
    copies = -(-spans // sum(sample.count(b'"spanId"') for sample in samples))
    with tempfile.TemporaryDirectory() as folder:
        before, after, table = (Path(folder, name) for name in ("before.json", "after.json", "units.csv"))
        write(before, b"".join(samples), copies, True)
        measure(f"one document of {before.stat().st_size / 1e6:.0f} MB", "traces", "--control", before, "--out", table)
        for path, sample in zip((before, after), samples, strict=True):
            write(path, sample, copies, False)
        measure("two files of lines", "traces", "--control", before, "--treated", after, "--out", table)
        measure("the roll-up", "changes", table)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
