"""One experiment's settings, and the data that they yield, with the truth kept apart."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Integral, Real

import numpy as np
import pandas as pd

from compcate.domains import DEFAULT_DOMAIN, DOMAINS, get_domain
from compcate.domains.base import BIAS_SOURCES, SPLITS, BiasSource, Domain, Sample, Split
from compcate.domains.bias import MAX_BIAS, observational
from compcate.domains.part_runs import with_part_runs
from compcate.errors import InputError, quoted
from compcate.units import NO_ARM, CompositionLike, Units, arm_pair, composition_named

MIN_SIZE, MAX_SIZE = 20, 200_000
MAX_SEED = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Truth:
    """What no estimator may see of the test units. NaN marks what is not known, as after a time-out."""

    sample: Sample
    composition: CompositionLike
    pair: tuple[int, int] = (0, 1)  # the arms of `y0` and `y1`

    def between(self, control: str | None, treated: str | None) -> "Truth":
        """The same for another pair of arms, by their labels."""
        return replace(self, pair=arm_pair(self.sample.truth.arm_labels, control, treated))

    def of(self, ids: Iterable[str]) -> "Truth":
        ids = list(ids)
        return replace(self, sample=Sample(self.sample.runs.select(ids), self.sample.truth.select(ids)))

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """By unit id, a column for each arm's label."""
        truth = self.sample.truth
        return truth.outcomes(self.composition).set_axis(list(truth.arm_labels), axis=1)

    @cached_property
    def bounded(self) -> pd.DataFrame:
        """`outcomes`, with its lower bound for a run that was cut short. A choice must answer for its time-outs."""
        truth = self.sample.truth
        own = truth.tree_arm[truth.tree_of] == np.arange(truth.n_arms)
        return self.outcomes.where(self.outcomes.notna(), np.where(own, truth.at_least[truth.tree_of], np.nan))

    @cached_property
    def units(self) -> pd.DataFrame:
        """`y0`, `y1` and `effect`, by unit id."""
        outcomes = self.outcomes.iloc[:, list(self.pair)].set_axis(["y0", "y1"], axis=1)
        return outcomes.assign(effect=outcomes["y1"] - outcomes["y0"])

    @cached_property
    def components(self) -> pd.DataFrame:
        """`unit_id`, `node_id`, `component`, `y0`, `y1` and `effect`. A part that one arm lacks adds 0 to a sum."""
        truth = self.sample.truth
        pairs = truth.paired_components(*self.pair)
        absent = composition_named(self.composition).absent
        for side, arm in enumerate(self.pair):
            rows = pairs.pop(f"row{side}").to_numpy()
            measured = np.where(truth.tree_arm[truth.tree] == arm, truth.outcome, np.nan)
            pairs[f"y{side}"] = np.where(rows >= 0, measured[rows], absent)
        return pairs.assign(effect=pairs["y1"] - pairs["y0"])


@dataclass(frozen=True, eq=False)
class Study:
    """A scenario's data. A recording may hold fewer training units than were asked for: see `len(train)`."""

    train: Units  # each unit's outcomes under one arm, with all its parts under that arm
    test: Units  # no outcomes
    truth: Truth
    assignment: pd.DataFrame  # by training unit: the biasing `score`, the `probability` of treatment, the `treatment`
    _seen: tuple[Domain, Units] | None = None  # all that may be learned from

    @property
    def with_parts(self) -> Units:
        """`train`, and the domain's further runs of those units with some parts treated, if it has any.

        They are joined anew on each use: that is quick, and they would take most of a study's memory.
        """
        return with_part_runs(*self._seen) if self._seen else self.train


@dataclass(frozen=True)
class Scenario:
    """`depth` and `classes` bound the training units (None: no bound), and `split` chooses the test units.

    `control` and `treated` are the labels of the two arms whose effect is scored: by default, the first two. Models
    learn from every arm either way.
    """

    domain: str | Domain = DEFAULT_DOMAIN
    bias: float = 0.0
    bias_source: BiasSource = "structure"
    depth: int | None = None
    size: int = 2000
    seed: int = 0
    split: Split = "within"
    classes: int | None = None
    control: str | None = None
    treated: str | None = None

    def __post_init__(self) -> None:
        domain = get_domain(self.domain)
        if not isinstance(self.domain, str):
            object.__setattr__(self, "domain", domain)
        if not isinstance(self.bias, Real):
            raise InputError(f"bias is {quoted(self.bias)}; it must be a number from 0 to {MAX_BIAS:g}.")
        if not 0 <= self.bias <= MAX_BIAS:
            raise InputError(f"bias is {self.bias:g}; it must be from 0 to {MAX_BIAS:g}.")
        if self.bias and domain.own_assignment:
            raise InputError(f"{domain.label} has its own assignment of treatment, so no bias can be added.")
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
        if (self.control, self.treated) != (None, None):  # one way to write each pair, for the sake of caches
            labels, (control, treated) = self.system.arm_labels, self.pair
            object.__setattr__(self, "control", labels[control] if control else None)
            object.__setattr__(self, "treated", None if (control, treated) == (0, 1) else labels[treated])

    @property
    def pair(self) -> tuple[int, int]:
        """The numbers of `control` and `treated`."""
        named = (self.control, self.treated) != (None, None)
        return arm_pair(self.system.arm_labels, self.control, self.treated) if named else (0, 1)

    @property
    def system(self) -> Domain:
        """The domain itself."""
        return get_domain(self.domain)

    @property
    def is_shipped(self) -> bool:
        """Only then may results go to disk: other data may be private, and other code may change unnoticed."""
        return self.domain in DOMAINS

    def study(self) -> Study:
        """The data, which the settings decide entirely. The last few of named domains are kept in memory."""
        study = (_kept_study if isinstance(self.domain, str) else _study)(replace(self, control=None, treated=None))
        return study if self.pair == study.truth.pair else replace(study, truth=replace(study.truth, pair=self.pair))


def _study(scenario: Scenario) -> Study:
    domain, divide = scenario.system, _kept_division if isinstance(scenario.domain, str) else _division
    runs, test, truth = divide(domain, scenario.split, scenario.size, scenario.seed, scenario.depth, scenario.classes)
    seen, assignment = observational(domain, runs, scenario.bias, scenario.bias_source, scenario.seed)
    train = seen.whole_runs()
    return Study(train, test, truth, assignment.loc[train.ids], (domain, seen))


def _division(
    domain: Domain, split: Split, size: int, seed: int, depth: int | None, classes: int | None
) -> tuple[Units, Units, Truth]:
    """The training units under every arm, the test units and their truth. Bias changes none of them."""
    training, testing = domain.divide(split, size, seed, depth, classes)
    test = testing.runs.without_outcomes()
    if domain.same_tree:
        test = test.under(0).with_tree_arms(NO_ARM)
    return training.runs, test, Truth(testing, domain.composition)


_kept_study = lru_cache(maxsize=4)(_study)
_kept_division = lru_cache(maxsize=2)(_division)
