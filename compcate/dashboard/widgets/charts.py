"""Charts with their downloads."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from compcate.dashboard.widgets import downloads
from compcate.dashboard.widgets.downloads import download

__all__ = ["chart", "download"]


def chart(
    figure: go.Figure,
    name: str,
    *,
    title: str = "",
    help: str | None = None,
    data: pd.DataFrame | None = None,
    facts: Mapping[str, str] | None = None,
) -> None:
    """Draw a figure that downloads as a picture, and as `data` if given. `name` names the files, once on a page.

    `title` is Markdown, and wraps where a figure's own title would be cut off.
    """
    if title:
        st.subheader(title, anchor=False, help=help)
    config = {
        "displaylogo": False,
        "displayModeBar": True,
        "modeBarButtons": [["toImage", "resetScale2d"]],
        "toImageButtonOptions": {"filename": downloads.tagged(name), "scale": 2},
    }
    st.plotly_chart(figure, key=f"chart-{name}", config=config, alt=title or None)
    if data is not None:
        download(data, name, facts=facts)
