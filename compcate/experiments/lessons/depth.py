"""Deeper units than any seen: models learn from short chains and are asked about long ones."""

from compcate.domains.synthetic import MAX_DEPTH, SEQUENTIAL
from compcate.experiments.lessons.contest import WHO, Contest, effects_of_both, who
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, Values
from compcate.experiments.scenario import Scenario
from compcate.progress import Progress

_SEEN, _SIZE = 3, 2000
_GOOD = 0.5
_HEADLINES = {
    WHO[0]: "Both models predict well.",
    WHO[1]: "Only the compositional model predicts well.",
    WHO[2]: "Only the unitary model predicts well.",
    WHO[3]: "Neither model predicts well.",
}


def _run(depths: Values, seed: int, progress: Progress) -> list[Contest]:
    train = Scenario("sequential", depth=_SEEN, size=_SIZE, seed=seed).study().train
    test = SEQUENTIAL.draw(400 * MAX_DEPTH, seed + 1).truth
    outcomes = test.outcomes("hierarchical")
    effects = effects_of_both(train, test, "hierarchical", seed, progress).assign(truth=outcomes["y1"] - outcomes["y0"])
    return [Contest(int(depth), effects[test.unit_depth == depth]) for depth in depths]


def _conclude(found: Contest) -> Conclusion:
    if found.void:
        return found.void
    answer = who(*(found.r2(model) >= _GOOD for model in found.models))
    kind = "like those in training" if found.value <= _SEEN else "longer than any in training"
    return Conclusion(_HEADLINES[answer], f"On chains of {found.value} parts, {kind}, {found}.", answer)


LESSON = Lesson(
    name="Depth",
    question="Can short chains teach us about long ones?",
    story=(
        f"Both models learn from {_SIZE:,} chains of at most {_SEEN} parts. Then each predicts the effect of treatment "
        "on new chains. A dot is one chain, and on the dashed line the prediction is exactly right."
    ),
    guess=f"Now ask about chains of {MAX_DEPTH} parts. Which model will still predict well, with an R² of at least "
    f"{_GOOD}?",
    choices=WHO,
    control=Control("Parts in each new chain", tuple(range(2, MAX_DEPTH + 1))),
    idea=(
        "A long chain is a new whole made of familiar parts. A model of the parts can be put together in a new way, "
        "as long as each part behaves the same wherever it stands."
    ),
    run=_run,
    conclude=_conclude,
    one_run=True,
)
