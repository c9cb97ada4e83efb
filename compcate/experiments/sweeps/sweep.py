"""Error against one setting, over several seeds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Literal

import pandas as pd

from compcate.analysis.metrics import CHOICE_METRICS, METRICS, Scores
from compcate.errors import InputError, quoted
from compcate.experiments.scenario import MAX_SEED, Scenario
from compcate.experiments.sweeps.scheduling import run_trials
from compcate.experiments.sweeps.trials import Point, Trial
from compcate.models import ModelEntry, Models, model_entries

Axis = Literal["bias", "depth", "classes", "size", "access"]
AXES: dict[Axis, str] = {
    "bias": "Bias strength",
    "depth": "Greatest depth in training",
    "classes": "Most classes combined in a training unit",
    "size": "Training units",
    "access": "What the model sees of components",
}
ACCESS_MODELS = ("compositional", "hidden-covariates", "hidden-outcomes", "hidden-both")
MAX_SEEDS = 1000
_PAIR = ("control", "treated")
_SIZES = (100, 250, 500, 1000, 2000, 4000)


@dataclass(frozen=True)
class Sweep:
    """`scenario` holds the other settings and the first seed. `values` default to the domain's range.

    A sweep of depth tests on the deepest units, and one of classes on the units that combine the most. A sweep of
    access has no values: it sets the four `ACCESS_MODELS` beside the unitary ones among `models`.
    """

    axis: Axis
    scenario: Scenario
    models: Models = ("compositional", "x-learner")
    values: Sequence[float] | None = None
    seeds: int = 3
    entries: dict[str, ModelEntry] = field(init=False, compare=False, repr=False)  # by the names that `models` become

    def __post_init__(self) -> None:
        if self.axis not in AXES:
            raise InputError(f"There is no sweep {quoted(self.axis)}. Choose from: {', '.join(AXES)}.")
        if not isinstance(self.seeds, Integral) or not 1 <= self.seeds <= MAX_SEEDS:
            raise InputError(f"seeds is {self.seeds}; it must be a whole number from 1 to {MAX_SEEDS:,}.")
        models, values = model_entries(self.models), self._default_values() if self.values is None else self.values
        if self.axis == "access":
            if values:
                raise InputError("A sweep of access has no values: it varies the model.")
            others = {name: each for name, each in models.items() if each.family == "unitary" or each.template}
            models = model_entries(ACCESS_MODELS) | others
        object.__setattr__(self, "entries", models)
        object.__setattr__(self, "models", tuple(models))
        object.__setattr__(self, "values", tuple(sorted(set(values))))
        if not self.trials():
            raise InputError("A sweep needs at least one model and one value.")

    def _default_values(self) -> Sequence[float]:
        domain = self.scenario.system
        if self.axis == "size":
            return [size for size in _SIZES if size <= 0.75 * (domain.available or _SIZES[-1] * 2)] or _SIZES[:1]
        if self.axis in ("depth", "classes"):
            least, most = domain.depths if self.axis == "depth" else domain.class_counts
            return [round(least + (most - least) * step / 5) for step in range(6)]
        return (0, 2, 4, 6, 8, 10) if self.axis == "bias" else ()

    def _scenario(self, value: float | None, repeat: int) -> Scenario:
        changes: dict[str, Any] = {"seed": (self.scenario.seed + repeat) % (MAX_SEED + 1)}
        if value is not None:
            changes[self.axis] = int(value) if float(value).is_integer() else value
        if self.axis in ("depth", "classes"):
            changes["split"] = self.axis
        return replace(self.scenario, **changes)

    def trials(self) -> list[Trial]:
        """A curve at a time, in the order of `models`. The other seeds follow, and give the curves their bands."""
        values: Sequence[float | None] = (None,) if self.axis == "access" else self.values or ()
        return [
            Trial(self._scenario(value, repeat), model, value, entry)
            for repeat in range(self.seeds)
            for model, entry in self.entries.items()
            for value in values
        ]


def run_sweep(sweep: Sweep, *, jobs: int = 1, scheduler: str | None = None) -> Iterator[Point]:
    """The sweep's points as they finish. See `run_trials`."""
    return run_trials(sweep.trials(), jobs=jobs, scheduler=scheduler)


def points_table(points: Iterable[Point]) -> pd.DataFrame:
    """A row per point, in an order that does not depend on which finished first."""
    points, settings = list(points), [each.name for each in fields(Scenario) if each.name != "domain"]
    rows = [
        {"value": point.trial.value, "model": point.trial.model}
        | {name: getattr(point.trial.scenario, name) for name in settings}
        | (asdict(point.scores) if point.scores else {})
        | {"trained_on": point.trained_on, "fit_seconds": point.fit_seconds, "problem": point.problem}
        for point in points
    ]
    scores = [each.name for each in fields(Scores)]
    table = pd.DataFrame(rows, columns=["value", "model", *settings, *scores, "trained_on", "fit_seconds", "problem"])
    if all(len(point.trial.scenario.system.arms) == 2 for point in points):
        table = table.drop(columns=[*CHOICE_METRICS, *(name for name in _PAIR if table[name].isna().all())])
    return table.astype(dict.fromkeys(["value", *METRICS], float)).sort_values(
        ["value", "model", "seed"], ignore_index=True
    )


def summarise(points: Iterable[Point], metric: str) -> pd.DataFrame:
    """By `value` and `model`: the metric's `mean`, `lowest` and `highest` over `seeds`, and the units `trained_on`."""
    table = points_table(points)
    if metric not in (known := [name for name in METRICS | CHOICE_METRICS if name in table]):
        raise InputError(f"There is no metric {quoted(metric)}. Choose from: {', '.join(known)}.")
    groups = table.dropna(subset=metric).groupby(["value", "model"], dropna=False, as_index=False)
    return groups.agg(
        mean=(metric, "mean"),
        lowest=(metric, "min"),
        highest=(metric, "max"),
        seeds=(metric, "count"),
        trained_on=("trained_on", "mean"),
    )
