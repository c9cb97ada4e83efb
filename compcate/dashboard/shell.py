"""What surrounds every page: the menu, the sidebar, the progress of background work, and errors as messages."""

from pathlib import Path

import streamlit as st

from compcate.dashboard import imports, network
from compcate.dashboard.navigation import PAGES
from compcate.dashboard.text import plain
from compcate.errors import CompcateError
from compcate.files import APP_FOLDER

_ASSETS = Path(__file__).parent / "assets"


def run() -> None:
    """One run of the app, for one visitor."""
    logo = (_ASSETS / "logo.svg").read_text(encoding="utf-8")
    menu = [
        st.Page(APP_FOLDER / page.script, title=page.title, url_path=page.name.replace("_", "-"), default=not position)
        for position, page in enumerate(PAGES)
    ]
    chosen = st.navigation(menu, position="top")
    page = next(page for page in PAGES if page.title == chosen.title)
    st.set_page_config(f"{page.title} · compcate", logo, layout="wide")
    st.logo(logo)
    with st.container(key="unseen"):
        st.html(_ASSETS / "shell.css")
        network.load_library()
    with st.container(key="page"):
        if not imports.ready.is_set():
            with st.spinner("Starting compcate. This takes a few seconds, once."):
                imports.ready.wait()
            st.rerun()

        from compcate.dashboard import background, sidebar

        with background.watched():
            try:
                if page.scenario:
                    sidebar.draw()
                chosen.run()
            except CompcateError as error:
                st.error(plain(error), icon=":material/error:")
