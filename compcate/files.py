"""Bytes in and out: users' files, atomic writes, and where the package keeps its own."""

import gzip
import io
import os
import uuid
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import platformdirs

from compcate.errors import InputError, LimitError

MAX_BYTES = 500_000_000

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries app.py, pages/ and data/ inside the package; a checkout has them beside it.
APP_FOLDER = _PACKAGE / "app" if (_PACKAGE / "app").is_dir() else _PACKAGE.parent
DATA_FOLDER = APP_FOLDER / "data"


@dataclass(frozen=True)
class Upload:
    """A file that is in memory, with the name to use for it in messages."""

    name: str
    content: bytes


Source = str | os.PathLike[str] | Upload


def source_name(source: Source) -> str:
    return source.name if isinstance(source, Upload) else os.fspath(source)


def read_bytes(source: Source, limit: int = MAX_BYTES) -> bytes:
    """The file's content, unpacked if it is gzipped. The limit holds for the unpacked size too."""
    name = source_name(source)
    try:
        if isinstance(source, Upload):
            content = source.content
        else:
            with Path(source).open("rb") as file:
                content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}.") from None
    if content.startswith(b"\x1f\x8b") and len(content) <= limit:
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
        except (OSError, EOFError, zlib.error):
            raise InputError(f"{name}: the gzip file is damaged or cut short.") from None
    if len(content) > limit:
        raise LimitError(f"{name}: larger than the limit of {limit / 1e6:g} MB.")
    return content


def decode(content: bytes, name: str) -> str:
    """Text in the encodings that editors and spreadsheets save."""
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{name}: is not text in a known encoding. Save it as UTF-8.")
    return str(match)


def read_text(source: Source, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(source, limit), source_name(source))


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file in one step, so that a crash leaves the old content or the new, never a part."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():  # a pipe or a device, such as /dev/stdout
            given.write_bytes(content)
            return
        target = given.resolve()
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{given}: cannot be written: {error.strerror}.") from None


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
        if not os.access(Path(os.path.realpath(path)).parent, os.W_OK):
            raise InputError(f"{path}: cannot be written: its folder is missing or read-only.")
        taken[path] = "is named for two outputs"


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout."""
    return os.path.exists(path) and not path.is_file()  # noqa: PTH110


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
