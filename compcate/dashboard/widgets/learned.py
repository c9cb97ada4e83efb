"""What a model chose for each class, and the rows that it did not believe."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from compcate.analysis.wording import note_text
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.widgets.downloads import download

_NAMED = 5


def set_aside(lines: Sequence[str]) -> None:
    """`lines` are a model's `set_aside_`."""
    with st.container():
        if lines:
            listed = "".join(f"\n- {plain(line)}" for line in lines[:_NAMED])
            st.warning(f"**Some outcomes were set aside,** and the model did not learn from them.{listed}")
        if len(lines) > _NAMED:
            download(pd.DataFrame({"set_aside": lines}), "set-aside", f"All {len(lines):,} (CSV)")


def description(text: str) -> None:
    """`text` is what a model's `describe()` gives."""
    if text:
        with st.expander("What the model chose for each class"):
            st.markdown("\n".join(f"- {plain(note_text(line))}" for line in text.splitlines() if line.strip()))
