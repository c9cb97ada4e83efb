"""One tab's view. It is read from the address when the tab opens or goes back, and otherwise only a gesture changes it.

Call `change` from a control's callback alone, never while a page is drawn.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from compcate.dashboard.runtime.browsers import Browsers, token_in
from compcate.dashboard.runtime.navigation import PAGES, Page
from compcate.dashboard.runtime.view import View, Words, words

Option = TypeVar("Option")
Default = TypeVar("Default")
Number = TypeVar("Number", int, float)


@dataclass
class Visit:
    tab: str
    browser: str
    page: Page
    view: View
    unknown: list[str] = field(default_factory=list)  # names in the link that mean nothing on its page
    unusable: dict[str, Words] = field(default_factory=dict)  # values that this run could not use
    place: tuple[str, ...] = ()  # the page and the tabs of it that this run has open
    serials: Iterator[int] = field(default_factory=itertools.count)


def is_open(tab: str) -> bool:
    return st.runtime.exists() and bool(st.runtime.get_instance().is_active_session(tab))


@st.cache_resource(show_spinner=False, on_release=Browsers.close)
def _browsers() -> Browsers:
    return Browsers(is_open)


def arrive(page: Page) -> None:
    """The shell calls this at the start of every run."""
    context = get_script_run_ctx()
    assert context is not None
    is_new = "visit" not in st.session_state
    if is_new:
        browser = token_in(st.context.cookies)
        kept = _browsers().update(browser, context.session_id, {}) if browser else View()
        st.session_state["visit"] = Visit(context.session_id, browser or context.session_id, page, kept)
    visit = current()
    if page != visit.page:
        visit.unknown = []
    visit.page, visit.place, visit.unusable = page, (page.name,), {}
    after = visit.view
    if is_new or context.is_history_navigation:
        after, visit.unknown = after.at(page, {name: st.query_params.get_all(name) for name in st.query_params})
    _show(after)


def current() -> Visit:
    return st.session_state["visit"]


def view() -> View:
    return current().view


def change(values: Mapping[str, object], *, given: Mapping[str, object] | None = None) -> None:
    """A gesture. None stands for a default. `given` names any default that it is about, such as the unit."""
    current().unknown = []
    _show(view().updated(given or {}).changed(values))


def _show(after: View) -> None:
    visit = current()
    if visit.browser != visit.tab:
        _browsers().update(visit.browser, visit.tab, after.since(visit.view))
    visit.view = after
    # Always written: the address that came with this run may be a moment old.
    st.query_params.from_dict(after.address(visit.page))


def is_public(name: str) -> bool:
    return any(page.writes(name) for page in PAGES)


def refuse(name: str, values: Iterable[str]) -> None:
    """Have the page say that it could not use these values of a setting."""
    if (values := tuple(values)) and current().page.writes(name):
        current().unusable[name] = values


def choices(name: str, options: Iterable[Option], label: Callable[[Option], str] = str) -> list[Option]:
    """The options that the setting names, by their values or else their labels, in any case of letters."""
    given = view().words(name)
    if not given:
        return []
    exact = {"".join(words(option)): option for option in options}
    loose: dict[str, Option] = {}
    if not all(word in exact for word in given):
        loose = {text.casefold(): option for word, option in exact.items() for text in (label(option), word)}
    refuse(name, (word for word in given if word not in exact and word.casefold() not in loose))
    found = (exact.get(word, loose.get(word.casefold())) for word in given)
    return list(dict.fromkeys(option for option in found if option is not None))


def choice(
    name: str, options: Iterable[Option], default: Default, label: Callable[[Option], str] = str
) -> Option | Default:
    found = choices(name, options, label)
    return found[-1] if found else default


def number(name: str, kind: type[Number], low: float, high: float, default: Default) -> Number | Default:
    text = view().text(name)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if low <= value <= high and kind(value) == value:
        return kind(value)
    refuse(name, words(text))
    return default


def enter(place: str) -> None:
    """The rest of this run is in a tab of the page. Work that it asks for goes on when the tab is left."""
    current().place += (place,)


def serial() -> str:
    """Text for a key that the browser has never seen, even if it outlived an earlier session."""
    return f"{current().tab[:6]}{next(current().serials)}"


def scratch(name: str, make: Callable[[], Any]) -> Any:
    """A tab's own place for what can be worked out again. Nothing that a visitor chose belongs here."""
    if name not in st.session_state:
        st.session_state[name] = make()
    return st.session_state[name]
