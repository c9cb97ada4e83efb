"""The steps of a lesson: choose it, guess, move its control, and read what happened."""

from pathlib import Path
from typing import Any

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.views.lessons.charts import CHARTS
from compcate.dashboard.views.lessons.tasks import lesson_task
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.experiments.lessons import LESSONS
from compcate.experiments.lessons.lesson import Conclusion, Lesson

_STYLE = Path(__file__).parents[2] / "assets" / "lessons.css"


def choose_lesson() -> Lesson[Any]:
    st.html(_STYLE)
    name = st.segmented_control(
        "Lesson",
        LESSONS,
        default=next(iter(LESSONS)),
        required=True,
        label_visibility="collapsed",
        width="stretch",
        key="lesson",
        bind="query-params",
    )
    return LESSONS[name]


def ask_guess(lesson: Lesson[Any]) -> str | None:
    return st.radio(f"**Guess first.** {lesson.guess}", lesson.choices, index=None, key=f"guess-{lesson.name}")


def move_control(lesson: Lesson[Any]) -> float:
    return st.select_slider(
        f"**Then slide to the right.** {lesson.control.label}",
        lesson.control.values,
        format_func="{:,}".format,
        key=f"control-{lesson.name}",
    )


def footer(lesson: Lesson[Any]) -> int:
    """The way on to the next lesson, and the seed."""
    names = list(LESSONS)
    with st.container(horizontal=True, vertical_alignment="bottom", key="lesson-footer"):
        seed = st.number_input(
            "Seed", 0, 999_999, 0, help=GLOSSARY["seed"], width=140, key="lesson_seed", bind="query-params"
        )
        for following in names[names.index(lesson.name) + 1 :][:1]:
            st.button(
                f"Next: {following}",
                icon=":material/arrow_forward:",
                icon_position="right",
                on_click=st.session_state.update,
                args=({"lesson": following},),
                key="next-lesson",
            )
    return seed


def show_result(lesson: Lesson[Any], value: float, seed: int, guess: str | None) -> None:
    """The charts and the conclusion. While a new value is computed, the lesson's last result stays, dimmed."""
    task, last = lesson_task(lesson, value, seed), lesson.control.values[-1]
    status = background.request(task, patience=0.2)
    if status.value is not None:
        st.session_state["last-lesson"] = (lesson.name, value, status.value[lesson.batch(value).index(value)])
    name, shown, result = st.session_state.get("last-lesson", (None, None, None))
    if name != lesson.name or status.state == "failed":
        background.placeholder(task, height=480)
        return
    background.request(lesson_task(lesson, last, seed))  # ready by the time the class has guessed
    with st.container(key="results"):
        CHARTS[lesson.name](result)
        _conclusion(lesson, lesson.conclude(result), shown == last, guess)
    if not status.done:
        with st.container(key="outdated"):
            st.text("Updating")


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
