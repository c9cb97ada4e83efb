"""Hidden confounding and the front door: four estimators, as an unrecorded cause grows stronger."""

from dataclasses import dataclass

from compcate.domains.shops import Shops
from compcate.experiments.hidden_confounding import METHODS, MethodResult, World, estimate, verdict
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, each
from compcate.progress import Progress

_CHOICES = {
    frozenset(METHODS): "All four",
    frozenset({"compositional", "front-door", "em4ci"}): "All but the unitary model",
    frozenset({"front-door", "em4ci"}): "Only the two that use the front door",
    frozenset(): "None",
}


@dataclass(frozen=True, eq=False)
class Answers:
    world: World
    estimates: list[MethodResult]


def _run(strength: int, seed: int, progress: Progress) -> Answers:
    world = World(Shops(strength), seed=seed)

    def share(place: int) -> Progress:
        return lambda done: progress((place + done) / len(METHODS))

    return Answers(world, [estimate(world, method, share(place)) for place, method in enumerate(METHODS)])


def _conclude(found: Answers) -> Conclusion:
    right = frozenset(each.method for each in found.estimates if each.right)
    headline, detail = verdict(found.estimates)
    return Conclusion(headline, detail, _CHOICES.get(right, "Another mix"))


LESSON = Lesson(
    name="Front door",
    question="What if the confounder was never recorded?",
    story=(
        "An advert gets more shopping baskets filled. What does it do to sales? Skilled managers advertise more, "
        "and also sell more per basket, but nobody records skill. Two methods use the **front door**: they ask "
        "what the advert does to baskets, and then what baskets do to sales."
    ),
    guess="When skill matters a great deal, which methods will still get the average effect right?",
    choices=tuple(_CHOICES.values()),
    control=Control("How much the manager's skill matters", (0, 2, 4, 6, 8)),
    idea=(
        "Skill does not touch the step from advert to baskets. And among shops that chose alike, baskets say nothing "
        "of skill. So both steps can be measured, and joined. It works only if the advert has no other way to sales."
    ),
    run=each(_run),
    conclude=_conclude,
)
