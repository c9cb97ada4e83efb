"""From parsed units to a decision: look them over, train, read the effects, and check them."""

from collections.abc import Mapping
from dataclasses import dataclass

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.tasks import Status, Task
from compcate.dashboard.views.scenario import sidebar
from compcate.dashboard.views.your_data import controls, tasks
from compcate.dashboard.views.your_data.checks import checks_view
from compcate.dashboard.views.your_data.effects import effects_view
from compcate.dashboard.views.your_data.files import uploaded
from compcate.dashboard.views.your_data.preview import first_rows, preview
from compcate.dashboard.views.your_data.tasks import Parsed, Reading, Trained
from compcate.dashboard.runtime.navigation import PAGES
from compcate.domains.base import Domain
from compcate.domains.own import Meaning, own_domain
from compcate.files import APP_FOLDER
from compcate.io.files import Upload
from compcate.models import MODELS
from compcate.units import Units

_READ, _EFFECTS, _TRUST, _NEW = _TABS = ("What was read", "Effects", "Can I trust it?", "New units")


@dataclass(frozen=True, eq=False)
class Own:
    """The data that the visitor last trained on, which the other pages offer as a domain."""

    key: str
    units: Units
    meaning: Meaning
    model: str
    domain: Domain

    @property
    def task(self) -> Task[Trained]:
        return tasks.train_task(self.units, self.model, self.meaning.composition, False, quick=False)


def trained_on() -> Own | None:
    return st.session_state.get("own-trained")


def _adopt(own: Own | None) -> None:
    st.session_state["own-trained"] = own
    sidebar.offer_own_domain(own.domain if own else None)


def withdraw_if_changed(key: str, files: object) -> None:
    """Data that the visitor has removed or replaced leaves the other pages too."""
    if st.session_state.get(f"{key}-files") != files:
        st.session_state[f"{key}-files"] = files
        if (own := trained_on()) and own.key == key:
            _adopt(None)


def training_view(
    parsed: Parsed,
    meaning: Meaning | None,
    key: str,
    name: str,
    *,
    is_sample: bool,
    texts: Mapping[str, str] | None = None,
) -> None:
    """A sample is trained at once, and a visitor's units when the visitor has looked them over."""
    units, own = parsed.units, trained_on()
    with st.sidebar:
        model = controls.ask_model(units, key)
    if own and not (
        own.units is units and meaning and (own.model, own.meaning.composition) == (model, meaning.composition)
    ):
        own = None
    if meaning and own and own.meaning != meaning:
        _adopt(own := Own(key, units, meaning, model, own_domain(units, meaning, name, texts)))
    ready = meaning is not None and (is_sample or own is not None)

    def train() -> None:
        assert meaning is not None
        _adopt(Own(key, units, meaning, model, own_domain(units, meaning, name, texts)))

    if not ready:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Train", key="own-train", type="primary", on_click=train, disabled=meaning is None)
            st.markdown(
                "Look over what was read, then train."
                if meaning
                else "First say in the sidebar **what a unit's outcome is**, and **which is better**."
            )
        preview(parsed)
        return
    assert meaning is not None
    domain = own.domain if own else own_domain(units, meaning, name, texts)
    task, fit = _best_so_far(units, model, meaning, is_sample)
    if own:
        _links()
    labels = _TABS[:3] if meaning.plans else _TABS
    tabs = dict(zip(labels, st.tabs(labels, default=_EFFECTS, key=f"{key}-tab", on_change="rerun"), strict=True))
    shown = next(label for label, tab in tabs.items() if tab.open)
    with tabs[shown]:
        if shown == _READ:
            preview(parsed)
        elif shown == _TRUST:
            checks_view(units, domain)
        elif shown == _NEW:
            _new_units(task, domain, parsed.reading)
        elif fit.value:
            effects_view(fit.value.answers, units, domain, quick=fit.value.quick, model_file=fit.value.model_file)
            if background.request(task).state == "failed":
                background.placeholder(task)
        else:
            background.placeholder(task, height=420)


def _best_so_far(units: Units, model: str, meaning: Meaning, public: bool) -> tuple[Task[Trained], Status[Trained]]:
    """The latest task that was asked for, and the best fit so far: a quick one, where the model has one."""
    task = tasks.train_task(units, model, meaning.composition, public, quick=False)
    if MODELS[model].family == "unitary":
        return task, background.request(task)
    first = tasks.train_task(units, model, meaning.composition, public, quick=True)
    quick = background.request(first)
    if not quick.done:
        return first, quick
    full = background.request(task)
    return task, full if full.done else quick


def _links() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("For you alone, your data is now a domain on:", width="content")
        for page in PAGES:
            if page.name in ("units", "compare", "what_if"):
                st.page_link(APP_FOLDER / page.script, label=f":primary[{page.title}]")


def _new_units(task: Task[Trained], domain: Domain, like: Reading) -> None:
    file = uploaded("Units to predict", "own-new", help="A table like the first. It needs no treatment or outcome.")
    if file is None:
        st.caption("The model predicts for any trees made of the classes that it has seen.")
        return
    units = units_to_predict(file, "own-new", st.container(), like)
    trained = background.result(task)
    if trained.quick:
        st.rerun()
    effects_view(background.result(tasks.predict_task(trained.model_file, units)), units, domain)


def units_to_predict(
    file: Upload, key: str, place: st.delta_generator.DeltaGenerator, like: Reading | None = None
) -> Units:
    """The page ends here until the questions, which are asked in `place`, are answered."""
    table = background.result(tasks.table_task(file, False))
    with place:
        reading = controls.ask_reading(table, key, False, training=False, like=like)
    if isinstance(reading, str):
        st.info(f"To go on, {reading}.")
        first_rows(table)
        background.end_page()
    return background.result(tasks.units_task(table, reading, False)).units
