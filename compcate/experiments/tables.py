"""Comparisons and sweeps as data frames."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from compcate.domains import DEFAULT_DOMAIN
from compcate.domains.base import Domain
from compcate.errors import InputError, quoted
from compcate.experiments.scenario import Scenario
from compcate.experiments.sweeps import Axis, Sweep, points_table
from compcate.experiments.sweeps.paper import BASELINES
from compcate.experiments.sweeps.scheduling import run_trials
from compcate.experiments.sweeps.trials import Point, Trial
from compcate.models import Models, model_entries, named_models

Told = Callable[[Point, int, int], None]
"""Called with each finished point, the number finished, and the number in all."""

AVERAGE_ONLY = "em4ci"


def compare(
    domain: str | Domain | Scenario = DEFAULT_DOMAIN,
    models: Models | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    fresh: bool = False,
    told: Told | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Score estimators against a domain's true effects: a row for each `model`, the best first.

    `models` lists names and estimators, or maps your own names to them. `settings` are those of `Scenario`, such as
    `bias`, `depth`, `size` and `seed`. `jobs` is a number of processes, `scheduler` a Dask scheduler's address, and
    `fresh` fits again what the cache holds. A model that cannot be fitted has its cause in `problem`.
    """
    scenario = scenario_of(domain, **settings)
    if models is None:
        models = ["compositional", *BASELINES, *[AVERAGE_ONLY] * (len(scenario.system.arms) == 2)]
    given = named_models(models)
    fitted = [each for each in given if not (isinstance(each, str) and each.lower() == AVERAGE_ONLY)]
    if not given:
        raise InputError("A comparison needs at least one model.")
    trials = [Trial(scenario, name, entry=entry) for name, entry in model_entries(fitted).items()]
    table = points_table(finished(trials, jobs, scheduler, fresh, told) if trials else [])
    if len(fitted) < len(given):
        from compcate.experiments.em4ci.average_effect import comparison_row

        table = pd.DataFrame([*table.to_dict("records"), comparison_row(scenario)], columns=table.columns)
    return table[["model", *table.loc[:, "r2":]]].sort_values("pehe", ignore_index=True)


def sweep(
    axis: Axis,
    domain: str | Domain | Scenario = DEFAULT_DOMAIN,
    models: Models | None = None,
    *,
    values: Sequence[float] | None = None,
    seeds: int = 3,
    jobs: int = 1,
    scheduler: str | None = None,
    fresh: bool = False,
    told: Told | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """`compare` while one setting varies: a row for each `value`, `model` and `seed`.

    `axis` is "bias", "depth", "classes", "size" or "access". `values` default to the domain's range.
    """
    plan = Sweep(axis, scenario_of(domain, **settings), Sweep.models if models is None else models, values, seeds)
    return points_table(finished(plan.trials(), jobs, scheduler, fresh, told))


def scenario_of(domain: str | Domain | Scenario, **settings: Any) -> Scenario:
    """A limit on `depth` or `classes` tests beyond that limit, unless a `split` is given."""
    known = [field.name for field in fields(Scenario) if field.name != "domain"]
    for name in sorted(settings.keys() - known):
        raise InputError(f"There is no setting {quoted(name)}. Choose from: {', '.join(known)}.")
    if split := settings.pop("split", None) or next(
        (name for name in ("depth", "classes") if settings.get(name)), None
    ):
        settings["split"] = split
    scenario = replace(domain, **settings) if isinstance(domain, Scenario) else Scenario(domain, **settings)
    if scenario.system.truth == "unknown":
        raise InputError(
            f"{scenario.system.label} has no true effects to score against. Use `check`, which needs none."
        )
    return scenario


def finished(trials: Sequence[Trial], jobs: int, scheduler: str | None, fresh: bool, told: Told | None) -> list[Point]:
    """Every trial's point. It is an error if none has a score."""
    points = []
    for point in run_trials(trials, jobs=jobs, scheduler=scheduler, fresh=fresh):
        points.append(point)
        if told:
            told(point, len(points), len(trials))
    if not any(point.scores for point in points):
        raise InputError(points[0].problem)
    return points
