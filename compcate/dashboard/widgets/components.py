"""Our own elements, each made of the files NAME.js, NAME.css and NAME.html in the assets folder."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import streamlit as st

ASSETS = Path(__file__).parents[1] / "assets"


@st.cache_resource(show_spinner=False)
def _registered(name: str, runtime: int) -> Callable[..., Any]:
    if name == "shell":
        pyvis = find_spec("pyvis")
        assert pyvis is not None and pyvis.origin is not None
        files = (Path(pyvis.origin).parent / "lib/vis-9.1.2/vis-network.min.js", ASSETS / "shell.js")
        return st.components.v2.component("compcate_shell", js="\n".join(file.read_text("utf-8") for file in files))
    js, css, html = ((ASSETS / f"{name}.{kind}").read_text("utf-8") for kind in ("js", "css", "html"))
    return st.components.v2.component(f"compcate_{name}", html=html, css=css, js=js)


def component(name: str) -> Callable[..., Any]:
    """The shell's holds the vis-network library. Being the same on every run, its 700 kB travel only once."""
    return _registered(name, id(st.runtime.get_instance()))


def gesture(key: str, event: str, act: Callable[[Any], None] | None) -> Callable[[], None]:
    """A callback that hands `act` what the element with this key sent."""

    def callback() -> None:
        sent = st.session_state[key].get(event)
        if act and sent is not None:
            act(sent)

    return callback
