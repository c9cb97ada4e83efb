"""Controls that show a setting of the view, change it on a gesture, and return it.

The widget holds no state. When the view moves away from what a widget last reported, the widget is replaced by one
under a new key: were it set in place, the browser's next message could bring back the old value as if it were typed.

Each control takes the setting's name first, and passes other keywords on to Streamlit. With `act`, it shows its
default whatever the view holds, and hands a gesture's value to `act`; `about` is what that value belongs to.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.text import plain

Option = TypeVar("Option")
Number = TypeVar("Number", int, float)
Act = Callable[[Any], None] | None

FIRST: Any = object()  # as a default: the first option


@dataclass
class _Widget:
    key: str
    about: Hashable
    first: Any
    value: Any


def _widget(name: str, value: Any, about: Hashable) -> _Widget:
    widgets: dict[str, _Widget] = visit.scratch("widgets", dict)
    last = widgets.get(name)
    if not last or last.key not in st.session_state or (last.about, last.value) != (about, value):
        widgets[name] = _Widget(f"{name}--{visit.serial()}", about, value, value)
    return widgets[name]


def _wired(name: str, value: Any, default: Any, act: Act = None, about: Hashable = None) -> dict[str, Any]:
    widget = _widget(name, value, about)

    def gesture() -> None:
        new = st.session_state[widget.key]
        if new == widget.value:
            return
        widget.value = new
        if act:
            act(new)
        else:  # an address leaves defaults out; a private answer holds even if its default moves
            visit.change({name: None if new == default and visit.is_public(name) else new})

    return {"key": widget.key, "on_change": gesture}


def _one_of(
    name: str, options: Iterable[Option], default: Any, more: dict[str, Any]
) -> tuple[list[Option], Any, dict[str, Any]]:
    """The options, the chosen one, and the widget's keywords. A mapping of options gives their labels."""
    if isinstance(options, Mapping):
        more.setdefault("format_func", options.__getitem__)
    listed, act, about = list(options), more.pop("act", None), more.pop("about", None)
    default = next(iter(listed), None) if default is FIRST else default
    value = default if act else visit.choice(name, listed, default, more.get("format_func", str))
    return listed, value, more | _wired(name, value, default, act, (about, tuple(listed)))


def select(name: str, label: str, options: Iterable[Option], default: Any = FIRST, **more: Any) -> Any:
    listed, value, keywords = _one_of(name, options, default, more)
    st.selectbox(label, listed, None if value is None else listed.index(value), **keywords)
    return value


def radio(name: str, label: str, options: Iterable[Option], default: Any = FIRST, **more: Any) -> Any:
    listed, value, keywords = _one_of(name, options, default, more)
    st.radio(label, listed, None if value is None else listed.index(value), **keywords)
    return value


def segments(name: str, label: str, options: Iterable[Option], default: Any = FIRST, **more: Any) -> Any:
    listed, value, keywords = _one_of(name, options, default, more)
    st.segmented_control(label, listed, default=value, required=True, **keywords)
    return value


def steps(name: str, label: str, options: Iterable[Option], default: Any = FIRST, **more: Any) -> Any:
    """A slider over a list of values."""
    listed, value, keywords = _one_of(name, options, default, more)
    st.select_slider(label, listed, value, **keywords)
    return value


def several(
    name: str, label: str, options: Iterable[Option], default: Iterable[Option] = (), **more: Any
) -> list[Option]:
    listed, usual, act = list(options), list(default), more.pop("act", None)
    value = usual
    if not act and name in visit.view():
        found = visit.choices(name, listed, more.get("format_func", str))
        value = found if found or not visit.view().words(name) else usual
    st.multiselect(label, listed, value, **more, **_wired(name, value, usual, act, tuple(listed)))
    return value


def slider(name: str, label: str, low: int, high: int, default: int, **more: Any) -> int:
    value = visit.number(name, int, low, high, default)
    st.slider(label, low, high, value, **more, **_wired(name, value, default, about=(low, high)))
    return value


def number(name: str, label: str, low: Number | None, high: Number | None, default: Number, **more: Any) -> Number:
    """A whole number if the default is one."""
    act, about = more.pop("act", None), more.pop("about", None)
    least, most = -1e300 if low is None else low, 1e300 if high is None else high
    value = default if act else visit.number(name, type(default), least, most, default)
    st.number_input(label, low, high, value, **more, **_wired(name, value, default, act, (about, low, high)))
    return value


def limit(name: str, label: str, **more: Any) -> int | None:
    """A count, or an empty box for none."""
    typed = text(name, label, placeholder="No limit", max_chars=12, **more).strip()
    if typed and not typed.isdecimal():
        st.error(f"“{plain(typed)}” is not a whole number, so there is no limit.")
    return int(typed) if typed.isdecimal() else None


def toggle(name: str, label: str, default: bool = False, **more: Any) -> bool:
    act, about = more.pop("act", None), more.pop("about", None)
    value = default if act else visit.choice(name, (False, True), default)
    st.toggle(label, value, **more, **_wired(name, value, default, act, about))
    return value


def text(name: str, label: str, default: str = "", *, height: int | None = None, **more: Any) -> str:
    """One line, or with a `height` a box of many."""
    act, about = more.pop("act", None), more.pop("about", None)
    value = default if act else visit.view().text(name, default)
    keywords = more | _wired(name, value, default, act, about)
    st.text_area(label, value, height, **keywords) if height else st.text_input(label, value, **keywords)
    return value


def tabs(name: str, labels: Iterable[str], default: Any = FIRST) -> tuple[str, DeltaGenerator]:
    """The open tab's label and its container. Work that was asked for in a tab goes on when the tab is left."""
    listed, value, keywords = _one_of(name, list(labels), default, {})
    containers = st.tabs(listed, default=visit.scratch("widgets", dict)[name].first, **keywords)
    visit.enter(f"{name}={value}")
    return value, containers[listed.index(value)]


def section(name: str, label: str, **more: Any) -> DeltaGenerator | None:
    """An expander's container while it is open."""
    value = visit.choice(name, (False, True), False)
    keywords = _wired(name, value, False, about=label)
    container = st.expander(label, visit.scratch("widgets", dict)[name].first, **more, **keywords)
    return container if value else None


def button(name: str, label: str, changes: Mapping[str, object], **more: Any) -> None:
    st.button(label, key=name, on_click=visit.change, args=(changes,), **more)
