"""The compcate dashboard. Start it with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from compcate.dashboard.runtime import imports, workers
from compcate.dashboard.runtime.browsers import GiveCookie

workers.FIRST.start(ahead=True)
imports.start()


def main() -> None:
    from compcate.dashboard import shell

    shell.run()


# Unlike a plain script, an App also runs `main` when a fresh server's first request is for an inner page.
app = st.App(main, middleware=[Middleware(GiveCookie)])
