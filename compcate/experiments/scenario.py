"""One experiment's settings, and the data that they yield, with the truth kept apart."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral

import numpy as np
import pandas as pd

from compcate.domains import DEFAULT_DOMAIN, get_domain
from compcate.domains.base import BIAS_SOURCES, SPLITS, BiasSource, Domain, Sample, Split
from compcate.domains.bias import MAX_BIAS, observational
from compcate.domains.part_runs import with_part_runs
from compcate.errors import InputError, quoted
from compcate.units import NO_ARM, CompositionLike, Units, composition_named

MIN_SIZE, MAX_SIZE = 20, 200_000
MAX_SEED = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Truth:
    """What no estimator may see of the test units. NaN marks what is not known, as after a time-out."""

    sample: Sample
    composition: CompositionLike

    @cached_property
    def units(self) -> pd.DataFrame:
        """`y0`, `y1` and `effect`, by unit id."""
        outcomes = self.sample.truth.outcomes(self.composition)
        return outcomes.assign(effect=outcomes["y1"] - outcomes["y0"])

    @cached_property
    def components(self) -> pd.DataFrame:
        """`unit_id`, `node_id`, `component`, `y0`, `y1` and `effect`. A part that one arm lacks adds 0 to a sum."""
        truth = self.sample.truth
        pairs = truth.paired_components()
        absent = composition_named(self.composition).absent
        for arm in (0, 1):
            rows = pairs.pop(f"row{arm}").to_numpy()
            measured = np.where(truth.arm == arm, truth.outcome, np.nan)
            pairs[f"y{arm}"] = np.where(rows >= 0, measured[rows], absent)
        return pairs.assign(effect=pairs["y1"] - pairs["y0"])


@dataclass(frozen=True, eq=False)
class Study:
    """A scenario's data. A recording may hold fewer training units than were asked for: see `len(train)`."""

    train: Units  # one run of each unit, under one arm
    test: Units  # no outcomes
    truth: Truth
    assignment: pd.DataFrame  # by training unit: the biasing `score`, the `probability` of treatment, the `treatment`
    domain: Domain

    @cached_property
    def with_parts(self) -> Units:
        """`train`, and the domain's further runs of those units with some parts treated, if it has any."""
        return with_part_runs(self.domain, self.train)


@dataclass(frozen=True)
class Scenario:
    """`depth` and `classes` bound the training units (None: no bound), and `split` chooses the test units."""

    domain: str | Domain = DEFAULT_DOMAIN
    bias: float = 0.0
    bias_source: BiasSource = "structure"
    depth: int | None = None
    size: int = 2000
    seed: int = 0
    split: Split = "within"
    classes: int | None = None

    def __post_init__(self) -> None:
        get_domain(self.domain)
        if not 0 <= self.bias <= MAX_BIAS:
            raise InputError(f"bias is {self.bias:g}; it must be from 0 to {MAX_BIAS:g}.")
        object.__setattr__(self, "bias", float(self.bias))
        for name, choices in (("bias_source", BIAS_SOURCES), ("split", SPLITS)):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is {quoted(getattr(self, name))}. Choose from: {', '.join(choices)}.")
        limits = {"size": (MIN_SIZE, MAX_SIZE), "seed": (0, MAX_SEED), "depth": (1, 5000), "classes": (1, 500)}
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is None and name in ("depth", "classes"):
                continue
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise InputError(f"{name} is {value}; it must be a whole number from {least:,} to {most:,}.")
            object.__setattr__(self, name, int(value))

    @property
    def system(self) -> Domain:
        """The domain itself."""
        return get_domain(self.domain)

    def study(self) -> Study:
        """The data, which the settings decide entirely. The last few of named domains are kept in memory."""
        return _kept_study(self) if isinstance(self.domain, str) else _study(self)


def _study(scenario: Scenario) -> Study:
    domain = scenario.system
    training, testing = domain.divide(scenario.split, scenario.size, scenario.seed, scenario.depth, scenario.classes)
    train, assignment = observational(domain, training.runs, scenario.bias, scenario.bias_source, scenario.seed)
    test = testing.runs.without_outcomes()
    if domain.same_tree:
        test = test.under(0).with_tree_arms(NO_ARM)
    return Study(train, test, Truth(testing, domain.composition), assignment, domain)


_kept_study = lru_cache(maxsize=4)(_study)
