"""Distributed traces as units: a request is a tree of spans, and a span's outcome is its time on the critical path."""

from compcate.traces.formats import files_of
from compcate.traces.table import Traces, read_traces

__all__ = ["Traces", "files_of", "read_traces"]
