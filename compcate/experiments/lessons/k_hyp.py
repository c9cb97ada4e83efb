"""Choosing k_hyp: EM4CI's error as it assumes more states for a hidden cause."""

from dataclasses import dataclass

import numpy as np

from compcate.em4ci import Network, Settings
from compcate.em4ci.benchmarks import benchmark, draw_samples
from compcate.experiments.em4ci.problem import KPoint, Problem, chosen_k, k_point
from compcate.experiments.lessons.lesson import Conclusion, Control, Lesson, Values
from compcate.progress import Progress

TRUE_K = 4
KS = (1, 2, 4, 8, 16)
_ROWS = 10_000
_COPYING = 0.7
_CLEARLY = 1.5  # times the other's error
TOO_FEW, ALIKE, TOO_MANY = "Too few", "About the same", "Too many"


@dataclass(frozen=True, eq=False)
class Tried:
    """The points up to the present k_hyp, and the one that held-out samples choose once all have been tried."""

    points: list[KPoint]
    chosen: int | None


def _problem(seed: int) -> Problem:
    """A front door in which each variable tends to copy its parent. The outcome copies either of its two."""
    diagram, query = benchmark("front-door")
    copies = _COPYING * np.eye(TRUE_K) + (1 - _COPYING) / TRUE_K
    by_parents = [np.full(TRUE_K, 1 / TRUE_K), copies, (copies[:, None] + copies) / 2]
    tables = {name: by_parents[len(parents)][None] for name, parents in diagram.parents.items()}
    network = Network(diagram, dict.fromkeys(tables, tuple(map(str, range(TRUE_K)))), tables)
    return Problem.of(diagram, query, draw_samples(network, _ROWS, seed), network.effects(query)[0])


def _run(ks: Values, seed: int, progress: Progress) -> list[Tried]:
    problem = _problem(seed)
    settings, points = Settings(restarts=8, max_iter=300, seed=seed), list[KPoint]()
    for k in ks:
        points.append(k_point(problem, int(k), settings, pulse=lambda: progress(len(points) / len(ks))))
    return [
        *(Tried(points[:count], None) for count in range(1, len(ks))),
        Tried(points, chosen_k(points, problem.samples)),
    ]


def _conclude(found: Tried) -> Conclusion:
    first, now = found.points[0], found.points[-1]
    answer = TOO_FEW if first.mad > _CLEARLY * now.mad else TOO_MANY if now.mad > _CLEARLY * first.mad else ALIKE
    detail = f"At k_hyp {now.k_hyp}, a probability is off by **{now.mad:.3f}** on average"
    if now is first:
        return Conclusion("With one state, the hidden cause is ignored.", f"{detail}.", answer)
    detail += f", against **{first.mad:.3f}** at k_hyp {first.k_hyp}."
    for point in found.points:
        if point.k_hyp == found.chosen:
            detail += f" Held-out samples choose **{point.k_hyp}**, where it is off by **{point.mad:.3f}**."
    compared = {TOO_FEW: "do better than", ALIKE: "do about as well as", TOO_MANY: "do worse than"}[answer]
    return Conclusion(f"{now.k_hyp} states {compared} one.", detail, answer)


LESSON = Lesson(
    name="k_hyp",
    question="How many states should we give a hidden cause?",
    story=(
        "EM4CI models the hidden cause, so it must assume how many states that has: **k_hyp**. Here the true number "
        f"is {TRUE_K}, which in practice nobody knows. The diagram is a front door, and there are {_ROWS:,} samples."
    ),
    guess=f"Which does more harm: too few states ({KS[0]}), or too many ({KS[-1]})?",
    choices=(TOO_FEW, ALIKE, TOO_MANY),
    control=Control("States assumed (k_hyp)", KS),
    idea=(
        "If a question is identifiable, any model that fits the observed distribution gives the right answer. So "
        "k_hyp need not be true, only large enough. The fit to **held-out** samples shows that without the truth."
    ),
    run=_run,
    conclude=_conclude,
    one_run=True,
)
