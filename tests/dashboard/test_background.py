import time

from streamlit.testing.v1 import AppTest

from tests.dashboard.test_jobs import Bench, until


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


def page_with_two_tabs():
    import streamlit as st

    from compcate.dashboard.runtime import background, visit
    from compcate.dashboard.runtime.navigation import PAGES
    from compcate.dashboard.widgets import controls

    visit.arrive(PAGES[0])
    with background.watched():
        background.depends_on("data", controls.text("data", "Data"))
        visit.enter(tab := st.session_state.tab)
        if tab == "checks":
            background.request(st.session_state.task)


def test_a_check_goes_on_when_its_tab_is_left_and_stops_when_its_data_changes():
    app, bench = AppTest.from_function(page_with_two_tabs, default_timeout=60), Bench()
    app.session_state.task, app.session_state.tab = bench.task("check", public=False), "checks"
    app.run()
    until(lambda: bench.started)
    app.session_state.tab = "effects"
    app.run()
    time.sleep(0.05)
    assert not bench.ended and not app.exception
    app.text_input[0].set_value("other").run()
    until(lambda: bench.ended)
