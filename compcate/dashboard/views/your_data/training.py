"""From parsed units to a decision: look them over, train, read the effects, and check them."""

from dataclasses import replace
from functools import partial

import streamlit as st

from compcate.dashboard.runtime import background, visit
from compcate.dashboard.runtime.navigation import PAGES
from compcate.dashboard.runtime.tasks import Status, Task
from compcate.dashboard.views.scenario import own
from compcate.dashboard.views.scenario.own import Own
from compcate.dashboard.views.scenario.reading import Parsed, Reading, answered, chosen_table, units_task
from compcate.dashboard.views.traces.changes import own_changes
from compcate.dashboard.views.your_data import questions, tasks
from compcate.dashboard.views.your_data.checks import checks_view
from compcate.dashboard.views.your_data.effects import effects_view, say_made_from
from compcate.dashboard.views.your_data.files import uploaded
from compcate.dashboard.views.your_data.preview import first_rows, preview
from compcate.dashboard.views.your_data.tasks import Trained
from compcate.dashboard.widgets import controls, downloads
from compcate.files import APP_FOLDER
from compcate.io.files import Upload
from compcate.models import MODELS, load_model
from compcate.models.storage import About

_READ, _EFFECTS, _CHANGES, _TRUST, _NEW = _TABS = (
    "What was read",
    "Effects",
    "Percentiles",
    "Can I trust it?",
    "New units",
)


def offer_training(parsed: Parsed, key: str, *, ready: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        controls.button("own-train", "Train", own.training(key), type="primary", disabled=not ready)
        st.markdown(
            "Look over what was read, then train."
            if ready
            else "First say in the sidebar **what a unit's outcome is**, and **which is better**."
        )
    preview(parsed)


def training_view(data: Own, *, is_sample: bool) -> None:
    """A sample is trained at once, and a visitor's units when the visitor has looked them over."""
    parsed, domain = data.parsed, data.domain
    with st.sidebar:
        questions.ask_model(parsed, data.key)
    background.depends_on(data.key, (parsed, data.model, data.meaning.composition))
    if not is_sample and not own.is_trained(data.key):
        offer_training(parsed, data.key, ready=True)
        return
    task, fit = _best_so_far(data, is_sample)
    say_made_from(own.facts_of(parsed), MODELS[data.model].label)
    if not is_sample:
        _links(data.key)
    shown, tab = controls.tabs(f"{data.key}-tab", _TABS[:-1] if data.meaning.plans else _TABS, _EFFECTS)
    with tab:
        if shown == _READ:
            preview(parsed)
        elif shown == _CHANGES:
            own_changes(parsed.units, domain, data.key)
        elif shown == _TRUST:
            checks_view(parsed.units, domain, data.key, data.model)
        elif shown == _NEW:
            _new_units(data, is_sample)
        elif trained := fit.value:
            model, save = trained.model_file, partial(offer_model, trained.model_file, data)
            effects_view(trained.answers, parsed.units, domain, data.key, model, quick=trained.quick, save_model=save)
            if background.request(task).state == "failed":
                background.placeholder(task)
        else:
            background.placeholder(task, height=420)


def offer_model(file: Upload, data: Own) -> None:
    """With the outcome's name and unit, and the way in which the table was read."""

    def content() -> bytes:
        model, meaning, reading = load_model(file), data.meaning, data.parsed.reading
        model.about_ = About(
            meaning.outcome, meaning.outcome_unit, dict(reading.columns), list(reading.ignore), meaning.better
        )
        return model.to_bytes()

    downloads.file(content, file.name, "Model file", help="For **Saved model** on this page, and `compcate predict`.")


def full_fit(data: Own, public: bool = False) -> Task[Trained]:
    return tasks.train_task(data.parsed.units, data.model, data.meaning.composition, public, quick=False)


def _best_so_far(data: Own, public: bool) -> tuple[Task[Trained], Status[Trained]]:
    """The latest task that was asked for, and the best fit so far: a quick one, where the model has one."""
    task = full_fit(data, public)
    if MODELS[data.model].family == "unitary":
        return task, background.request(task)
    first = tasks.train_task(data.parsed.units, data.model, data.meaning.composition, public, quick=True)
    quick = background.request(first)
    if not quick.done:
        return first, quick
    full = background.request(task)
    return task, full if full.done else quick


def _links(key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("For you alone, this data is now a domain on:", width="content")
        for page in PAGES:
            if page.scenario:
                label, place = f":primary[{page.title}]", (page.script, key)
                st.button(label, key=f"to-{page.name}", type="tertiary", on_click=_go, args=place)


def _go(script: str, domain: str) -> None:
    visit.change({"domain": domain})
    st.switch_page(APP_FOLDER / script)


def _new_units(data: Own, public: bool) -> None:
    file = uploaded("Units to predict", "own-new", help="A table like the first. It needs no treatment or outcome.")
    if file is None:
        st.caption("The model predicts for any trees made of the classes that it has seen.")
        return
    like = replace(data.parsed.reading, arms=data.parsed.units.arm_labels)
    new = units_to_predict(file, "own-new", st.container(), like)
    model = background.result(full_fit(data, public)).model_file
    say_made_from(own.facts_of(data.parsed) | {"units predicted": new.name}, MODELS[data.model].label)
    effects_view(background.result(tasks.predict_task(model, new.units)), new.units, data.domain, "own-new", model)


def units_to_predict(file: Upload, key: str, place: st.delta_generator.DeltaGenerator, like: Reading) -> Parsed:
    """The page ends here until the questions, which are asked in `place`, are answered."""
    with place:
        questions.ask_sheet(file, key)
    table = chosen_table(file, key)
    answers = answered(table, key, False, like)
    with place:
        questions.ask_reading(answers)
    if answers.open_question:
        st.info(f"To go on, {answers.open_question}.")
        first_rows(table)
        background.end_page()
    return background.result(units_task(table, answers.reading, False))
