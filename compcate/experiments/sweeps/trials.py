"""One model on one scenario, reduced to its scores, and kept on disk by its settings and the code that ran."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields

from compcate.analysis.metrics import Scores
from compcate.errors import InputError
from compcate.experiments.comparison import evaluate
from compcate.experiments.scenario import Scenario
from compcate.io import cache
from compcate.models import SHIPPED_MODELS, ModelEntry, model_entry
from compcate.progress import Progress, no_progress


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    model: str
    value: float | None = None  # of the setting that a sweep varies
    entry: ModelEntry | None = field(default=None, compare=False, repr=False)  # where `model` is not in `MODELS`

    def __post_init__(self) -> None:
        model_entry(self.entry or self.model)

    @property
    def recipe(self) -> ModelEntry:
        return self.entry or model_entry(self.model)

    @property
    def on_disk(self) -> bool:
        return self.scenario.is_shipped and self.model in SHIPPED_MODELS

    @property
    def key(self) -> str:
        """A digest of all that decides the scores."""
        settings = {each.name: getattr(self.scenario, each.name) for each in fields(Scenario)}
        settings["domain"] = [self.scenario.system.label, self.scenario.system.fingerprint]
        return hashlib.sha256(json.dumps([cache.version(), self.model, settings], sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Point:
    """A finished trial. One that could not be run, as when a strong bias leaves a single arm, has a `problem`."""

    trial: Trial
    scores: Scores | None
    trained_on: int = 0  # units; a recording may hold fewer than were asked for
    fit_seconds: float = 0.0
    problem: str = ""
    cached: bool = False


def compute_point(trial: Trial, progress: Progress = no_progress) -> Point:
    try:
        result = evaluate(trial.scenario, trial.recipe, progress, overlap=False)
    except InputError as error:
        return Point(trial, None, problem=str(error))
    return Point(trial, result.scores, len(trial.scenario.study().train), result.fit_seconds)


def run_trial(trial: Trial, progress: Progress = no_progress) -> Point:
    """From the cache, or else computed here and kept. An exception that `progress` raises cancels the fit."""
    return cached_point(trial) or keep_point(compute_point(trial, progress))


def cached_point(trial: Trial) -> Point | None:
    """None if the entry is absent, unreadable or damaged."""
    entry = cache.Cache().get(trial.key) if trial.on_disk else None
    if entry is None:
        return None
    kept = json.loads(entry)
    return Point(trial, Scores(**kept["scores"]), kept["trained_on"], kept["fit_seconds"], cached=True)


def keep_point(point: Point) -> Point:
    """Store the point if the cache folder allows it, and hand it back."""
    if point.scores and point.trial.on_disk:
        kept = {"scores": asdict(point.scores), "trained_on": point.trained_on, "fit_seconds": point.fit_seconds}
        cache.Cache().put(point.trial.key, json.dumps(kept).encode())
    return point
