"""Confounding and overlap: a plain comparison of the arms, as treatment comes to follow a unit's length."""

from dataclasses import dataclass

import pandas as pd

from compcate.analysis.overlap import LEAST_PROPENSITY, supported
from compcate.analysis.wording import number
from compcate.domains.bias import observational
from compcate.domains.synthetic import SEQUENTIAL
from compcate.experiments.hidden_confounding import UNITARY
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, each
from compcate.models import make_model
from compcate.progress import Progress

_SIZE = 2000
CLOSE = 0.25  # of the true effect
HIGH, RIGHT, LOW = "Too high", "About right", "Too low"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Average effects, and by number of parts how many units were `control` and `treated`."""

    bias: int
    truth: float
    naive: float
    adjusted: float
    arms: pd.DataFrame

    @property
    def without_overlap(self) -> float:
        """The share of units whose length is hardly ever seen in one of the arms."""
        units = self.arms.sum(axis=1)
        return float(units[~supported((self.arms["treated"] / units).to_numpy())].sum() / units.sum())


def _run(bias: int, seed: int, progress: Progress) -> Comparison:
    sample = SEQUENTIAL.draw(_SIZE, seed)
    seen, assignment = observational(SEQUENTIAL, sample.runs, bias, "structure", seed)
    measured, truth = seen.outcomes("hierarchical").mean(), sample.truth.outcomes("hierarchical").mean()
    adjusted = make_model(UNITARY, random_state=seed).fit(seen, progress).effect(seen).mean()
    arms = pd.crosstab(assignment["score"].astype(int).rename("parts"), assignment["treatment"])
    return Comparison(
        bias,
        truth["y1"] - truth["y0"],
        measured["y1"] - measured["y0"],
        adjusted,
        arms.set_axis(["control", "treated"], axis=1),
    )


def _conclude(found: Comparison) -> Conclusion:
    def judged(estimate: float) -> str:
        error = estimate - found.truth
        return RIGHT if abs(error) <= CLOSE * abs(found.truth) else HIGH if error > 0 else LOW

    overlap = "Every length is well represented in both groups."
    if found.without_overlap:
        overlap = (
            f"**{found.without_overlap:.0%}** of units have a length at which one group holds under "
            f"{LEAST_PROPENSITY:.0%}. There, regression has next to nothing to compare with."
        )
    luck = ", by chance alone" * (not found.bias and judged(found.naive) != RIGHT)
    return Conclusion(
        f"The plain comparison is {judged(found.naive).lower()}{luck}.",
        f"It gives **{number(found.naive)}**, and the true average effect is **{number(found.truth)}**. Regression "
        f"gives **{number(found.adjusted)}**, which is {judged(found.adjusted).lower()}. {overlap}",
        judged(found.naive),
    )


LESSON = Lesson(
    name="Confounding",
    question="Can we just compare the treated with the untreated?",
    story=(
        f"Each of {_SIZE:,} simulated units is a chain of 2 to 10 parts, like the stations of an assembly line. "
        "Longer chains have higher outcomes, treated or not. At first, a coin decides which are treated."
    ),
    guess="Suppose that long chains are nearly always treated, and short ones hardly ever. As a measure of the "
    "effect, the gap between the two groups' averages will be…",
    choices=(HIGH, RIGHT, LOW),
    control=Control("How much treatment favours long chains", (0, 2, 4, 6, 8, 10)),
    idea=(
        "What moves both the treatment and the outcome is a **confounder**. Regression can adjust for one that was "
        "recorded, by comparing like with like. That needs **overlap**: similar units in both groups."
    ),
    run=each(_run),
    conclude=_conclude,
)
