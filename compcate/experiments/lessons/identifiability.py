"""Identifiability: the answers that the samples leave open, with and without the mediator."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from compcate.diagrams import Diagram, NotIdentifiableError, identify
from compcate.em4ci import EM4CI
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, Progress, Values

WITH, WITHOUT = "Busy days recorded", "Busy days not recorded"
_HIDDEN = [("skill", "advert"), ("skill", "target")]
DIAGRAMS = {
    WITH: Diagram.from_edges([("advert", "busy"), ("busy", "target"), *_HIDDEN], latents=["skill"]),
    WITHOUT: Diagram.from_edges([("advert", "target"), *_HIDDEN], latents=["skill"]),
}
_ADVERT = np.array([0.2, 0.8])  # by skill, whose two levels are equally likely
_BUSY = np.array([0.25, 0.75])  # by advert
_TARGET = np.array([[0.1, 0.45], [0.5, 0.85]])  # by skill and busy

_NARROW = 0.05
BOTH, ONLY_WITH, NEITHER = "In both cases", "Only if busy days are recorded", "In neither case"


@dataclass(frozen=True, eq=False)
class Ranges:
    """`table` has `shops`, `records`, `lower`, `upper` and `identifiable`, for each sample size up to the present."""

    truth: float
    table: pd.DataFrame

    def now(self, records: str) -> pd.Series:
        return self.table[self.table["records"] == records].iloc[-1]


def _range(diagram: Diagram, shops: pd.DataFrame, seed: int) -> tuple[float, float, bool]:
    """A 90% interval for P(target | do(advert)), and whether that is identifiable."""
    try:
        identify(diagram, "target", do="advert")
    except NotIdentifiableError:
        # Manski's bounds: with an advert, the shops that had none might all have missed the target, or all met it.
        least = int((shops["advert"] & shops["target"]).sum())
        most = least + int((shops["advert"] == 0).sum())
        low, high = (binomtest(count, len(shops)).proportion_ci(0.9, "wilson") for count in (least, most))
        return low.low, high.high, False
    answer = EM4CI(diagram, k=2, random_state=seed).fit(shops).query({"target": 1}, do={"advert": 1})
    return answer["lower"][0], answer["upper"][0], True


def _run(sizes: Values, seed: int, progress: Progress) -> list[Ranges]:
    rng, most = np.random.default_rng(seed), int(max(sizes))
    skill = rng.integers(2, size=most)
    advert = rng.binomial(1, _ADVERT[skill])
    busy = rng.binomial(1, _BUSY[advert])
    shops = pd.DataFrame({"advert": advert, "busy": busy, "target": rng.binomial(1, _TARGET[skill, busy])})
    rows = []
    for done, size in enumerate(sizes):
        progress(done / len(sizes))
        rows += [(size, name, *_range(diagram, shops.head(int(size)), seed)) for name, diagram in DIAGRAMS.items()]
    table = pd.DataFrame(rows, columns=["shops", "records", "lower", "upper", "identifiable"])
    truth = float(_TARGET.mean(axis=0) @ [1 - _BUSY[1], _BUSY[1]])
    return [Ranges(truth, table[table["shops"] <= size]) for size in sizes]


def _conclude(found: Ranges) -> Conclusion:
    rows = found.now(WITH), found.now(WITHOUT)
    with_days, without = (row["upper"] - row["lower"] <= _NARROW for row in rows)
    answer = (BOTH, ONLY_WITH, "Only if busy days are not recorded", NEITHER)[2 * (not with_days) + (not without)]
    spans = [f"**{row['lower']:.1%} to {row['upper']:.1%}**" for row in rows]
    return Conclusion(
        "Neither analyst can pin it down yet." if answer == NEITHER else f"It is pinned down {answer.lower()}.",
        f"From {rows[0]['shops']:,} shops, the range is {spans[0]} with busy days recorded, and {spans[1]} without. "
        f"The truth is **{found.truth:.1%}**.",
        answer,
    )


LESSON = Lesson(
    name="Identifiability",
    question="Will enough data always settle it?",
    story=(
        "What share of shops would meet their sales target if all of them advertised? An advert works by making the "
        "day busy, and the manager's skill is hidden. One analyst knows which days were busy, and another "
        "does not. A bar spans the answers that fit the data, with 90% confidence."
    ),
    guess=f"With 100,000 shops, will the answer be pinned down to a range of {100 * _NARROW:.0f} percentage points?",
    choices=(BOTH, ONLY_WITH, NEITHER),
    control=Control("Shops observed", (100, 300, 1000, 3000, 10_000, 30_000, 100_000)),
    idea=(
        "A question is **identifiable** if endless data would settle it, and the diagram alone tells whether it is. "
        "Without the busy days, nothing shows how the shops with no advert would have done with one. "
        "EM4CI refuses such a question."
    ),
    run=_run,
    conclude=_conclude,
    one_run=True,
)
