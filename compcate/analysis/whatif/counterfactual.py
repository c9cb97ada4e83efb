"""What one measured run would have been, as opposed to the average of units like it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.whatif.answer import QUANTITIES
from compcate.analysis.whatif.edits import ARMS
from compcate.analysis.whatif.game import require_part_effects
from compcate.analysis.whatif.parts import PAIR, Assigned, stacked
from compcate.analysis.whatif.what_if import WhatIf
from compcate.errors import InputError, quoted
from compcate.models.compositional import Luck, half_width
from compcate.units import MIXED, composition_named
from compcate.units.editable import Tree

ASSUMPTION = (
    "Each component keeps its luck: it lies as many standard deviations above or below what its inputs and covariates "
    "predict as it did in the measured run, whatever is changed or treated. A new component has no luck of its own. "
    "No data can test this, since a run happens under one arm only."
)


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """`outcomes` has rows `y0`, `y1` and `effect`: `this_run` with its 90% interval, and the `average` of its like."""

    arm: int  # of the measured run: its place in the what-if's `labels`, or MIXED
    measured: float
    expected: float  # what the model predicts for the unit as it ran
    outcomes: pd.DataFrame
    assumption: str = ASSUMPTION


def _measured_runs(what_if: WhatIf) -> dict[int, int]:
    """For each arm that has one, or for MIXED, the first tree with a measured outcome."""
    unit, numbers = what_if.unit, what_if.arms.numbers
    measured = unit.measured & ~np.isnan(unit.tree_outcomes(what_if.model.composition))
    if what_if.run is not None:
        measured &= unit.tree_run == what_if.run
    runs: dict[int, int] = {}
    for tree in np.flatnonzero(measured).tolist():
        runs.setdefault(MIXED if unit.tree_arm[tree] == MIXED else numbers.index(unit.tree_arm[tree]), tree)
    return dict(sorted(runs.items(), key=lambda run: (run[0] == MIXED, run[0])))


def measured_arms(what_if: WhatIf) -> list[int]:
    """The arms under which the unit has a measured run, as places in `labels`. MIXED stands for some parts treated."""
    return list(_measured_runs(what_if))


def counterfactual(what_if: WhatIf, arm: int | str | None = None, *, never_negative: bool = False) -> Counterfactual:
    """Replay a measured run with the what-if's edits: by default its own `run`, or else the first.

    `arm` chooses the run: 0 for the control's, 1 for the treated arm's, or any arm's label. The result is never
    negative where no component's outcome was in training. For a model that learned from units' outcomes alone, say so
    with `never_negative`.
    """
    assembly, runs, composition = (
        what_if.assembly,
        _measured_runs(what_if),
        composition_named(what_if.model.composition),
    )
    chosen = what_if.arm_named(arm) if isinstance(arm, str) else next(iter(runs), None) if arm is None else arm
    if chosen is None or chosen not in runs:
        under = "" if arm is None else f" under the {ARMS[arm]} arm" if arm in PAIR else f" under arm {quoted(arm)}"
        raise InputError(f"The unit has no measured outcome{under}, so there is no run to replay.")
    if chosen == MIXED:
        require_part_effects(what_if)
    run = what_if.unit.take_trees(np.array([runs[chosen]]))
    total, answer = float(run.tree_outcomes(composition)[0]), what_if.answer().unit
    never_negative = (never_negative or assembly.lowest >= 0) and total >= 0

    tree = Tree.from_units(run)
    rows = pd.Index(run.node_id).get_indexer(list(tree.nodes))
    was, outcome, cases = Assigned(tree, tuple(run.arm[rows].tolist())), run.outcome[rows], what_if.cases[2:]
    luck = assembly.luck(*stacked([was], what_if.columns), outcome)
    place = {(name, node.component): row for row, (name, node) in enumerate(was.tree.nodes.items())}
    units, arms = stacked([was, *cases], what_if.columns)
    same = [place.get((name, node.component), -1) for case in (was, *cases) for name, node in case.tree.nodes.items()]
    mean, variance = (composition.total(units, each) for each in assembly.replay(units, arms, luck, np.array(same)))
    if never_negative:
        mean = mean.clip(min=0)
    # Where components were not measured, the luck that is left over belongs to the unit as a whole.
    if np.isnan(outcome).any() or not np.isclose(mean[0], total).all():
        rest = Luck(np.full_like(mean[0], total), mean[0], np.sqrt(variance[0]))
        spread = np.sqrt(variance) if variance[0].all() else np.zeros_like(variance)
        mean, variance = rest.carried(mean, spread, never_negative), np.abs(variance - variance[0])
    highest = assembly.highest if assembly.hierarchical else np.inf
    y0, y1 = np.where(answer["after"].iloc[:2].isna().to_numpy()[:, None], np.nan, mean[1:].clip(max=highest))
    unsure = variance[1:].mean(axis=1)
    by_member = np.stack([y0, y1, y1 - y0])
    value, half = by_member.mean(axis=1), half_width(by_member, np.append(unsure, unsure.sum()))
    lower = np.maximum(value - half, [0, 0, -np.inf]) if never_negative else value - half
    upper = np.minimum(value + half, [highest, highest, np.inf])
    columns = {"this_run": value, "lower": lower, "upper": upper, "average": answer["after"].to_numpy()}
    outcomes = pd.DataFrame(columns, pd.Index(QUANTITIES, name="quantity"))
    return Counterfactual(chosen, total, float(what_if.estimates([was])[0].total.mean()), outcomes)
