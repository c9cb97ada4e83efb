"""Background work as a page sees it: ask on every run, and draw what is there.

The page runs again whenever something that it asked for changes. What it no longer asks for is cancelled, but
leaving a page or a tab cancels nothing.
"""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, cast

import streamlit as st

from compcate.dashboard.runtime import visit, workers
from compcate.dashboard.runtime.jobs import Jobs, Limits
from compcate.dashboard.runtime.store import Store
from compcate.dashboard.runtime.tasks import Status, Task, Value
from compcate.dashboard.runtime.text import plain

_BARS = 3
_LOOK, _LOOK_AT_BULK = 0.2, 1.5  # seconds between looks; a chart that is redrawn for each point slows its own sweep
_STAY, _STEP = 3.0, 0.05  # seconds for which a run waits for a first result, and between its checks for a gesture
_LONGEST_SILENCE = 15  # seconds until a waiting page runs again, should the browser lose the progress card's timer

Asked = dict[Task[Any], Status[Any]]

_run = threading.local()  # `asked`, for the run of a page that this thread is drawing


class _PageEnded(BaseException):
    pass


@st.cache_resource(show_spinner=False, on_release=Jobs.close)
def _jobs() -> Jobs:
    return Jobs(Store(), Limits(), visit.is_open, workers.FIRST)


def _visitor() -> str:
    return visit.current().tab


def request(task: Task[Value], patience: float = 0.0) -> Status[Value]:
    """The task's status, having waited up to `patience` seconds for it. Call this outside any `st.fragment`.

    A run keeps its first answer. Were a later one to say "done", nothing would redraw what the first had drawn.
    """
    asked: Asked = _run.asked
    if task not in asked:
        asked[task] = _jobs().request(_visitor(), task, patience)
    return asked[task]


def result(task: Task[Value], patience: float = 0.5) -> Value:
    """The task's result. Until there is one, the page ends here with a placeholder, or with the error."""
    status = request(task, patience)
    if not status.done:
        placeholder(task)
        end_page()
    return cast(Value, status.value)


def placeholder(task: Task[Any], height: int = 320) -> None:
    """Stand in for a result: an outline while the task is pending, and its message if it failed."""
    status = request(task)
    if status.pending:
        st.skeleton(height=height)
    elif status.state == "failed":
        st.error(f"**{plain(task.label)}.** {plain(status.error)}", icon=":material/error:")
        _run.retries += 1
        st.button("Try again", key=f"retry-{_run.retries}", on_click=_jobs().retry, args=(_visitor(), task))


def depends_on(name: str, value: object) -> None:
    """This page's or tab's work is about this value. When it changes, that of others that said so is cancelled."""
    known: dict[str, tuple[object, set[Hashable]]] = visit.scratch("depends-on", dict)
    was, places = known.setdefault(name, (value, set()))
    if was != value:
        _jobs().abandon(_visitor(), places)
        known[name] = (value, set())
    _run.subjects.append(known[name][1])


@contextmanager
def results(*, outdated: bool) -> Iterator[None]:
    """Draw inside this. Results that are `outdated` stay on the page, dimmed and labelled, until new ones come."""
    if outdated:
        _run.may_stay = True
        with _run.notice.container(key="outdated"):
            st.markdown(":material/hourglass_top: **Updating.** The dimmed results are for the last settings.")
    with st.container(key="results"):
        yield
    if outdated:
        visit.current().unusable.clear()  # the settings are not meant for these results


def show_so_far() -> None:
    """Let the browser draw what is in view, which it would otherwise put off until it had drawn the charts below."""
    time.sleep(0.1)


def end_page() -> NoReturn:
    """Use this in place of `st.stop`, after which nothing would watch the page's tasks."""
    raise _PageEnded


@contextmanager
def watched() -> Iterator[None]:
    """Around one run of a page: afterwards, cancel what it did not ask for, and show the progress of what it did."""
    asked: Asked = {}
    _run.asked, _run.retries, _run.subjects = asked, 0, []
    # What an earlier run drew is removed when this one ends, so it may stay only if that is nothing, or the same.
    _run.may_stay = "has-drawn" not in st.session_state
    corner, _run.notice = st.container(key="progress"), st.container(key="updating")
    _jobs().admit(_visitor(), visit.current().browser)
    try:
        yield
        st.session_state["has-drawn"] = True
    except _PageEnded:
        pass
    finally:
        del _run.asked
    for places in _run.subjects:
        places.add(visit.current().place)
    _jobs().keep_only(_visitor(), asked, visit.current().place)
    if pending := {task: status for task, status in asked.items() if status.pending}:
        # Each look costs the server a few milliseconds, so a crowd looks less often.
        every = max(_LOOK_AT_BULK if all(task.bulk for task in pending) else _LOOK, 0.04 * _jobs().visitors_waiting())
        st.set_page_config(run_every=_LONGEST_SILENCE)
        with corner:
            st.fragment(_watch, run_every=every)(pending)
        _stay_for(pending)


def _stay_for(pending: Asked) -> None:
    """Draw the page again the moment that a first result is there, and not at the browser's next look."""
    if not (_run.may_stay and any(task.quick for task in pending)):
        time.sleep(_STEP)  # Streamlit drops a run's very last messages, here the timers, if a look crosses its end
        return
    end = time.monotonic() + _STAY
    while time.monotonic() < end:
        # Reading the session, as `_visitor` does, is where Streamlit ends a run for a newer gesture.
        if _jobs().await_news(_visitor(), pending, _STEP):
            st.rerun()


def _watch(drawn: Asked) -> None:
    jobs, visitor = _jobs(), _visitor()
    now = {task: jobs.request(visitor, task) for task in drawn}
    if any(now[task].revision != drawn[task].revision for task in drawn):
        st.rerun()
    running = [status for status in now.values() if status.state == "running"]
    with st.container(key="progress-card", gap="xsmall"):
        for status in running[:_BARS]:
            st.progress(status.fraction, plain(status.label))
        if waiting := len(now) - len(running[:_BARS]):
            st.caption(f"{waiting} more to come" if running else f"Waiting for a turn: {waiting} to come")
