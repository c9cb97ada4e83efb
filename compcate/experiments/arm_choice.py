"""Which arm each unit should have: a model's choice, beside the system's own and beside what was measured."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from compcate.analysis.metrics import gap_closed
from compcate.domains.base import Domain
from compcate.experiments.scenario import Truth
from compcate.units import Units

if TYPE_CHECKING:
    from compcate.models.compositional import CompositionalModel
    from compcate.models.estimator import Estimator

MODEL, PERFECT = "The model's choice", "Perfect choices"


def choose_arms(
    domain: Domain,
    model: "Estimator",
    units: Units,
    truth: Truth | None = None,
    costs: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """By unit, the columns of `Estimator.best_arm`, and those that the domain and the truth can add.

    `own_choice` is the arm that the system itself would take. `true_LABEL` is each arm's true outcome, or its lower
    bound after a time-out, and `true_best` the arm whose outcome and cost are best.
    """
    table = model.best_arm(units, domain.better, costs)
    if (own := domain.own_choice(units)) is not None:
        table["own_choice"] = own
    if truth is not None:
        outcomes = truth.bounded.reindex(table.index)
        table = table.join(outcomes.add_prefix("true_"))
        table["true_best"] = _worth(domain, outcomes, costs).dropna().idxmax(axis=1)
    return table


def judge_choices(
    domain: Domain, choices: pd.DataFrame, truth: Truth, costs: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """A row for each way to choose: one arm for all, the system's own choice, the model's, and perfect choices.

    `outcome` is the mean over the units whose every arm is known, costs included. `gap_closed` is 0 for the best single
    arm and 1 for perfect choices. `right` is the share of units that get their best arm.
    """
    worth = _worth(domain, truth.bounded.reindex(choices.index), costs).dropna()
    ways = {f"Always {label}": pd.Series(label, worth.index) for label in worth}
    if "own_choice" in choices:
        ways[f"{domain.chooser.capitalize()}'s choice"] = choices["own_choice"]
    ways |= {MODEL: choices["arm"], PERFECT: worth.idxmax(axis=1)}
    rows = {}
    for name, chosen in ways.items():
        got = worth.to_numpy()[np.arange(len(worth)), worth.columns.get_indexer(chosen[worth.index])]
        rows[name] = domain.sign * got.mean(), gap_closed(worth, chosen), np.mean(got == worth.max(axis=1))
    return pd.DataFrame(rows, ["outcome", "gap_closed", "right"]).T.rename_axis("choice")


def where_the_gain_is(
    domain: Domain,
    model: "CompositionalModel",
    unit: Units,
    arm: str,
    truth: Truth | None = None,
    control: str | None = None,
) -> pd.DataFrame:
    """By class, the largest predicted `gain` first: one unit's outcomes under the control, `y0`, and under `arm`, `y1`.

    An arm may change the tree, so each class's components are added up. With a truth there are `true_y0`, `true_y1`
    and `true_gain` too. A gain is a change for the better.
    """
    parts = {"": model.component_effects(unit, treated=arm, control=control)}
    if truth is not None:
        parts["true_"] = truth.of(unit.ids).between(control, arm).components
    columns: dict[str, pd.Series] = {}
    for prefix, table in parts.items():
        y0, y1 = (table[name].groupby(table["component"]).sum(skipna=False) for name in ("y0", "y1"))
        columns |= {f"{prefix}y0": y0, f"{prefix}y1": y1, f"{prefix}gain": domain.sign * (y1 - y0)}
    return pd.DataFrame(columns).sort_values("gain", ascending=False, kind="stable").reset_index()


def _worth(domain: Domain, outcomes: pd.DataFrame, costs: Mapping[str, float] | None) -> pd.DataFrame:
    """Outcomes less costs, turned so that more is better."""
    from compcate.models.choice import arm_costs

    return domain.sign * outcomes - arm_costs(list(outcomes), costs)
