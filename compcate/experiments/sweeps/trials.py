"""One model on one scenario, reduced to its scores, and kept on disk by its settings and the code that ran."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path

from compcate import __version__
from compcate.analysis.metrics import Scores
from compcate.errors import InputError, quoted
from compcate.experiments.comparison import evaluate
from compcate.experiments.scenario import Scenario
from compcate.io.files import cache_folder, write_bytes
from compcate.models import MODELS

FORMAT = 1
_SOURCES = (
    "units/**/*.py",
    "models/**/*.py",
    "domains/**/*.py",
    "analysis/metrics.py",
    "experiments/scenario.py",
    "experiments/comparison.py",
)
_LIBRARIES = ("econml", "lightgbm", "numpy", "scikit-learn", "torch")


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    model: str
    value: float | None = None  # of the setting that a sweep varies

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise InputError(f"There is no model {quoted(self.model)}. Choose from: {', '.join(MODELS)}.")

    @property
    def key(self) -> str:
        """A digest of all that decides the scores."""
        settings = {field.name: getattr(self.scenario, field.name) for field in fields(Scenario)}
        settings["domain"] = [self.scenario.system.label, self.scenario.system.fingerprint]
        return _digest([FORMAT, _code_version(), self.model, settings])


@dataclass(frozen=True)
class Point:
    """A finished trial. One that could not be run, as when a strong bias leaves a single arm, has a `problem`."""

    trial: Trial
    scores: Scores | None
    trained_on: int = 0  # units; a recording may hold fewer than were asked for
    fit_seconds: float = 0.0
    problem: str = ""
    cached: bool = False


def compute_point(trial: Trial, progress: Callable[[float], None] = lambda fraction: None) -> Point:
    try:
        result = evaluate(trial.scenario, trial.model, progress, overlap=False)
    except InputError as error:
        return Point(trial, None, problem=str(error))
    return Point(trial, result.scores, len(trial.scenario.study().train), result.fit_seconds)


def run_trial(trial: Trial, progress: Callable[[float], None] = lambda fraction: None) -> Point:
    """From the cache, or else computed here and kept. An exception that `progress` raises cancels the fit."""
    return cached_point(trial) or keep_point(compute_point(trial, progress))


def cached_point(trial: Trial) -> Point | None:
    """None if the entry is absent, unreadable or damaged."""
    path = _entry(trial)
    if path is None:
        return None
    try:
        entry = json.loads(path.read_bytes())
        kept = entry["point"]
        if entry["sha256"] != _digest([path.stem, kept]):
            return None
        return Point(trial, Scores(**kept["scores"]), kept["trained_on"], kept["fit_seconds"], cached=True)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def keep_point(point: Point) -> Point:
    """Store the point if the cache folder allows it, and hand it back."""
    path = _entry(point.trial)
    if path and point.scores:
        kept = {"scores": asdict(point.scores), "trained_on": point.trained_on, "fit_seconds": point.fit_seconds}
        with suppress(OSError, InputError):
            path.parent.mkdir(parents=True, exist_ok=True)
            entry = {"format": FORMAT, "point": kept, "sha256": _digest([path.stem, kept])}
            write_bytes(path, json.dumps(entry).encode())
    return point


def _entry(trial: Trial) -> Path | None:
    """A domain made at run time may be someone's private data, so nothing of it goes to disk."""
    return cache_folder() / "sweeps" / f"{trial.key}.json" if isinstance(trial.scenario.domain, str) else None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def _code_version() -> str:
    """The source counts too, since a checkout changes without its version number."""
    package = Path(__file__).resolve().parents[2]
    source = [path.read_text("utf-8") for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    return _digest([__version__, source, [version(name).partition("+")[0] for name in _LIBRARIES]])
