"""Further runs of units, in which only some parts are treated."""

import pandas as pd

from compcate.domains.base import Domain
from compcate.units import Units
from compcate.units.table import TIMING

_KEYS = ["unit_id", "node_id"]


def with_part_runs(domain: Domain, units: Units) -> Units:
    """These units' own runs, and those that the domain has of them with some parts treated. No other unit joins."""
    further = domain.part_runs(units.ids)
    if further is None:
        return units
    whole = units.to_pandas()
    known_before = whole.drop_duplicates(_KEYS).drop(columns=["treatment", "outcome", *TIMING], errors="ignore")
    return Units.from_pandas(pd.concat([whole, further.merge(known_before, on=_KEYS)]))
