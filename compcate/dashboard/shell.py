"""What surrounds every page: the menu, the sidebar, the progress of background work, and errors as messages."""

import streamlit as st

from compcate.dashboard.runtime import imports, visit
from compcate.dashboard.runtime.navigation import PAGES
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.widgets.components import ASSETS, component
from compcate.errors import CompcateError
from compcate.files import APP_FOLDER

_NAMED, _LETTERS = 8, 60  # of a link's unusable settings, and of each


def run() -> None:
    """One run of the app, for one visitor."""
    logo = (ASSETS / "logo.svg").read_text(encoding="utf-8")
    menu = [
        st.Page(APP_FOLDER / page.script, title=page.title, url_path=page.name.replace("_", "-"), default=not position)
        for position, page in enumerate(PAGES)
    ]
    chosen = st.navigation(menu, position="top")
    page = next(page for page in PAGES if page.title == chosen.title)
    visit.arrive(page)
    st.set_page_config(f"{page.title} · compcate", logo, layout="wide")
    st.logo(logo)
    with st.container(key="unseen"):
        st.html(ASSETS / "shell.css")
        component("shell")(key="shell")
    with st.container(key="page"):
        if not imports.ready.is_set():
            with st.spinner("Starting compcate. This takes a few seconds, once."):
                imports.ready.wait()
            st.rerun()

        from compcate.dashboard.runtime import background
        from compcate.dashboard.widgets import downloads

        top = st.container(key="unusable", horizontal=True, vertical_alignment="center")
        with downloads.served(), background.watched():
            try:
                chosen.run()
            except CompcateError as error:
                st.error(plain(error), icon=":material/error:")
        with top:
            _name_unusable_settings()


def _name_unusable_settings() -> None:
    here = visit.current()
    named = [f"{name}={value}" for name, values in here.unusable.items() for value in values] + here.unknown
    if named:
        listed = ", ".join(f"**{plain(each[:_LETTERS])}**" for each in named[:_NAMED]) + ", …" * (len(named) > _NAMED)
        st.warning(f"These settings of the address could not be used, and were passed over: {listed}.")
        usable = {
            name: [word for word in here.view.words(name) if word not in values] or None
            for name, values in here.unusable.items()
        }
        st.button("Dismiss", key="dismiss", on_click=visit.change, args=(usable,))
