"""A pyvis network in the page, with clicks that reach Python.

pyvis's own HTML asks a CDN for its style and can turn text into markup, so its nodes and edges are drawn by the
vis-network file in its package.
"""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from compcate.dashboard.widgets import downloads
from compcate.dashboard.widgets.components import component, gesture

if TYPE_CHECKING:
    from pyvis.network import Network


def network(
    net: "Network",
    key: str,
    *,
    selected: str | int | None = None,
    on_click: Callable[[Any], None] | None = None,
    height: int = 420,
    on_screen: bool = False,
) -> None:
    """Draw `net`, with an outline on the `selected` node. `on_click` gets a node's id before the page runs again.

    Labels and titles stay text. Labels and edges with no colour of their own follow the theme. A drawing that is to
    be `on_screen` gives up some of its height to end within the first screen.
    """
    options = net.options if isinstance(net.options, dict) else json.loads(net.options.to_json())
    drawing = json.dumps({"nodes": net.nodes, "edges": net.edges, "options": options}, default=lambda x: x.item())
    data = {"drawing": drawing, "selected": selected, "height": height, "name": downloads.tagged(key)}
    data |= {"clickable": bool(on_click), "onScreen": on_screen}
    component("network")(key=key, data=data, on_clicked_change=gesture(key, "clicked", on_click))
