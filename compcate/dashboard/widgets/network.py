"""A pyvis network in the page, with clicks that reach Python.

pyvis's own HTML asks a CDN for its style and can turn text into markup, so its nodes and edges are drawn by the
vis-network file in its package.
"""

import json
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

if TYPE_CHECKING:
    from pyvis.network import Network

_ASSETS = Path(__file__).parents[1] / "assets"


@cache
def _sources() -> dict[str, str]:
    pyvis = find_spec("pyvis")
    assert pyvis is not None and pyvis.origin is not None
    library = (Path(pyvis.origin).parent / "lib/vis-9.1.2/vis-network.min.js").read_text(encoding="utf-8")
    return {
        "library": f"{library}\nexport default () => {{ window.dispatchEvent(new Event('vis-loaded')); }};",
        **{kind: (_ASSETS / f"network.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")},
    }


@st.cache_resource(show_spinner=False)
def _components(runtime: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Registered once with each runtime."""
    sources = _sources()
    return (
        st.components.v2.component("compcate_vis", js=sources["library"]),
        st.components.v2.component("compcate_network", html=sources["html"], css=sources["css"], js=sources["js"]),
    )


def load_library() -> None:
    """The shell calls this on every run. Being the same each time, the library's 700 kB travel only once."""
    _components(id(st.runtime.get_instance()))[0](key="vis-library")


def network(
    net: "Network",
    key: str,
    *,
    selected: str | int | None = None,
    on_click: Callable[[Any], None] | None = None,
    height: int = 420,
) -> None:
    """Draw `net`, with an outline on the `selected` node. `on_click` gets a node's id before the page runs again.

    Labels and titles stay text. Labels and edges with no colour of their own follow the theme.
    """
    options = net.options if isinstance(net.options, dict) else json.loads(net.options.to_json())
    drawing = json.dumps({"nodes": net.nodes, "edges": net.edges, "options": options}, default=lambda x: x.item())

    def clicked() -> None:
        node = st.session_state[key].get("clicked")
        if on_click and node is not None:
            on_click(node)

    data = {"drawing": drawing, "selected": selected, "height": height, "name": key, "clickable": bool(on_click)}
    _components(id(st.runtime.get_instance()))[1](key=key, data=data, on_clicked_change=clicked)
