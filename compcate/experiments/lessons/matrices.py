"""When composition does not help: recorded matrix expressions, whose times one number all but decides."""

from compcate.experiments.lessons.contest import Contest, effects_of_both
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, each
from compcate.experiments.scenario import Scenario
from compcate.progress import Progress

UNITARY = "network"  # on these smooth curves it beats the forests
_LEVEL = 0.1  # in R²; on these few, long-tailed timings one model alone varies by about 0.1 between seeds
AHEAD, LEVEL, BEHIND = "Ahead", "About level", "Behind"


def _run(size: int, seed: int, progress: Progress) -> Contest:
    study = Scenario("matrices", size=size, seed=seed).study()
    effects = effects_of_both(study.train, study.test, "additive", seed, progress, unitary=UNITARY, quick=False)
    return Contest(len(study.train), effects.assign(truth=study.truth.units["effect"]))


def _conclude(found: Contest) -> Conclusion:
    if found.void:
        return found.void
    compositional, unitary = (max(found.r2(model), 0) for model in found.models)
    answer = LEVEL if abs(compositional - unitary) < _LEVEL else AHEAD if compositional > unitary else BEHIND
    headline = f"The compositional model is {answer.lower()}."
    if not compositional and not unitary:
        headline = "Neither model does better than one average for all."
    return Conclusion(headline, f"From {found.value:,} runs, {found}. A gap under {_LEVEL} counts as level.", answer)


LESSON = Lesson(
    name="Matrices",
    question="Does knowing the parts always help?",
    story=(
        "These are real timings of 25 matrix formulas, such as A·B + C. The parts are the operations, and the "
        "treatment is to use one processor core in place of all. All matrices in a formula have the same size."
    ),
    guess="With 1,500 timed runs to learn from, the compositional model will be…",
    choices=(AHEAD, LEVEL, BEHIND),
    control=Control("Timed runs to learn from", (250, 500, 1000, 1500)),  # five or more of each formula and arm
    idea=(
        "Composition pays when flattening loses something, or when new units differ from the old. Here one row holds "
        "it all, the size and the operations used, and the same formulas recur. So a unitary model can come close."
    ),
    run=each(_run),
    conclude=_conclude,
)
