"""One unit's components: the model's answers for each, the truth, and each one's share of the unit's effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from compcate.analysis.whatif import Attribution, attribute
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.views.scenario.current import Current
from compcate.errors import InputError
from compcate.units import Units, composition_named

_KEYS = ["unit_id", "node_id", "component"]


@dataclass(frozen=True, eq=False)
class Parts:
    unit: Units
    table: pd.DataFrame  # a row per component: the model's answers, `true_` columns, `contribution`, `row0` and `row1`
    attribution: Attribution | None
    unknown: str  # why the effect cannot be split among the parts

    @property
    def top(self) -> pd.Series:
        """The component that contributes most, up or down; failing that, the one whose own outcome moves most."""
        size = self.table["contribution" if self.is_split else "effect"].abs()
        return self.table.loc[size.fillna(-1).idxmax()]

    @property
    def two_trees(self) -> bool:
        """Whether the two arms' trees differ in their nodes or edges."""
        rows = self.table[["row0", "row1"]].to_numpy()
        parents = np.where(self.unit.parent[rows] >= 0, self.unit.node_id[self.unit.parent[rows]], "")
        return bool((rows < 0).any() or (parents[:, 0] != parents[:, 1]).any())

    @property
    def is_split(self) -> bool:
        return bool(self.table["contribution"].notna().any())


def parts_of(current: Current, unit_id: str) -> Parts:
    return kept_with(current.fit, ("parts", unit_id), lambda: _gather(current, unit_id))


def _estimates(current: Current, unit: Units) -> pd.DataFrame:
    if (known := current.fit.components) is not None:
        return known[known["unit_id"] == unit.ids[0]]
    estimator: Any = current.fit.estimator
    control, treated = current.scenario.pair
    return estimator.component_effects(unit, current.domain.interval, control=control, treated=treated)


def _gather(current: Current, unit_id: str) -> Parts:
    unit = current.study.test.select([unit_id])
    truth = current.study.truth.of([unit_id]).components
    true = truth.rename(columns=lambda name: name if name in _KEYS else f"true_{name}")
    table = unit.paired_components(*current.scenario.pair).merge(_estimates(current, unit), on=_KEYS, how="left")
    table = table.merge(true, on=_KEYS, how="left")
    if not current.fit.model_file:  # a visitor's model file, which this process never opens
        if not composition_named(current.domain.composition).feeds_inputs:
            return Parts(unit, table.assign(contribution=table["effect"]), None, "")
        why = "To split a saved model's effect among the parts, use the command compcate whatif."
        return Parts(unit, table.assign(contribution=np.nan), None, why)
    try:
        attribution = attribute(current.what_if(unit))
    except InputError as error:
        return Parts(unit, table.assign(contribution=np.nan), None, str(error))
    shares = attribution.nodes[["node_id", "component", "contribution"]]
    return Parts(unit, table.merge(shares, on=_KEYS[1:], how="left"), attribution, "")
