"""What surrounds every page: the menu, the sidebar, the progress of background work, and errors as messages."""

from pathlib import Path

import streamlit as st

from compcate.dashboard.runtime import imports
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.widgets import network
from compcate.dashboard.widgets.navigation import PAGES
from compcate.errors import CompcateError
from compcate.files import APP_FOLDER

_ASSETS = Path(__file__).parent / "assets"


def run() -> None:
    """One run of the app, for one visitor."""
    st.session_state.setdefault("opening-link", st.query_params.to_dict())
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

        from compcate.dashboard.runtime import background

        with background.watched():
            try:
                if page.scenario:
                    _draw_sidebar(chosen)
                chosen.run()
            except CompcateError as error:
                st.error(plain(error), icon=":material/error:")


def _draw_sidebar(chosen: st.Page) -> None:
    """A click on the menu before the sidebar was first drawn empties the address, so its scenario is put back."""
    from compcate.dashboard.views.scenario import sidebar

    link, address = st.session_state["opening-link"], st.query_params.to_dict()
    if lost := {key: link[key] for key in sidebar.KEYS if key in link and key not in address}:
        st.session_state["opening-link"] = {}
        st.switch_page(chosen, query_params=lost | address)
    sidebar.draw()
    st.session_state["opening-link"] = {}
