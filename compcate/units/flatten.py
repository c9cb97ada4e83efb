"""A unit as one vector of fixed size, as unitary estimators need it (section 2.2 of the paper)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.arrays import FloatArray
from compcate.units.covariates import Encoding
from compcate.units.units import Units

_DEEPEST_COUNTED = 30


@dataclass(frozen=True)
class Flattening:
    """The columns of the flat vector, fixed by the training units.

    In order: covariates of the whole unit; each class's mean of each of its covariates (0 where the unit has none);
    each class's count; and each class's count at each depth, where deeper components count at the deepest known.
    """

    encoding: Encoding
    classes: list[str]
    whole: list[int]  # encoded columns that describe the whole unit
    means: list[list[int]]  # (class, encoded column)
    counts: list[list[int]]  # (class, depth)

    @classmethod
    def learn(cls, units: Units, *, by_depth: bool = True, encoding: Encoding | None = None) -> "Flattening":
        encoding = encoding or Encoding.learn(units)
        present = np.unique(units.component)
        component = np.searchsorted(present, units.component)
        is_whole = np.array([name.lower().startswith("unit_") for name in encoding.names], bool)
        used = pd.DataFrame(np.nan_to_num(encoding.apply(units)) != 0).groupby(component).any().to_numpy(bool)
        seen = np.zeros((len(present), _DEEPEST_COUNTED + 1), bool)
        seen[component, np.minimum(units.depth, _DEEPEST_COUNTED)] = by_depth
        return cls(
            encoding,
            [units.classes[code] for code in present],
            np.flatnonzero(is_whole).tolist(),
            np.argwhere(used & ~is_whole).tolist(),
            np.argwhere(seen).tolist(),
        )

    @property
    def names(self) -> list[str]:
        covariates = self.encoding.names
        return [
            *(covariates[column] for column in self.whole),
            *(f"{self.classes[code]}: mean {covariates[column]}" for code, column in self.means),
            *(f"{name}: count" for name in self.classes),
            *(f"{self.classes[code]}: count at depth {depth}" for code, depth in self.counts),
        ]

    def trees(self, units: Units) -> FloatArray:
        """(trees, columns). For a vector per unit, pass `units.under(arm)`."""
        values, n_trees = self.encoding.apply(units), len(units.tree_unit)
        component = pd.Index(self.classes).get_indexer(list(units.classes))[units.component]
        rows = [np.flatnonzero(component == code) for code in range(len(self.classes))]
        depth = np.minimum(units.depth, max((depth for _, depth in self.counts), default=1))
        columns = [np.nan_to_num(values[units.root, column]) for column in self.whole]
        for code, column in self.means:
            own, tree = values[rows[code], column], units.tree[rows[code]]
            filled = np.bincount(tree, ~np.isnan(own), n_trees)
            columns.append(np.bincount(tree, np.nan_to_num(own), n_trees) / np.maximum(filled, 1))
        columns += [np.bincount(units.tree[own], minlength=n_trees) for own in rows]
        columns += [np.bincount(units.tree[rows[code]], depth[rows[code]] == at, n_trees) for code, at in self.counts]
        return np.column_stack(columns).astype(float)

    def to_pandas(self, units: Units, arm: int = 0) -> pd.DataFrame:
        """A row per unit, from its tree under `arm`."""
        return pd.DataFrame(self.trees(units.under(arm)), index=units.ids, columns=self.names)
