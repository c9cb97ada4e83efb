"""Downloads that belong to the view on the screen, and say what they were made from.

A click runs the page again, and that run makes the file. So a value that was typed just before the click is in it,
and results that are being replaced are not handed out.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.view import View
from compcate.io.files import Upload
from compcate.io.tables import csv_text

MADE_FROM = "made_from"
_LONGEST_TAG = 80  # characters of a file's name


@dataclass
class _Desk:
    facts: dict[str, str] = field(default_factory=dict)
    tag: str = ""
    outdated: bool = False
    wanted: str | None = None  # the button that was clicked, until a run has made its file
    parcel: tuple[str, View, str, Upload] | None = None  # the button, the view, a serial number and the file


def _desk() -> _Desk:
    return visit.scratch("downloads", _Desk)


@contextmanager
def served() -> Iterator[None]:
    """Around one run of a page. Until the page says more, a download is made from the page's address."""
    desk, here = _desk(), visit.current()
    address = {name: ", ".join(values) for name, values in here.view.address(here.page).items()}
    desk.facts, desk.tag, desk.outdated = {"page": here.page.title} | address, "", False
    yield
    if desk.wanted:
        desk.wanted = None
        st.toast("Nothing was downloaded, since the settings have changed. Try again when the new results are in.")


def made_from(facts: Mapping[str, str], tag: str, *, outdated: bool = False) -> None:
    """What the results below come from: in full, and in a few words for files' names."""
    desk = _desk()
    desk.facts, desk.outdated = dict(facts), outdated
    desk.tag = re.sub(r"[^\w.]+|\.(?!\d)", "-", tag).strip("-.")[:_LONGEST_TAG]


def origin(facts: Mapping[str, str] | None = None) -> dict[str, str]:
    return {name: text for name, text in (_desk().facts | dict(facts or {})).items() if text}


def origin_line(facts: Mapping[str, str] | None = None) -> str:
    return "; ".join(f"{name}: {text}" for name, text in origin(facts).items())


def tagged(stem: str) -> str:
    return "_".join(filter(None, (stem, _desk().tag)))


def download(
    table: pd.DataFrame | Callable[[], pd.DataFrame],
    name: str,
    label: str = "Download CSV",
    *,
    facts: Mapping[str, str] | None = None,
    units_table: bool = False,
) -> None:
    """A CSV that is safe in a spreadsheet. A named index becomes a column.

    The first row says under `made_from` where the numbers come from, with any further `facts`. A `units_table` says so
    in its name alone, since any further column would be read as a covariate.
    """

    def content() -> bytes:
        frame = table() if callable(table) else table
        frame = frame.reset_index(drop=not any(frame.index.names))
        if not units_table:
            frame.insert(frame.shape[1], MADE_FROM, pd.Series([origin_line(facts)]), allow_duplicates=True)
        return csv_text(frame).encode()

    file(content, f"{name}.csv", label, key=name)


def file(
    content: Callable[[], bytes],
    name: str,
    label: str,
    *,
    key: str | None = None,
    is_result: bool = True,
    primary: bool = False,
    help: str | None = None,
) -> None:
    """Any file. One that is not a result, such as a template, keeps its name and is never out of date."""
    desk, key, path = _desk(), f"download-{key or name.replace('.', '-')}", PurePosixPath(name)
    held_back = is_result and desk.outdated
    st.button(
        label,
        key=key,
        help="These results are being replaced." if held_back else help,
        on_click=setattr,
        args=(desk, "wanted", key),
        type="primary" if primary else "tertiary",
        icon=":material/download:",
        disabled=held_back,
    )
    if desk.wanted == key and not held_back:
        made = Upload(tagged(path.stem) + path.suffix if is_result else name, content())
        desk.wanted, desk.parcel = None, (key, visit.view(), visit.serial(), made)
    if desk.parcel and desk.parcel[0] == key:
        _, view, serial, made = desk.parcel
        if view is visit.view():  # shell.js clicks this hidden button, once
            st.download_button("Save", made.content, made.name, key=f"parcel-{serial}", on_click="ignore")
        else:
            desk.parcel = None
