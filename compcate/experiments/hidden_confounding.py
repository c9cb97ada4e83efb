"""Unitary, compositional and front-door estimators and EM4CI, on the same shops with a hidden confounder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from compcate.analysis.metrics import score_effects
from compcate.analysis.wording import number
from compcate.diagrams import Diagram, NotIdentifiableError, Query
from compcate.domains.shops import DOOR, TILL, Shops, records
from compcate.em4ci import Samples, Settings
from compcate.em4ci.samples import Bins
from compcate.experiments.em4ci.problem import DEFAULT_KS, KPoint, Problem, chosen_k, k_point
from compcate.models import make_model
from compcate.models.front_door import FrontDoorModel
from compcate.progress import Progress, no_progress

UNITARY = "x-learner"
METHODS = {
    UNITARY: "Unitary",
    "compositional": "Compositional",
    "front-door": "Compositional + front door",
    "em4ci": "EM4CI",
}
TOLERANCE = 0.2
"""An average effect counts as right within this share of the true one."""

QUERY = Query(("sales",), ("advert",))
_TEST_SIZE = 1000
_BINS = 10
_PRIOR = 0.01  # a stronger one pulls every mean towards the middle


@dataclass(frozen=True)
class Assumptions:
    """What a diagram of the shops says. The default is the front door."""

    confounded: bool = True
    direct: bool = False

    def diagram(self, stages: Sequence[str] = ("baskets",)) -> Diagram:
        """EM4CI needs only the last stage before sales, and binning each further one would blur the effect."""
        edges = [*pairwise(["advert", *stages, "sales"])] + [("advert", "sales")] * self.direct
        edges += [("skill", "advert"), ("skill", "sales")] * self.confounded
        return Diagram.from_edges(edges, latents=["skill"] * self.confounded)


@dataclass(frozen=True)
class World:
    """Shops, a sample of them, and the diagram that EM4CI and the front-door model are given."""

    shops: Shops
    assumed: Assumptions = Assumptions()
    size: int = 10_000
    seed: int = 0

    @property
    def actual(self) -> Assumptions:
        return Assumptions(self.shops.strength > 0, self.shops.discount)

    def as_seen_by(self, method: str) -> "World":
        """One world for all those in which the method gives the same answer."""
        return self if method in ("front-door", "em4ci") else replace(self, assumed=Assumptions())


WORLDS = {
    "Nothing hidden": World(Shops(0)),
    "Hidden cause": World(Shops(5)),
    "Wrong diagram": World(Shops(0, discount=True)),
    "No way through": World(Shops(5, discount=True), Assumptions(direct=True)),
}


@dataclass(frozen=True, eq=False)
class MethodResult:
    """A method's average effect beside the true one, in euros of sales a day. It is NaN where the method refuses."""

    method: str
    truth: float
    average: float = nan
    predictions: pd.DataFrame | None = None  # by test shop, with its `truth`; EM4CI has none
    sweep: pd.DataFrame | None = None  # EM4CI's, by `k_hyp`: `effect`, `held_out` and `chosen`

    @property
    def refused(self) -> bool:
        return bool(np.isnan(self.average))

    @property
    def error(self) -> float:
        return self.average - self.truth

    @property
    def right(self) -> bool:
        return abs(self.error) <= TOLERANCE * abs(self.truth)

    @property
    def judgement(self) -> str:
        return "refuses" if self.refused else "right" if self.right else "too high" if self.error > 0 else "too low"

    @property
    def r2(self) -> float:
        return nan if self.predictions is None else score_effects(self.predictions, self.predictions["truth"]).r2


def estimate(world: World, method: str, progress: Progress = no_progress) -> MethodResult:
    """One of `METHODS`, trained on the world's sample and judged on other shops."""
    train = world.shops.observe(world.size, world.seed)
    test, truth = world.shops.new_shops(_TEST_SIZE, world.seed)
    unanswered = MethodResult(method, float(truth.mean()))
    try:
        if method == "em4ci":
            sweep = _em4ci_sweep(records(train), world.assumed.diagram(), world.seed, progress)
            return replace(unanswered, average=sweep["effect"][sweep["chosen"]].item(), sweep=sweep)
        settings: dict[str, Any] = {"random_state": world.seed} | ({} if method == UNITARY else {"learner": "spline"})
        reaches = [DOOR] + [TILL] * world.assumed.direct
        model = (
            FrontDoorModel(reaches, confounded_root=world.assumed.confounded, **settings)
            if method == "front-door"
            else make_model(method, **settings)
        )
        predictions = model.fit(train, progress).predict(test).assign(truth=truth)
    except NotIdentifiableError:
        return unanswered
    return replace(unanswered, average=float(predictions["effect"].mean()), predictions=predictions)


