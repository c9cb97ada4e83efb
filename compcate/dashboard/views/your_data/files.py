"""A visitor's files. They stay in that visitor's session, in memory, and outlast a visit to another page."""

import streamlit as st

from compcate.dashboard.runtime.text import plain
from compcate.io.files import MAX_BYTES, Upload


def uploaded(label: str, key: str, *, help: str, most_bytes: int = MAX_BYTES) -> Upload | None:
    """A box for one file. Streamlit empties it when it leaves the screen, so the file is kept beside it."""
    kept = f"{key}-kept"

    def keep() -> None:
        file = st.session_state[key]
        st.session_state[kept] = None if file is None else Upload(file.name, file.getvalue())

    shown = st.file_uploader(label, key=key, help=help, on_change=keep, max_upload_size=most_bytes // 10**6)
    if shown is None and st.session_state.get(kept):
        st.button(
            f"Stop using {plain(st.session_state[kept].name)}",
            key=f"{key}-forget",
            on_click=st.session_state.pop,
            args=(kept, None),
            type="tertiary",
            icon=":material/close:",
        )
    return st.session_state.get(kept)


def pasted(label: str, key: str, name: str, *, example: str = "", help: str | None = None) -> Upload | None:
    """A box for text, as a file called `name`."""
    text = st.text_area(label, example, height=170, max_chars=None, key=key, help=help, persist_state="session")
    return Upload(name, text.encode(errors="replace")) if text.strip() else None


def offer(file: Upload, label: str) -> None:
    """A button that downloads the file."""
    st.download_button(
        label,
        lambda: file.content,
        file.name,
        key=f"download-{file.name.replace('.', '-')}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
