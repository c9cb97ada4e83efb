"""Covariates as a matrix of numbers, with the same columns at training and at prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.units.units import Units

MAX_LEVELS = 32


@dataclass(frozen=True)
class Encoding:
    """Numeric covariates as they are, then an indicator for each of a categorical one's commonest levels."""

    numeric: list[str]
    levels: dict[str, list[str]]

    @classmethod
    def learn(cls, units: Units) -> "Encoding":
        numeric, levels = [], {}
        for name in sorted(units.covariates):
            values = units.covariates[name].dropna()
            if not len(values):
                continue
            if pd.api.types.is_numeric_dtype(values):
                numeric.append(name)
            else:
                counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
                levels[name] = sorted(counts.index[:MAX_LEVELS])
        return cls(numeric, levels)

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *(f"{name} = {level}" for name, levels in self.levels.items() for level in levels)]

    def column(self, units: Units, name: str) -> pd.Series:
        """A covariate as the kind that it was in training, whatever the letter case of its name; NaN if absent."""
        given = {column.casefold(): column for column in units.covariates}
        found = name if name in units.covariates else given.get(name.casefold())
        values = pd.Series(np.nan, index=units.covariates.index) if found is None else units.covariates[found]
        if name in self.levels:
            return self._as_levels(values, name) if pd.api.types.is_numeric_dtype(values) else values
        if values.dtype == float:
            return values
        numbers = pd.to_numeric(values, errors="coerce")
        text = (numbers.isna() & values.notna()).to_numpy()
        if text.any():
            row = int(text.argmax())
            raise InputError(
                f"Node {quoted(units.node_id[row])} of unit {quoted(units.ids[units.unit[row]])} has {name} "
                f"{quoted(values.iloc[row])}, but that covariate was a number in training."
            )
        return numbers

    def _as_levels(self, values: pd.Series, name: str) -> pd.Series:
        """A table that happens to hold only levels such as 01 was read as numbers."""
        levels = pd.Series(self.levels[name], pd.to_numeric(self.levels[name], errors="coerce"), dtype="str")
        levels = levels[levels.index.notna() & ~levels.index.duplicated()]
        return values.map(levels).astype("str").fillna(values.astype("str").str.removesuffix(".0"))

    def apply(self, units: Units) -> FloatArray:
        """(rows, names). An empty number is NaN; an empty or unknown level has no indicator set."""
        matrix = np.zeros((len(units.tree), len(self.names)))
        for column, name in enumerate(self.numeric):
            matrix[:, column] = self.column(units, name).to_numpy(float)
        start = len(self.numeric)
        for name, levels in self.levels.items():
            level = pd.Index(levels).get_indexer(self.column(units, name))
            matrix[level >= 0, start + level[level >= 0]] = 1
            start += len(levels)
        return matrix
