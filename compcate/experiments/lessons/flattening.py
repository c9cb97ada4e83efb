"""Why flattening loses information: units that differ in their parts, and not in their row of averages."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.wording import number
from compcate.domains.building import build_units
from compcate.domains.synthetic import SEQUENTIAL
from compcate.experiments.hidden_confounding import UNITARY
from compcate.experiments.lessons.contest import WHO, effects_of_both, who
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, Values
from compcate.experiments.scenario import Scenario
from compcate.progress import Progress
from compcate.units import Flattening

PART = "Bump"
_CENTRE = 1.0
_HEADLINES = {
    WHO[0]: "Both models follow the change.",
    WHO[1]: "Only the compositional model follows the change.",
    WHO[2]: "Only the unitary model follows the change.",
    WHO[3]: "Neither model follows the change.",
}


@dataclass(frozen=True, eq=False)
class Spread:
    """One unit of two parts, and a row of `effects` for each gap between them up to the present one."""

    x: tuple[float, float]  # of the first part and the second
    flat: dict[str, float]  # what the unitary model sees of it
    effects: pd.DataFrame  # by `gap`: the `truth`, and each model's


def _run(gaps: Values, seed: int, progress: Progress) -> list[Spread]:
    x = _CENTRE + np.outer(gaps, [-0.5, 0.5])
    rows = np.arange(x.size)
    units = build_units(
        [str(gap) for gap in gaps],
        [PART],
        rows // 2,
        np.where(rows % 2, -1, rows + 1),
        rows * 0,
        pd.DataFrame({"x": x.ravel()}),
    )
    train = Scenario("sequential", depth=3, seed=seed).study().train
    control, treated = (SEQUENTIAL.simulate(units, np.full(x.size, arm))[units.root] for arm in (False, True))
    effects = effects_of_both(train, units, "hierarchical", seed, progress).assign(truth=treated - control)
    effects.index = pd.Index(gaps, name="gap")
    flat = Flattening.learn(units, by_depth=False).to_pandas(units)
    return [Spread(tuple(x[i]), flat.iloc[i].to_dict(), effects.iloc[: i + 1]) for i in range(len(gaps))]


def _conclude(found: Spread) -> Conclusion:
    first, now = found.effects.iloc[0], found.effects.iloc[-1]
    change = now - first
    follows = (change - change["truth"]).abs() <= abs(change["truth"]) / 2
    answer = who(follows["compositional"], follows[UNITARY])
    if len(found.effects) == 1:
        return Conclusion(
            "So far, the two parts are alike.",
            f"The true effect is **{number(now['truth'])}**. The compositional model says "
            f"**{number(now['compositional'])}**, and the unitary model **{number(now[UNITARY])}**.",
            answer,
        )

    def moved(column: str) -> str:
        before, after = number(first[column]), number(now[column])
        return f"stays at **{after}**" if before == after else f"goes from {before} to **{after}**"

    return Conclusion(
        _HEADLINES[answer],
        f"The true effect {moved('truth')}. The compositional answer {moved('compositional')}, and the unitary answer "
        f"{moved(UNITARY)}.",
        answer,
    )


LESSON = Lesson(
    name="Flattening",
    question="What is lost when a unit becomes one row?",
    story=(
        "Regression wants one row per unit, so a **unitary** model averages the parts of each kind. A "
        "**compositional** model fits a regression for each kind of part, and joins them as the unit does. "
        "This unit has two parts of one kind, each with a setting x."
    ),
    guess="Turn one x down and the other up, so that their average stays the same. Which model will notice that the "
    "effect of treatment changes?",
    choices=WHO,
    control=Control("Gap between the two parts' x", (0.0, 0.4, 0.8, 1.2, 1.6, 2.0)),
    idea=(
        "Different units can flatten to the same row. A model that sees only the row must give them all the same "
        "answer, however flexible it is and however much data it has."
    ),
    run=_run,
    conclude=_conclude,
    one_run=True,
)
