"""What a fitted model knows of each class: its covariates, their usual values and the ranges that training showed."""

from dataclasses import dataclass, replace

import numpy as np

from compcate.errors import InputError, listed, quoted
from compcate.models.compositional.inference.fitted import Fitted
from compcate.units import Units
from compcate.units.editable import Value


@dataclass(frozen=True)
class Covariate:
    """A number from `low` to `high`, or one of `levels`."""

    usual: Value
    low: float = np.nan
    high: float = np.nan
    levels: tuple[str, ...] = ()

    @property
    def long_tailed(self) -> bool:
        return not self.levels and self.low >= 0 and self.high > 30 * float(self.usual) > 0

    @property
    def counts(self) -> bool:
        """Whether it seems to take whole numbers only. A range of 0 to 1 may be a share."""
        return all(float(each).is_integer() for each in (self.low, self.high, self.usual)) and self.high != 1

    def seen(self, value: Value) -> bool:
        return value in self.levels if isinstance(value, str) else self.low <= value <= self.high


Catalogue = dict[str, dict[str, Covariate]]
"""By class and by covariate."""


def catalogue_of(fitted: Fitted) -> Catalogue:
    features, support, encoding = fitted.features, fitted.support, fitted.features.encoding
    low, high = np.fmin.reduce(support.low, axis=1), np.fmax.reduce(support.high, axis=1)
    # A model that is not shown components' own covariates keeps no usual values of them.
    usual = features.typical if features.source is encoding else (low + high) / 2
    catalogue: Catalogue = {}
    for code, component in enumerate(features.classes):
        own = catalogue[component] = {
            name: Covariate(float(f"{usual[code, at]:.12g}"), float(low[code, at]), float(high[code, at]))
            for at, name in enumerate(encoding.numeric)
            if not np.isnan(low[code, at])
        }
        start = len(encoding.numeric)
        for name, levels in encoding.levels.items():
            seen = np.flatnonzero(high[code, start : start + len(levels)] > 0)
            if len(seen):
                commonest = seen[usual[code, start + seen].argmax()]
                own[name] = Covariate(levels[commonest], levels=tuple(levels[at] for at in seen))
            start += len(levels)
        for name, scores in encoding.scores.items():
            columns = slice(start, start + len(scores.names))
            if name in own or np.any(high[code, columns] > low[code, columns]):
                usual_level = own[name].usual if name in own else scores.levels[0]
                own[name] = Covariate(usual_level, levels=tuple(encoding.known_levels(name)))
            start = columns.stop
    return catalogue


def known_class(catalogue: Catalogue, name: str) -> str:
    if name not in catalogue:
        raise InputError(f"The model knows no class {quoted(name)}. Choose from: {listed(catalogue, 30)}.")
    return name


def as_trained(fitted: Fitted, units: Units) -> Units:
    """The units with each of the model's covariates, spelled as in training and of the kind that it had there."""
    fitted.support.check_columns(units)
    encoding = fitted.features.encoding
    known = {name: encoding.column(units, name) for name in (*encoding.numeric, *encoding.levels)}
    spelled = {name.casefold() for name in known}
    others = [name for name in units.covariates if name.casefold() not in spelled]
    return replace(units, covariates=units.covariates[others].assign(**known)[[*known, *others]])
