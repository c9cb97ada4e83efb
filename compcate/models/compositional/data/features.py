"""From units to `Rows`, with the classes and the columns of training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray, IntArray
from compcate.models.compositional.data.context import Context
from compcate.models.compositional.data.rows import ARM, FIRST_COVARIATE, Pooling, Rows, indicators
from compcate.units import Composition, Flattening, Units, composition_named
from compcate.units.covariates import Encoding

_MOST_ROLES = 8  # the commonest; an input with another role still counts in the pools of all inputs


@dataclass(frozen=True)
class Features:
    classes: list[str]
    groups: list[str]  # each class's; "" for none
    roles: list[str]
    arms: int
    composition: Composition
    source: Encoding | Flattening  # a Flattening where components' own covariates are hidden
    typical: FloatArray  # (classes + 1, covariates) stands in for an empty cell
    sometimes_empty: list[int]  # covariates that also get an "is empty" column
    product: bool  # whether a link needs the product of the inputs
    context: Context | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "composition", composition_named(self.composition))

    @classmethod
    def learn(cls, units: Units, composition: Composition, own_covariates: bool) -> "Features":
        source = Encoding.learn(units) if own_covariates else Flattening.learn(units, by_depth=False)
        present, component = np.unique(units.component, return_inverse=True)
        by_class = pd.DataFrame(_covariates(source, units)).groupby(component)
        filled = by_class.count().to_numpy()
        partly = ((filled > 0) & (filled < np.bincount(component)[:, None])).any(axis=0)
        typical = np.nan_to_num(np.pad(by_class.median().to_numpy(float), ((0, 1), (0, 0))))
        names, groups = ([each[code] for code in present] for each in (units.classes, units.groups))
        roles = pd.Series(units.role[units.role != ""]).value_counts().sort_index().nlargest(_MOST_ROLES).index
        empty = np.flatnonzero(partly).tolist()
        return cls(names, groups, sorted(roles), units.n_arms, composition, source, typical, empty, False, None)

    @property
    def encoding(self) -> Encoding:
        return self.source if isinstance(self.source, Encoding) else self.source.encoding

    @property
    def pooling(self) -> Pooling:
        return Pooling(len(self.roles) * self.composition.feeds_inputs, self.product)

    @property
    def group_names(self) -> list[str]:
        return sorted(set(self.groups))

    def codes(self, units: Units) -> IntArray:
        """(rows,) each component's class in the model."""
        return _positions(self.classes, units.classes)[units.component]

    def rows(self, units: Units, arm: IntArray) -> Rows:
        rows = self.rows_alone(units, arm)
        return self.context.added_to(rows, units.tree_size) if self.context else rows

    def rows_alone(self, units: Units, arm: IntArray) -> Rows:
        """The rows without their context."""
        component, values = self.codes(units), _covariates(self.source, units)
        empty = np.isnan(values)
        inputs = units.input_count * self.composition.feeds_inputs
        role = pd.Index(self.roles).get_indexer(units.role) if self.roles else np.full(len(arm), -1)
        covariates = [np.where(empty, self.typical[component], values), empty[:, self.sometimes_empty]]
        covariates.append(indicators(role, len(self.roles)))
        own = np.column_stack([arm == 1, inputs, inputs == 0, *covariates, indicators(arm - 2, self.arms - 2)])
        end = own.shape[1] - (self.arms - 2)
        known = dict(zip(self.classes, self.groups, strict=True))
        groups = [known.get(name, group) for name, group in zip(units.classes, units.groups, strict=True)]
        group = _positions(self.group_names, groups)[units.component]
        return Rows(component, group, role, arm, own, [ARM, *range(end, own.shape[1])], slice(FIRST_COVARIATE, end))


def _positions(known: list[str], names: list[str] | tuple[str, ...]) -> IntArray:
    found = pd.Index(known).get_indexer(list(names))
    return np.where(found < 0, len(known), found)


def _covariates(source: Encoding | Flattening, units: Units) -> FloatArray:
    if isinstance(source, Encoding):
        return source.apply(units)
    # The counts of components are left out: the tree itself carries the structure.
    return source.trees(units)[units.tree, : len(source.whole) + len(source.means)]
