"""Bytes in and out: users' files, atomic writes and the cache's folder."""

import gzip
import io
import math
import os
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer
import platformdirs

from compcate.errors import CompcateError, InputError, LimitError, WriteError

MAX_BYTES = 500_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_AHEAD = 2**25  # the bytes of a stream that can be looked at before it is read
_LONGEST_WORD = 10_000  # bytes without one that is ASCII


@dataclass(frozen=True)
class Upload:
    """A file that is in memory, with the name to use for it in messages."""

    name: str
    content: bytes = field(repr=False)


Source = str | os.PathLike[str] | Upload


def source_name(source: Source) -> str:
    return source.name if isinstance(source, Upload) else os.fspath(source)


class _Limited(io.RawIOBase):
    """A stream whose faults are our errors, and that ends in one if it is too long."""

    def __init__(self, stream: io.BufferedIOBase, name: str, limit: int) -> None:
        self._stream, self._name, self._limit, self._read = stream, name, limit, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{self._name}: the gzip file is damaged or cut short.") from None
        except OSError as error:
            raise InputError(f"{self._name}: cannot be read: {error.strerror}.") from None
        self._read += count
        if self._read > self._limit:
            raise LimitError(f"{self._name}: larger than the limit of {self._limit / 1e6:,g} MB.")
        return count


@contextmanager
def open_bytes(source: Source, limit: int = MAX_BYTES) -> Iterator[io.BufferedReader]:
    """The file as a stream, unpacked if it is gzipped. The limit holds for the unpacked size too."""
    name = source_name(source)
    try:
        file = io.BytesIO(source.content) if isinstance(source, Upload) else Path(source).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}.") from None
    with file:
        stream: io.BufferedReader[Any] = io.BufferedReader(_Limited(file, name, limit), _AHEAD)
        if stream.peek().startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(_Limited(gzip.GzipFile(fileobj=stream), name, limit), _AHEAD)
        yield stream


def read_bytes(source: Source, limit: int = MAX_BYTES) -> bytes:
    """All that `open_bytes` gives."""
    with open_bytes(source, limit) as stream:
        return b"".join(iter(stream.read1, b""))


def _encoding(content: bytes, name: str) -> str:
    """The first of `_ENCODINGS` that fits. By how natural the text looks, short UTF-8 often passes for Windows'."""
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise InputError(f"{name}: is not text in a known encoding. Save it as UTF-8.")
    return min((match.encoding for match in matches), key=_ENCODINGS.index).replace("utf_8", "utf_8_sig")


def as_text(stream: io.BufferedReader, name: str) -> io.TextIOWrapper:
    """An unread stream as text, in the encoding of its opening and with its line ends as they are."""
    opening = stream.peek()
    if len(opening) == _AHEAD:  # it must not end inside a character: in UTF-16, nor on an odd byte
        opening = opening[
            : next((end for end in range(_AHEAD, _AHEAD - _LONGEST_WORD, -2) if opening[end - 1] < 128), None)
        ]
    return io.TextIOWrapper(stream, _encoding(opening, name), newline="")


def read_text(source: Source, limit: int = MAX_BYTES) -> str:
    content = read_bytes(source, limit)
    return content.decode(_encoding(content, source_name(source)), errors="replace")


_held: ContextVar[dict[Path, Path | None]] = ContextVar("held")  # by output, its whole content if that is written yet


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"{path}: cannot be written: {error.strerror}.") from None


@contextmanager
def written_together() -> Iterator[None]:
    """The files that the block names to `hold` take their places at its end, or none does if it is cut short.

    A refusal does not cut it short, unless it is of a write: a report may say why no more was written.
    """
    held: dict[Path, Path | None] = {}
    token = _held.set(held)

    def put_in_place() -> None:
        for target, whole in held.items():
            if whole:
                with _writing(target):
                    whole.replace(target)

    try:
        yield
    except CompcateError as error:
        if not isinstance(error, WriteError):
            put_in_place()
        raise
    else:
        put_in_place()
    finally:
        _held.reset(token)
        for whole in filter(None, held.values()):
            whole.unlink(missing_ok=True)


def hold(paths: Iterable[Path]) -> None:
    """Within `written_together`, keep these files back until its end."""
    for path in paths:
        _held.get({}).setdefault(Path(os.path.realpath(path)))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole: a crash leaves the old content or the new, never a part."""
    given, held = Path(path), _held.get({})
    with _writing(given):
        if _is_stream(given):
            with given.open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(given))
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target in held:
                held[target] = partial.replace(held[target] or partial.with_suffix(".whole"))
            else:
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file in one step."""
    with replacing(path) as file:
        file.write(content)


def cache_folder() -> Path:
    """Where finished work is kept: COMPCATE_CACHE, or the user's cache folder. It may not exist or be writable."""
    return Path(os.environ.get("COMPCATE_CACHE") or platformdirs.user_cache_path("compcate"))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before any work: refuse an output that would replace an input or another output, or that has nowhere to go."""
    taken = {path: "is one of the inputs" for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.isdir(path):  # noqa: PTH112
            raise InputError(f"{path}: is a folder. Name a file for the output.")
        if _is_stream(path):
            continue
        for other, role in taken.items():
            if _same_file(path, other):
                raise InputError(f"{path}: {role}. Choose another name for the output.")
        folder = Path(os.path.realpath(path)).parent
        if not os.access(folder, os.W_OK):
            raise InputError(f"{path}: cannot be written: its folder is missing or read-only.")
        with _writing(path), tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(b" ")  # fails on a disk that is full already
            with suppress(FileNotFoundError):
                path.stat()  # and this on a name that the system does not take
        taken[path] = "is named for two outputs"


def check_table_name(path: str | os.PathLike[str] | None) -> None:
    if Path(path or "").suffix.lower() in (".xlsx", ".xls", ".gz"):
        raise InputError(f"{path}: tables are written as .csv, .tsv or .parquet.")


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout."""
    return os.path.exists(path) and not path.is_file()  # noqa: PTH110


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
