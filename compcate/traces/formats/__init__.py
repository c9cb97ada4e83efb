"""From the bytes of OTLP, Jaeger and Zipkin exports to spans."""

from compcate.traces.formats.files import MAX_FILE_BYTES, MAX_SPANS, Sources, collect, files_of

__all__ = ["MAX_FILE_BYTES", "MAX_SPANS", "Sources", "collect", "files_of"]
