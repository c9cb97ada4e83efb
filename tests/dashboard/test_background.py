from streamlit.testing.v1 import AppTest


def page_whose_task_ends_between_two_looks():
    import threading

    import streamlit as st

    from compcate.dashboard.runtime import background, visit
    from compcate.dashboard.runtime.navigation import PAGES
    from compcate.dashboard.runtime.tasks import Task

    if "task" not in st.session_state:
        st.session_state.release = threading.Event()
        st.session_state.task = Task("fit", st.session_state.work, (st.session_state.release,))
    visit.arrive(PAGES[0])
    with background.watched():
        st.text(background.request(st.session_state.task).value or "not yet")
        st.session_state.release.set()
        background._jobs().request(background._visitor(), st.session_state.task, patience=30)
        background.placeholder(st.session_state.task)


def held(release, report):
    release.wait()
    return "the result"


def test_a_result_that_arrives_while_the_page_is_drawn_is_shown():
    app = AppTest.from_function(page_whose_task_ends_between_two_looks, default_timeout=60)
    app.session_state.work = held
    app.run()
    assert not app.exception
    assert [text.value for text in app.text] == ["the result"]
