"""Identifiability: the answers that the samples leave open, with and without the mediator."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compcate.analysis.bounds import bounds
from compcate.analysis.effect import effect
from compcate.diagrams import Diagram, NotIdentifiableError
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, Values
from compcate.progress import Progress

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
    """`table` has `shops`, `records`, `lower`, `upper`, `identifiable` and `restarts`, for each sample size so far."""

    truth: float
    table: pd.DataFrame

    def now(self, records: str) -> pd.Series:
        return self.table[self.table["records"] == records].iloc[-1]


def _range(diagram: Diagram, shops: pd.DataFrame, seed: int) -> tuple[float, float, bool, list[float]]:
    """A 90% interval for the advert's effect, whether that is identifiable, and if not, EM's equally good answers."""
    try:
        answer = effect(diagram, shops, {"target": 1}, {"advert": 1}, k=2, random_state=seed).contrasts()
    except NotIdentifiableError:
        found = bounds(diagram, shops, "target", "advert", random_state=seed)
        restarts = found.restarts((2, 4))
        ends = found.table.loc[0, ["interval_lower", "interval_upper"]]
        return ends.iloc[0], ends.iloc[1], False, restarts["effect"][restarts["fits"]].tolist()
    return answer["difference_lower"][0], answer["difference_upper"][0], True, []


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
    table = pd.DataFrame(rows, columns=["shops", "records", "lower", "upper", "identifiable", "restarts"])
    truth = float(np.ptp(_TARGET.mean(axis=0)) * np.ptp(_BUSY))
    return [Ranges(truth, table[table["shops"] <= size]) for size in sizes]


def _conclude(found: Ranges) -> Conclusion:
    rows = found.now(WITH), found.now(WITHOUT)
    with_days, without = (row["upper"] - row["lower"] <= _NARROW for row in rows)
    answer = (BOTH, ONLY_WITH, "Only if busy days are not recorded", NEITHER)[2 * (not with_days) + (not without)]
    spans = [f"**{100 * row['lower']:+.1f} to {100 * row['upper']:+.1f}**" for row in rows]
    return Conclusion(
        "Neither analyst can pin it down yet." if answer == NEITHER else f"It is pinned down {answer.lower()}.",
        f"From {rows[0]['shops']:,} shops, the range is {spans[0]} points with busy days recorded, and {spans[1]} "
        f"without. The truth is **{100 * found.truth:+.1f}**.",
        answer,
    )


LESSON = Lesson(
    name="Identifiability",
    question="Will enough data always settle it?",
    story=(
        "How much does an advert raise a shop's chance of meeting its target? It works by making the "
        "day busy, and the manager's skill is hidden. One analyst knows which days were busy, and another "
        "does not. A bar spans the answers that fit the data, with 90% confidence."
    ),
    guess=f"With 100,000 shops, will the answer be pinned down to a range of {100 * _NARROW:.0f} percentage points?",
    choices=(BOTH, ONLY_WITH, NEITHER),
    control=Control("Shops observed", (100, 300, 1000, 3000, 10_000, 30_000, 100_000)),
    idea=(
        "A question is **identifiable** if endless data would settle it, and the diagram alone tells whether it is. "
        "Advert and target share a hidden cause, so without the busy days there are only **bounds**: each dot is a "
        "model that fits as well as any."
    ),
    run=_run,
    conclude=_conclude,
    one_run=True,
)
