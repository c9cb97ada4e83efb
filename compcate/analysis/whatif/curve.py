"""A unit's effect as one covariate of one node varies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.whatif.estimates import contrast
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import FloatArray
from compcate.errors import InputError, quoted
from compcate.models.compositional import Covariate
from compcate.units.editable import Value

_BEYOND = 0.25  # of the training range, on each side


@dataclass(frozen=True, eq=False)
class Curve:
    """`points` has the covariate's `value`, whether training has `seen` it, `y0`, `y1`, `effect` and bounds."""

    node: str
    covariate: str
    points: pd.DataFrame
    current: Value | None
    training: Covariate


def effect_curve(what_if: WhatIf, node: str, covariate: str, *, arm: int | None = None, points: int = 25) -> Curve:
    """The effect over the range that training showed and a little beyond, with all that each value implies."""
    trees = [what_if.arms[each] for each in what_if.arms.in_play if arm in (None, each)]
    trees = [tree for tree in trees if node in tree.nodes]
    if not trees:
        raise InputError(f"The unit has no node {quoted(node)}.")
    found = trees[0].nodes[node]
    known, current = what_if.catalogue.get(found.component, {}).get(covariate), found.covariates.get(covariate)
    if known is None:
        raise InputError(f"The model uses no covariate {quoted(covariate)} of class {quoted(found.component)}.")
    values: list[Value] = list(known.levels)
    if not values:
        grid = np.append(_grid(known, points), [] if current is None else [float(current)])
        values = np.unique(grid.clip(*what_if.rules.limits.get(covariate, (-np.inf, np.inf)))).tolist()
    variants = [what_if.varied(node, covariate, value, arm) for value in values]
    given = what_if.given
    estimates = what_if.estimates([arms.assigned(parts) for arms in variants for parts in ((), given)])
    rows = [
        (value, known.seen(value), control.total.mean(), chosen.total.mean(), *contrast([chosen], [control]))
        for value, control, chosen in zip(values, estimates[::2], estimates[1::2], strict=True)
    ]
    table = pd.DataFrame(rows, columns=["value", "seen", "y0", "y1", "effect", "lower", "upper"])
    return Curve(node, covariate, table, current, known)


def _grid(known: Covariate, points: int) -> FloatArray:
    low, high = known.low, known.high
    if known.long_tailed:
        return np.geomspace(low or float(known.usual) / 30, 3 * high, points)
    margin = _BEYOND * (high - low or abs(high) or 1)
    grid = np.linspace(max(low - margin, 0) if low >= 0 else low - margin, high + margin, points)
    return grid.round() if known.counts else grid
