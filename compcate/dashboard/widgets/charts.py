"""Charts and tables with their downloads."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from compcate.io.tables import csv_text


def chart(
    figure: go.Figure, name: str, *, title: str = "", help: str | None = None, data: pd.DataFrame | None = None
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
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    st.plotly_chart(figure, key=f"chart-{name}", config=config, alt=title or None)
    if data is not None:
        download(data, name)


def download(table: pd.DataFrame, name: str, label: str = "Download CSV") -> None:
    """A button for the table as CSV that is safe in a spreadsheet. A named index becomes a column."""
    st.download_button(
        label,
        lambda: csv_text(table.reset_index() if any(table.index.names) else table),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
