"""Lessons: guided demonstrations for a class."""

import streamlit as st

from compcate.dashboard.views.lessons.steps import ask_guess, choose_lesson, footer, move_control, show_result

lesson = choose_lesson()
st.title(lesson.question, anchor=False)

steps, result = st.container(key="lesson-body").columns([7, 15], gap="medium")
with steps:
    st.markdown(lesson.story)
    guess = ask_guess(lesson)
    value = move_control(lesson)
    seed = footer(lesson)
with result:
    show_result(lesson, value, seed, guess)
