"""A visitor's files. They are part of the view, so they outlast a reload, and stay in memory for that browser alone."""

import streamlit as st

from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.own import as_file
from compcate.dashboard.widgets import controls, downloads
from compcate.io.files import MAX_BYTES, Upload


def uploaded(label: str, key: str, *, help: str, most_bytes: int = MAX_BYTES, domain: str = "") -> Upload | None:
    """A box for one file. A change of the file takes the other pages off the `domain` that was made of it."""

    taken: dict[str, str] = visit.scratch("taken-files", dict)

    def change(file: Upload | None) -> None:
        visit.change({key: file} | ({"domain": None} if domain and visit.view().text("domain") == domain else {}))

    def take() -> None:
        file = st.session_state[key]
        change(None if file is None else Upload(file.name, file.getvalue()))
        taken[key] = file.file_id if file else ""

    shown = st.file_uploader(label, key=key, help=help, on_change=take, max_upload_size=most_bytes // 10**6)
    if shown and taken.get(key) != shown.file_id:  # a second gesture can end a run before its callbacks are through
        take()
        st.rerun()
    kept = visit.view().file(key)
    if shown is None and kept:  # Streamlit empties its box when that leaves the screen
        label, icon = f"Stop using {plain(kept.name)}", ":material/close:"
        st.button(label, key=f"{key}-forget", on_click=change, args=(None,), type="tertiary", icon=icon)
    return kept


def pasted(label: str, key: str, name: str, *, example: str = "", help: str | None = None) -> Upload | None:
    """A box for text, as a file called `name`."""
    return as_file(controls.text(key, label, example, height=170, help=help), name)


def offer(file: Upload, label: str) -> None:
    """A button that downloads a sample or a template."""
    downloads.file(lambda: file.content, file.name, label, is_result=False)
