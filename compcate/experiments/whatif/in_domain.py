"""A what-if in a domain, held against the domain's simulator and against a unitary model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.whatif import WhatIf
from compcate.analysis.whatif.answer import QUANTITIES
from compcate.analysis.whatif.parts import stacked
from compcate.domains.base import Domain
from compcate.models import MODELS, models_for
from compcate.models.estimator import Estimator
from compcate.units import Units, composition_named

_INDEX = pd.Index(QUANTITIES, name="quantity")


def what_if_in(
    domain: Domain,
    model: Estimator,
    unit: Units,
    *,
    control: str | None = None,
    treated: str | None = None,
    run: str | None = None,
) -> WhatIf:
    """A what-if with the domain's rules, and its kind of interval."""
    return WhatIf(model, unit, rules=domain.rules, interval=domain.interval, control=control, treated=treated, run=run)


def _table(was0: float, was1: float, now0: float, now1: float) -> pd.DataFrame:
    table = pd.DataFrame({"before": [was0, was1, was1 - was0], "after": [now0, now1, now1 - now0]}, _INDEX)
    return table.assign(change=table["after"] - table["before"])


def simulated(what_if: WhatIf, domain: Domain, *, seed: int = 0) -> pd.DataFrame:
    """The simulator's `before`, `after` and `change`, with the rows of `Answer.unit`."""
    cases = what_if.cases
    distinct = [case for position, case in enumerate(cases) if case not in cases[:position]]
    units, arm = stacked(distinct, what_if.columns)
    outcomes = domain.simulate(units, arm, seed=seed)
    totals = composition_named(domain.composition).total(units, outcomes)
    return _table(*(totals[distinct.index(case)] for case in cases))


def unitary_models(train: Units) -> list[str]:
    """The names in `MODELS` of the unitary models that apply, the one to trust without a truth first."""
    names = [name for name in models_for(train) if MODELS[name].family == "unitary"]
    return sorted(names, key=lambda name: name != "x-learner")


@dataclass(frozen=True, eq=False)
class UnitaryAnswer:
    unit: pd.DataFrame  # `before`, `after` and `change`, with the rows of `Answer.unit`; NaN where there is none
    note: str


def unitary_answer(what_if: WhatIf, model: Estimator) -> UnitaryAnswer:
    """What a fitted unitary model says of the same edits, or why it says nothing."""
    control, treated = what_if.labels[:2]
    given = set(what_if.assignment.values()) - {control}
    whole = len(set(what_if.given.values())) == 1

    def predicted(each: WhatIf, arm: str) -> pd.Series:
        units = Units.from_pandas(each.to_pandas(), arms=what_if.model.arm_labels)
        return model.predict(units, control=control, treated=arm).iloc[0]

    was, now = predicted(what_if.reset(), treated), predicted(what_if, given.pop() if whole and given else treated)
    note, y1 = str(now["note"]), now["y1"]
    if not what_if.treated:
        y1 = now["y0"]
    elif not whole:
        note, y1 = "It knows one treatment for the whole unit, so it cannot treat some parts only.", np.nan
    elif what_if.arms.trees != what_if.original.trees and (was["y0"], was["y1"]) == (now["y0"], now["y1"]):
        note = "It gives the same answer as before: it sees only each class's counts and mean covariates. " + note
    return UnitaryAnswer(_table(was["y0"], was["y1"], now["y0"], y1), note.strip())
