"""The background work behind the lessons and the Hidden confounding page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from compcate.dashboard.runtime import fits, imports
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.experiments.hidden_confounding import METHODS, UNITARY, WORLDS, MethodResult, World, estimate
from compcate.experiments.lessons import LESSONS, matrices
from compcate.experiments.lessons.lesson import Lesson, Values


def _load_estimators() -> None:
    fits.load_models((UNITARY, matrices.UNITARY))
    imports.finish("compcate.em4ci.learning.kernel")


def _estimate(world: World, method: str, report: Report) -> MethodResult:
    _load_estimators()
    return estimate(world, method, report)


def _lesson(name: str, values: Values, seed: int, report: Report) -> list[Any]:
    _load_estimators()
    return LESSONS[name].run(values, seed, report)


def estimate_task(world: World, method: str) -> Task[MethodResult]:
    return Task(f"{METHODS[method]}: fit", _estimate, (world.as_seen_by(method), method), public=True)


def lesson_task(lesson: Lesson[Any], value: float, seed: int) -> Task[list[Any]]:
    """Its result is a list, in the order of `lesson.batch(value)`."""
    return Task(f"{lesson.name}: fitting the models", _lesson, (lesson.name, lesson.batch(value), seed), public=True)


def class_tasks(seed: int) -> Iterator[tuple[str, list[Task[Any]]]]:
    """By name, the work behind each lesson at every value of its control, and behind each of the four worlds."""
    for name, lesson in LESSONS.items():
        yield name, list(dict.fromkeys(lesson_task(lesson, value, seed) for value in lesson.control.values))
    for name, world in WORLDS.items():
        yield name, [estimate_task(replace(world, seed=seed), method) for method in METHODS]
