"""Guided demonstrations, in the order of a course. Each computes its result and words its conclusion from it."""

from typing import Any

from compcate.experiments.lessons import (
    confounding,
    depth,
    flattening,
    front_door,
    identifiability,
    k_hyp,
    matrices,
    sharing,
    totals,
)
from compcate.experiments.lessons.lesson import Lesson

LESSONS: dict[str, Lesson[Any]] = {
    module.LESSON.name: module.LESSON
    for module in (confounding, flattening, depth, totals, matrices, front_door, identifiability, k_hyp, sharing)
}
