"""Files and folders of JSON documents, and which format each document is in."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import msgspec

from compcate.errors import InputError, LimitError
from compcate.io.files import Source, Upload, as_text, open_bytes, source_name
from compcate.traces.formats import jaeger, otlp, zipkin
from compcate.traces.span import Collected

Sources = Source | Sequence[Source]
"""A file or a folder, or several."""

MAX_FILE_BYTES = 1_000_000_000  # unpacked; a file is held in memory while it is read
MAX_SPANS = 2_000_000
_ENDINGS = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$|\.gz$", re.IGNORECASE)
_DOCUMENT_START = re.compile(rb"\n(?=[{\[])")
# JavaScript writes half of a pair where it cuts a long attribute, and the parser would refuse the document for it.
_SURROGATES = re.compile(rb"\\u[dD](?:([89abAB]\w\w\\u[dD][c-fC-F]\w\w)|[89a-fA-F]\w\w)")
_CHUNK = 2**20
_MOST_WRAPPERS = 3  # as in [[span]] or {"result": {"resourceSpans": ...}}


class _Document(msgspec.Struct, rename="camel"):
    """The keys that tell the formats apart."""

    resource_spans: list[msgspec.Raw] | None = None
    batches: list[msgspec.Raw] | None = None  # Tempo's name for resourceSpans
    result: msgspec.Raw = msgspec.Raw()  # Jaeger's version 3 API wraps OTLP in this
    trace: msgspec.Raw = msgspec.Raw()  # and Tempo's version 2 API in this
    data: list[msgspec.Raw] | None = None
    spans: msgspec.Raw = msgspec.Raw()
    trace_id: str | None = None


_DOCUMENT = msgspec.json.Decoder(_Document | list[msgspec.Raw])


def files_of(sources: Sources) -> list[Source]:
    """The files themselves, and the JSON files in and below each folder."""
    files: list[Source] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | Upload) else sources:
        if isinstance(source, Upload) or not Path(source).is_dir():
            files.append(source)
            continue
        inside = [
            path
            for path in sorted(Path(source).rglob("*"))
            if _ENDINGS.search(path.name) and not path.name.startswith(".") and path.is_file()
        ]
        if not inside:
            raise InputError(f"{source_name(source)}: this folder has no .json, .jsonl, .ndjson or .gz file.")
        files.extend(inside)
    return files


def collect(sources: Sources, wanted: tuple[str, ...], room: int = MAX_SPANS) -> Collected:
    """Every span of these files, with the `wanted` attributes. More than `room` spans are refused."""
    collected, files = Collected(wanted), files_of(sources)
    faults = []
    for file in files:
        try:
            _File(source_name(file), collected, room).read(_utf8(file))
        except InputError as error:
            if isinstance(error, LimitError) or (not isinstance(file, Upload) and not Path(file).exists()):
                raise
            faults.append(error)
            collected.unreadable.append(source_name(file))
    if len(faults) == len(files):
        raise faults[0] if faults else InputError("No file of traces was given.")
    return collected


def _utf8(file: Source) -> memoryview:
    content = io.BytesIO()
    with open_bytes(file, MAX_FILE_BYTES) as stream:
        text = as_text(stream, source_name(file))
        text.reconfigure(errors="replace")
        while chunk := text.read(_CHUNK):
            content.write(chunk.encode())
    buffer = content.getbuffer()
    for start, end in [match.span() for match in _SURROGATES.finditer(buffer) if not match[1]]:
        buffer[start:end] = rb"\ufffd"
    return buffer


class _File:
    def __init__(self, name: str, into: Collected, room: int) -> None:
        self.name, self.into, self.room = name, into, room

    def read(self, content: memoryview) -> None:
        """One document, or else one after another with each at the start of a line."""
        before, unreadable = self.into.count + len(self.into.damaged), len(self.into.unreadable)
        fault = ""
        try:
            self._document(content, self.name)
        except (msgspec.DecodeError, RecursionError) as error:
            fault = "" if isinstance(error, msgspec.ValidationError) or "trailing" in str(error) else str(error)
            for place, document in self._lines(content):
                with self._skipping(document, place):
                    self._document(document, place)
        if self.into.count + len(self.into.damaged) == before:
            del self.into.unreadable[unreadable:]
            raise InputError(
                f"{self.name}: is not whole JSON ({fault}). Export the traces again, as JSON."
                if fault and len(content)
                else f"{self.name}: holds no span in OTLP's JSON, Jaeger's JSON or Zipkin's version 2 JSON."
            )

    def _lines(self, content: memoryview) -> Iterator[tuple[str, memoryview]]:
        line = 1
        for start, end in pairwise([0, *(match.end() for match in _DOCUMENT_START.finditer(content)), len(content)]):
            text = bytes(content[start:end])
            # A document that is whole on its line stands alone, whatever stray lines follow it.
            first, _, rest = text.strip().partition(b"\n")
            if rest and first.rstrip().endswith((b"}", b"]")):
                yield f"{self.name}, line {line}", memoryview(first)
                self.into.unreadable.append(f"{self.name}, line {line + 1}")
            elif first:
                yield f"{self.name}, line {line}", memoryview(text)
            line += text.count(b"\n")

    @contextmanager
    def _skipping(self, entry: msgspec.Raw | memoryview, place: str) -> Iterator[None]:
        """Read one entry; if it is broken, count it and go on."""
        try:
            yield
        except (msgspec.DecodeError, RecursionError):
            self.into.refuse(entry, place)
        if self.into.count > self.room:
            raise LimitError(
                f"{self.name}: brings the spans past the limit of {MAX_SPANS:,}. Export a sample or a shorter time."
            )

    def _document(self, entry: msgspec.Raw | memoryview, place: str, depth: int = 0) -> None:
        document = _DOCUMENT.decode(entry)
        if isinstance(document, list):
            self._inside(document, place, depth)
        elif batches := document.resource_spans or document.batches:
            for batch in batches:
                with self._skipping(batch, place):
                    otlp.read_resource_spans(batch, self.into, place)
        elif document.trace_id is not None:
            zipkin.read_span(entry, self.into, place)
        elif len(document.spans):
            jaeger.read_trace(entry, self.into, place)
        else:
            self._inside(document.data or [*filter(len, (document.result, document.trace))], place, depth)

    def _inside(self, entries: list[msgspec.Raw], place: str, depth: int) -> None:
        for entry in entries if depth < _MOST_WRAPPERS else ():
            with self._skipping(entry, place):
                self._document(entry, place, depth + 1)