def _em4ci_sweep(shops: pd.DataFrame, diagram: Diagram, seed: int, progress: Progress) -> pd.DataFrame:
    """Baskets and sales go into bins, and each bin of sales comes back as its mean."""
    frame = shops[["advert"]].assign(
        **{name: Bins.narrow(shops[name].to_numpy(), _BINS).of(shops[name].to_numpy()) for name in ("baskets", "sales")}
    )
    problem = Problem.of(diagram, QUERY, Samples.from_frame(frame, diagram))
    sales = shops["sales"].groupby(frame["sales"]).mean().to_numpy()
    ks, points = DEFAULT_KS if diagram.latents else (1,), list[KPoint]()
    for k in ks:
        settings = Settings(_PRIOR, restarts=8, max_iter=300, seed=seed)
        points.append(k_point(problem, k, settings, pulse=lambda: progress(len(points) / len(ks))))
    sweep = pd.DataFrame(
        [((point.answer[1] - point.answer[0]) @ sales, point.held_out) for point in points],
        pd.Index(ks, name="k_hyp"),
        ["effect", "held_out"],
    )
    return sweep.assign(chosen=sweep.index == chosen_k(points, problem.samples))


def verdict(estimates: Sequence[MethodResult]) -> tuple[str, str]:
    """A headline and a few sentences in Markdown, on who is right and who is not."""
    right = [each for each in estimates if each.right]
    headline = f"Only {_names(right)} {'is' if len(right) == 1 else 'are'} right."
    if len(right) == len(estimates) - 1:
        headline = f"All but {_names([each for each in estimates if not each.right])} are right."
    if len(right) in (0, len(estimates)):
        headline = "Every method is right." if right else "No method gives the right answer."
    sentences = [f"The true average effect is **{number(estimates[0].truth)}** euros a day."]
    for judgement in ("too high", "too low", "refuses"):
        group = [each for each in estimates if each.judgement == judgement]
        if not group:
            continue
        shares = " and ".join(f"**{abs(each.error / each.truth):.0%}**" for each in group)
        one = len(group) == 1
        what = f"{'is' if one else 'are'} {judgement}, by {shares}"
        if judgement == "refuses":
            what = f"{'refuses' if one else 'refuse'} to answer"
        sentence = f"{_names(group)} {what}."
        sentences.append(sentence[0].upper() + sentence[1:])
    if right:
        sentences.append(f"Right means within {TOLERANCE:.0%}.")
    return headline, " ".join(sentences)


def _names(estimates: Sequence[MethodResult]) -> str:
    words = {
        UNITARY: "the unitary model",
        "compositional": "the compositional model",
        "front-door": "the front-door model",
    }
    *others, last = [words.get(each.method, METHODS[each.method]) for each in estimates] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def explanation(world: World, estimates: Sequence[MethodResult] = ()) -> str:
    """Which methods' assumptions hold. That follows from the world; `estimates` say whether a broken one did harm."""
    actual, assumed = world.actual, world.assumed
    unaware = [each for each in estimates if each.method in (UNITARY, "compositional")]
    plain = "The unitary and compositional models assume that nothing is hidden"
    if not actual.confounded:
        plain = "Skill plays no part here, so the unitary and compositional models' assumptions hold."
    elif right := [each for each in unaware if each.right]:
        plain += f". That is untrue, but here skill matters too little to mislead {_names(right)}: raise its strength."
    else:
        plain += ", so they credit the advert with the manager's skill."
    if actual.confounded and actual.direct:
        given = "Given the front-door diagram, the other two cannot know that, and answer anyway."
        return (
            f"{plain} The direct effect closes the front door, and no amount of data can tell it from skill. "
            f"{'Given the true diagram, the other two know that.' if assumed == actual else given}"
        )
    if actual.direct and not assumed.direct:
        return f"{plain} The other two were told that the advert works only through baskets, so they miss the rest."
    if assumed.confounded:
        return f"{plain} The front door is open: the advert works only through baskets, which skill does not touch."
    return f"{plain} So do the others', which were given the true diagram."
