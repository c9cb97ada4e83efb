"""Learning components from totals alone: no part's own outcome is ever seen."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from compcate.analysis.metrics import score_effects
from compcate.experiments.lessons.contest import r2_text
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, each
from compcate.experiments.scenario import Scenario
from compcate.models import make_model
from compcate.progress import Progress

_SOME, _MOST = 0.3, 0.8
LITTLE, SOME, MOST = "Little or nothing", "A rough outline", "Nearly everything"


@dataclass(frozen=True, eq=False)
class Recovered:
    """`parts` has a row per component of the test units: its `component` class, `x`, `effect` and `truth`."""

    size: int
    parts: pd.DataFrame

    @property
    def r2(self) -> float:
        return score_effects(self.parts, self.parts["truth"]).r2


def _run(size: int, seed: int, progress: Progress) -> Recovered:
    study = Scenario("parallel", depth=4, size=size, seed=seed).study()
    model: Any = make_model("hidden-outcomes", composition="additive", quick=True, random_state=seed)
    parts = model.fit(study.train.with_totals_only("additive"), progress).component_effects(study.test)
    known = {"x": study.test.covariates["x"].to_numpy(), "truth": study.truth.components["effect"].to_numpy()}
    return Recovered(size, parts[["component", "effect"]].assign(**known))


def _conclude(found: Recovered) -> Conclusion:
    answer = MOST if found.r2 >= _MOST else SOME if found.r2 >= _SOME else LITTLE
    return Conclusion(
        f"{answer} is recovered.",
        f"From {found.size:,} totals, the effects on single parts are predicted with an R² of **{r2_text(found.r2)}**, "
        f"over all {found.parts['component'].nunique()} kinds of part.",
        answer,
    )


LESSON = Lesson(
    name="Totals",
    question="Can we learn about parts from totals alone?",
    story=(
        "Here a unit's outcome is the sum of its parts' outcomes, and only the sum is recorded: like a receipt that "
        "lists the items and the total, with no prices. Each kind of part responds to treatment in its own way."
    ),
    guess="With 2,000 totals, how much will the model learn of each kind's response?",
    choices=(LITTLE, SOME, MOST),
    control=Control("Totals to learn from", (25, 100, 250, 500, 2000)),
    idea=(
        "Each total is one equation in the parts. If units mix their parts differently, enough equations pin the "
        "parts down. If all units were alike, no number of totals would do."
    ),
    run=each(_run),
    conclude=_conclude,
)
