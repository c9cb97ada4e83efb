"""The steps of a lesson: choose it, guess, move its control, and read what happened."""

from typing import Any

import streamlit as st

from compcate.dashboard.runtime import background, visit
from compcate.dashboard.views.lessons.charts import CHARTS
from compcate.dashboard.views.lessons.tasks import lesson_task
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.components import ASSETS
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.experiments.lessons import LESSONS
from compcate.experiments.lessons.lesson import Conclusion, Lesson


def choose_lesson() -> Lesson[Any]:
    st.html(ASSETS / "lessons.css")
    return LESSONS[controls.segments("lesson", "Lesson", LESSONS.keys(), label_visibility="collapsed", width="stretch")]


def ask_guess(lesson: Lesson[Any]) -> str | None:
    return controls.radio("guess", f"**Guess first.** {lesson.guess}", lesson.choices, None, about=lesson.name)


def move_control(lesson: Lesson[Any]) -> float:
    label = f"**Then slide to the right.** {lesson.control.label}"
    return controls.steps("value", label, lesson.control.values, format_func="{:,}".format, about=lesson.name)


def footer(lesson: Lesson[Any]) -> int:
    """The way on to the next lesson, and the seed."""
    names = list(LESSONS)
    with st.container(horizontal=True, vertical_alignment="center", key="lesson-footer", gap="xsmall"):
        st.caption("Seed", help=GLOSSARY["seed"], width="content")
        seed = controls.number("lesson_seed", "Seed", 0, 999_999, 0, width=70, label_visibility="collapsed")
        for following in names[names.index(lesson.name) + 1 :][:1]:
            onward: dict[str, Any] = {"icon": ":material/arrow_forward:", "icon_position": "right"}
            controls.button("next-lesson", f"Next: {following}", {"lesson": following}, **onward)
    return seed


def show_result(lesson: Lesson[Any], value: float, seed: int, guess: str | None) -> None:
    """The charts and the conclusion. While a new value is computed, the lesson's last result stays, dimmed."""
    task, last = lesson_task(lesson, value, seed), lesson.control.values[-1]
    background.depends_on("lesson", seed)
    status = background.request(task, patience=0.2)
    kept: dict[str, tuple[float, int, Any]] = visit.scratch("last-lesson", dict)
    if status.value is not None:
        kept[lesson.name] = (value, seed, status.value[lesson.batch(value).index(value)])
    if lesson.name not in kept or status.state == "failed":
        background.placeholder(task, height=420)
        return
    shown, shown_seed, result = kept[lesson.name]
    background.request(lesson_task(lesson, last, seed))  # ready by the time the class has guessed
    facts = {"lesson": lesson.name, lesson.control.label: f"{shown:g}", "seed": str(shown_seed)}
    downloads.made_from(facts, f"{lesson.name} {shown:g} seed{shown_seed}", outdated=not status.done)
    with background.results(outdated=not status.done):
        CHARTS[lesson.name](result)
        _conclusion(lesson, lesson.conclude(result), shown == last, guess)


def _conclusion(lesson: Lesson[Any], conclusion: Conclusion, finished: bool, guess: str | None) -> None:
    with st.container(border=True, key="conclusion", gap="xsmall"):
        mark = ""
        if finished and guess:
            mark = (
                " :green-badge[As you guessed]"
                if guess == conclusion.answer
                else " :orange-badge[Not what you guessed]"
            )
        st.markdown(f"**{conclusion.headline}**{mark}")
        st.markdown(conclusion.detail)
    if finished:
        st.info(lesson.idea, icon=":material/lightbulb:")
