"""Covariates as a matrix of numbers, with the same columns at training and at prediction."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.io.dates import Order, holds_dates, to_days
from compcate.io.table_formats import name_key
from compcate.units.covariates.level_scores import LEAST_UNITS, LevelScores, Scorer
from compcate.units.units import Units

FEW_LEVELS = 32  # up to which indicators alone describe a category
# Learners slow down with the number of columns, so these bound what all the categories together can take.
_MOST_INDICATORS = 256
_MOST_SCORES = 128
_FARTHEST_DAYS = 10_000  # beyond training; a spreadsheet numbers today's dates from 40,000 up
_INDICATORS_OF_MANY = 64  # of one category with many levels, for its commonest


def columns_by_key(units: Units) -> dict[str, pd.Series]:
    """What a covariate can be read from. Models in format 1 took three of today's columns for covariates."""
    groups = np.array(units.groups, object)[units.component]
    texts = {"input_role": units.role, "component_group": groups, "run_id": units.tree_run[units.tree]}
    former = {key: pd.Series(text, dtype="str").replace("", np.nan) for key, text in texts.items() if any(text)}
    return former | {name_key(name): cells for name, cells in units.covariates.items()}


@dataclass(frozen=True)
class Dates:
    """A covariate of dates, which is encoded as days since the `first` in training."""

    order: Order
    first: float  # days since 1970
    last: float


@dataclass(frozen=True)
class Encoding:
    """Numbers and dates, then indicators of categories' levels, then scores for categories that need more."""

    numeric: list[str]  # dates too
    levels: dict[str, list[str]]  # by category: those of its levels that have an indicator
    dates: dict[str, Dates] = field(default_factory=dict)
    scores: dict[str, LevelScores] = field(default_factory=dict)

    @classmethod
    def learn(cls, units: Units) -> "Encoding":
        numeric, dates, counts = [], {}, {}
        for name in sorted(units.covariates):
            values = units.covariates[name]
            if values.isna().all():
                continue
            if pd.api.types.is_numeric_dtype(values):
                numeric.append(name)
            elif holds_dates(values):
                days, order = to_days(values, "", name, units.place)
                numeric.append(name)
                dates[name] = Dates(order, float(np.nanmin(days)), float(np.nanmax(days)))
            else:
                counts[name] = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        numbers, sizes = cls(numeric, {}, dates), [len(each) for each in counts.values()]
        if max(sizes, default=0) <= FEW_LEVELS and sum(sizes) <= _MOST_INDICATORS:
            return replace(numbers, levels={name: sorted(each.index) for name, each in counts.items()})
        return numbers._with_many_levels(units, counts)

    def _with_many_levels(self, units: Units, counts: dict[str, pd.Series]) -> "Encoding":
        """Columns go first to the categories that matter most. One that gets none, such as an id, is left out."""
        scorer = Scorer.of(units, self.apply(units))
        found = {name: scorer.scores(units.covariates[name]) for name in counts}
        levels, scores, indicators_left, scores_left = {}, {}, _MOST_INDICATORS, _MOST_SCORES
        for name in sorted(counts, key=lambda name: (found[name][1], len(counts[name]))):
            wanted, own = counts[name].index, found[name][0]
            if len(wanted) > FEW_LEVELS:
                common = (counts[name] >= 2 * LEAST_UNITS) & wanted.isin(own.levels)
                wanted = wanted[common][:_INDICATORS_OF_MANY]
            chosen = sorted(wanted) if len(wanted) <= indicators_left else []
            indicators_left -= len(chosen)
            if len(chosen) == len(counts[name]) <= FEW_LEVELS:
                levels[name] = chosen
                continue
            if len(own.names) > scores_left:
                own = LevelScores(own.levels, [], own.values[:, :0])
            scores_left -= len(own.names)
            if chosen or own.names:
                levels[name], scores[name] = chosen, own
        return replace(self, levels=dict(sorted(levels.items())), scores=dict(sorted(scores.items())))

    @property
    def names(self) -> list[str]:
        return [
            *self.numeric,
            *(f"{name} = {level}" for name, levels in self.levels.items() for level in levels),
            *(f"{name}: {score}" for name, scores in self.scores.items() for score in scores.names),
        ]

    @property
    def covariates(self) -> list[str]:
        """The covariate that each of `names` comes from."""
        return [
            *self.numeric,
            *(name for name, levels in self.levels.items() for _ in levels),
            *(name for name, scores in self.scores.items() for _ in scores.names),
        ]

    @property
    def first_score(self) -> int:
        return len(self.numeric) + sum(map(len, self.levels.values()))

    def known_levels(self, name: str) -> list[str]:
        return sorted({*self.levels[name], *self.scores[name].levels}) if name in self.scores else self.levels[name]

    def column(self, units: Units, name: str) -> pd.Series:
        """A covariate as the kind that it was in training, however its name is spelled; NaN if absent."""
        values = units.covariates[name] if name in units.covariates else columns_by_key(units).get(name_key(name))
        if values is None:
            values = pd.Series(np.nan, index=units.covariates.index)
        if name in self.levels:
            return self._as_levels(values, name) if pd.api.types.is_numeric_dtype(values) else values
        if name in self.dates and values.dtype == float:
            self._refuse_serial_dates(units, name, values)
        if values.dtype == float or name not in self.numeric:
            return values
        if dates := self.dates.get(name):
            return pd.Series(to_days(values, dates.order, name, units.place)[0] - dates.first, values.index)
        numbers = pd.to_numeric(values, errors="coerce")
        text = (numbers.isna() & values.notna()).to_numpy()
        if text.any():
            row = int(text.argmax())
            raise InputError(
                f"Node {quoted(units.node_id[row])} of unit {quoted(units.ids[units.unit[row]])} has {name} "
                f"{quoted(values.iloc[row])}, but that covariate was a number in training."
            )
        return numbers

    def _refuse_serial_dates(self, units: Units, name: str, days: pd.Series) -> None:
        """Numbers stand for days since the first date, as a what-if writes them, but not those of other calendars."""
        far = (days.abs() > self.dates[name].last - self.dates[name].first + _FARTHEST_DAYS).to_numpy()
        if far.any():
            row = int(far.argmax())
            raise InputError(
                f"{units.place(row)}: {name} is the number {days.iloc[row]:.12g}, but that covariate held dates in "
                "training. Save it as dates, as in 2026-04-13."
            )

    def _as_levels(self, values: pd.Series, name: str) -> pd.Series:
        """A table that happens to hold only levels such as 01 was read as numbers."""
        known = self.known_levels(name)
        levels = pd.Series(known, pd.to_numeric(known, errors="coerce"), dtype="str")
        levels = levels[levels.index.notna() & ~levels.index.duplicated()]
        return values.map(levels).astype("str").fillna(values.astype("str").str.removesuffix(".0"))

    def apply(self, units: Units) -> FloatArray:
        """(rows, names). An empty number is NaN; an empty or unknown level has 0 in all of its columns."""
        matrix = np.zeros((len(units.tree), len(self.names)))
        for column, name in enumerate(self.numeric):
            matrix[:, column] = self.column(units, name).to_numpy(float)
        start = len(self.numeric)
        for name, levels in self.levels.items():
            level = pd.Index(levels).get_indexer(self.column(units, name))
            matrix[level >= 0, start + level[level >= 0]] = 1
            start += len(levels)
        for name, scores in self.scores.items():
            matrix[:, start : start + len(scores.names)] = scores.of(self.column(units, name))
            start += len(scores.names)
        return matrix
