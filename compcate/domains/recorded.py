"""A domain with a fixed set of units: a recording, or a user's own table."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from compcate.arrays import IntArray
from compcate.domains.base import TEST_SIZE, Domain, Sample, Split, distinct_classes
from compcate.errors import InputError

_FEWEST_TO_TRAIN_ON = 0.05  # shares of all units
_DEEPEST = 0.12


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordedDomain(Domain):
    """`load` runs once, on first use. Where the truth is what was measured, or unknown, it is `Sample(units, units)`.

    A unit that timed out, or that was measured under one arm only, stays in the data and has no true effect.
    """

    load: Callable[[], Sample]
    load_texts: Callable[[], Mapping[str, str]] = dict
    load_part_runs: Callable[[], pd.DataFrame] | None = None

    @cached_property
    def sample(self) -> Sample:
        sample = self.load()
        if not isinstance(sample, Sample):
            raise InputError(f"{self.label}: load gave a {type(sample).__name__}. It must give Sample(runs, truth).")
        if sample.runs.n_arms != len(self.arms):
            raise InputError(f"{self.label}: arms has {len(self.arms)} names, and the units {sample.runs.n_arms} arms.")
        if not sample.runs.ids.equals(sample.truth.ids):
            raise InputError(f"{self.label}: the runs and the truth must hold the same units, in the same order.")
        return sample

    @cached_property
    def _texts(self) -> Mapping[str, str]:
        return self.load_texts()

    def text(self, unit_id: str) -> str | None:
        return self._texts.get(unit_id)

    @cached_property
    def _part_runs(self) -> pd.DataFrame | None:
        return self.load_part_runs() if self.load_part_runs else None

    def part_runs(self, ids: pd.Index) -> pd.DataFrame | None:
        runs = self._part_runs
        return None if runs is None else runs[runs["unit_id"].isin(ids)]

    @cached_property
    def _distinct_classes(self) -> IntArray:
        return distinct_classes(self.sample.runs)

    @property
    def arm_labels(self) -> tuple[str, ...]:
        return self.sample.runs.arm_labels

    @property
    def depths(self) -> tuple[int, int]:
        return _usable_range(self.sample.runs.unit_depth)

    @property
    def class_counts(self) -> tuple[int, int]:
        return _usable_range(self._distinct_classes)

    @property
    def available(self) -> int:
        return len(self.sample.runs)

    @cached_property
    def fingerprint(self) -> str:
        runs, truth = self.sample.runs, self.sample.truth
        numbers = runs.covariates.select_dtypes("number").to_numpy(float)
        arrays = (
            runs.parent,
            runs.component,
            runs.arm,
            runs.outcome,
            runs.unit_outcome,
            runs.at_least,
            truth.outcome,
            numbers,
        )
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def draw(self, size: int, seed: int) -> Sample:
        return self.sample.take(np.sort(np.random.default_rng(seed).permutation(self.available)[:size]))

    def divide(
        self, split: Split, size: int, seed: int, depth: int | None = None, classes: int | None = None
    ) -> tuple[Sample, Sample]:
        order = np.random.default_rng(seed).permutation(self.available)
        unit_depth, distinct = self.sample.runs.unit_depth[order], self._distinct_classes[order]
        allowed = (unit_depth <= (depth or np.inf)) & (distinct <= (classes or np.inf))
        if split == "within":
            candidates, share = allowed, 4
        else:
            candidates, share = (
                unit_depth >= self.depths[1] if split == "depth" else distinct >= self.class_counts[1],
                2,
            )
        held_out = np.flatnonzero(candidates)[: min(TEST_SIZE, int(candidates.sum()) // share)]
        allowed[held_out] = False
        if not allowed.any() or not len(held_out):
            raise InputError(
                f"{self.label} has too few units of that shape to train and test on. Its units can be trained on "
                f"from depth {self.depths[0]} and from {self.class_counts[0]} classes."
            )
        return self.sample.take(np.sort(order[allowed][:size])), self.sample.take(np.sort(order[held_out]))


def _usable_range(values: IntArray) -> tuple[int, int]:
    least, most = np.quantile(values, [_FEWEST_TO_TRAIN_ON, 1 - _DEEPEST], method="inverted_cdf")
    return int(least), int(most)
