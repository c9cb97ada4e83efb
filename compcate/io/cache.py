"""The one cache on disk, for sweeps and the dashboard alike. Whatever goes wrong in it reads as a missing entry."""

import contextlib
import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

from compcate import __version__
from compcate.errors import CompcateError
from compcate.files import DATA_FOLDER
from compcate.io.files import cache_folder, write_bytes

MAX_BYTES = 1_000_000_000
_LIBRARIES = ("econml", "lightgbm", "numpy", "scikit-learn", "torch")


@cache
def version() -> str:
    """Changes with the package's code, data or libraries, so that an edited checkout never shows an old result."""
    libraries = [metadata.version(name).partition("+")[0] for name in _LIBRARIES]
    digest = hashlib.sha256(repr((__version__, libraries)).encode())
    for path in sorted([*Path(__file__).parents[1].rglob("*.py"), *DATA_FOLDER.rglob("*.*")]):
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Cache:
    """Bytes by key and `version`. Past the limit, the least recently used entries make way."""

    def __init__(self, folder: Path | None = None, max_bytes: int = MAX_BYTES) -> None:
        self._folder, self._max_bytes = folder or cache_folder() / "results", max_bytes

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(f'{version()}{key}'.encode()).hexdigest()}.result"

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        size = hashlib.sha256().digest_size
        if entry[:size] != _seal(path, entry[size:]):
            return None
        with contextlib.suppress(OSError):
            path.touch()
        return entry[size:]

    def put(self, key: str, content: bytes) -> bool:
        """Whether it is now on disk."""
        path = self._path(key)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_bytes(path, _seal(path, content) + content)
        except (OSError, CompcateError):
            return False
        with contextlib.suppress(OSError):  # another process may be pruning too
            entries = [(each.stat(), each) for each in self._folder.glob("*.result")]
            room = self._max_bytes
            for about, each in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
                room -= about.st_size
                if room < 0:
                    each.unlink()
        return True


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
