"""What one measured run would have been, as opposed to the average of units like it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.whatif.answer import QUANTITIES
from compcate.analysis.whatif.edits import ARMS
from compcate.analysis.whatif.parts import stacked
from compcate.analysis.whatif.what_if import WhatIf
from compcate.arrays import FloatArray
from compcate.errors import InputError
from compcate.models.compositional.effects import half_width
from compcate.models.compositional.inference.replay import Luck, replay
from compcate.units import CompositionLike

ASSUMPTION = (
    "Each component keeps its luck: it lies as many standard deviations above or below what its inputs and covariates "
    "predict as it did in the measured run, whatever is changed or treated. A new component has no luck of its own. "
    "No data can test this, since a run happens under one arm only."
)


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """`outcomes` has rows `y0`, `y1` and `effect`: `this_run` with its 90% interval, and the `average` of its like."""

    arm: int  # of the measured run
    measured: float
    expected: float  # what the model predicts for the unit as it ran
    outcomes: pd.DataFrame
    assumption: str = ASSUMPTION


def measured_arms(what_if: WhatIf) -> list[int]:
    """The arms under which the unit has a measured outcome."""
    composition: CompositionLike = "hierarchical" if what_if.fitted.features.hierarchical else "additive"
    return np.flatnonzero(what_if.unit.outcomes(composition).iloc[0].notna()).tolist()


def counterfactual(what_if: WhatIf, arm: int | None = None, *, never_negative: bool = False) -> Counterfactual:
    """Replay the run that was measured under `arm` (by default the first measured), with the what-if's edits.

    It is never negative where no component's outcome was in training. For a model that learned from units' outcomes
    alone, say so with `never_negative`.
    """
    fitted, measured = what_if.fitted, measured_arms(what_if)
    if arm is None and measured:
        arm = measured[0]
    if arm is None or arm not in measured:
        under = f" under the {ARMS[arm]} arm" if arm in (0, 1) else ""
        raise InputError(f"The unit has no measured outcome{under}, so there is no run to replay.")
    run, additive = what_if.unit.under(arm), not fitted.features.hierarchical
    total = float(run.tree_outcomes("additive" if additive else "hierarchical")[0])
    answer = what_if.answer().unit
    never_negative = (never_negative or fitted.lowest >= 0) and total >= 0

    was, cases = what_if.cases[arm], what_if.cases[2:]
    outcome = pd.Series(run.outcome, run.node_id).reindex(list(was.tree.nodes)).to_numpy()
    luck = Luck.of(fitted, *stacked([was], what_if.columns), outcome)
    place = {(name, node.component): row for row, (name, node) in enumerate(was.tree.nodes.items())}
    units, arms = stacked([was, *cases], what_if.columns)
    same = [place.get((name, node.component), -1) for case in (was, *cases) for name, node in case.tree.nodes.items()]
    mean, variance = replay(fitted, units, arms, luck, np.array(same))

    def whole(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, units.root) if additive else values[units.root]

    mean, variance = whole(mean), whole(variance)
    if never_negative:
        mean = mean.clip(min=0)
    # Where components were not measured, the luck that is left over belongs to the unit as a whole.
    if np.isnan(outcome).any() or not np.isclose(mean[0], total).all():
        rest = Luck(np.full_like(mean[0], total), mean[0], np.sqrt(variance[0]))
        spread = np.sqrt(variance) if variance[0].all() else np.zeros_like(variance)
        mean, variance = rest.carried(mean, spread, never_negative), np.abs(variance - variance[0])
    y0, y1 = (mean[row] if case.known else mean[row] * np.nan for row, case in enumerate(cases, 1))
    unsure = variance[1:].mean(axis=1)
    by_member = np.stack([y0, y1, y1 - y0])
    value, half = by_member.mean(axis=1), half_width(by_member, np.append(unsure, unsure.sum()))
    lower = np.maximum(value - half, [0, 0, -np.inf]) if never_negative else value - half
    columns = {"this_run": value, "lower": lower, "upper": value + half, "average": answer["after"].to_numpy()}
    outcomes = pd.DataFrame(columns, pd.Index(QUANTITIES, name="quantity"))
    return Counterfactual(arm, total, float(answer["before"].iloc[arm]), outcomes)
