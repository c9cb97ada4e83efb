"""What a table turned out to hold, for a person to look over before training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.io.dates import holds_dates
from compcate.units.covariates import FEW_LEVELS
from compcate.units.labels import MIXED
from compcate.units.units import Units

_NAMED = 4


@dataclass(frozen=True, eq=False)
class Summary:
    runs: tuple[int, ...]  # trees with outcomes, wholly under each arm
    mixed_runs: int  # trees with outcomes that treat some parts only
    classes: pd.DataFrame  # `class`, `components`, and how many have an outcome under `control` and any `treated` arm
    covariates: pd.DataFrame  # `covariate`, `kind`, `values`, `used by`

    @classmethod
    def of(cls, units: Units) -> "Summary":
        names, measured = np.array(units.classes, object), ~np.isnan(units.outcome)
        counts = {
            column: np.bincount(units.component[rows], minlength=len(names))
            for column, rows in {
                "components": slice(None),
                "control": measured & (units.arm == 0),
                "treated": measured & (units.arm > 0),
            }.items()
        }
        covariates = []
        for name, values in units.covariates.dropna(axis=1, how="all").items():
            users = names[np.unique(units.component[values.notna()])].tolist()
            used_by = "every class" if len(users) == len(names) else _listed(users)
            whole = name.lower().startswith("unit_")
            covariates.append((name, *_values(values.dropna()), "the whole unit" if whole else used_by))
        arm = units.tree_arm[units.measured]
        return cls(
            tuple(np.bincount(arm[arm != MIXED], minlength=units.n_arms).tolist()),
            int((arm == MIXED).sum()),
            pd.DataFrame({"class": names, **counts}),
            pd.DataFrame(covariates, columns=["covariate", "kind", "values", "used by"]),
        )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _values(values: pd.Series) -> tuple[str, str]:
    if pd.api.types.is_numeric_dtype(values):
        return "number", f"{values.min():.6g} to {values.max():.6g}"
    levels = values.value_counts().index.tolist()
    if holds_dates(values):
        return "date", _listed(levels)
    return "category" + f" ({len(levels):,} levels)" * (len(levels) > FEW_LEVELS), _listed(levels)
