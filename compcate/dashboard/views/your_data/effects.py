"""A model's answers for a visitor's units, drawn as on the Units page, with their downloads."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from compcate.analysis.metrics import score_effects
from compcate.analysis.wording import percent
from compcate.dashboard.runtime import background, visit
from compcate.dashboard.runtime.fits import DEFAULT_MODEL, Fit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.navigation import OWN
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.units.best_arm import advice, ask_arm_costs, choices_list
from compcate.dashboard.views.units.listing import effects_list, largest_first
from compcate.dashboard.views.units.unit import interval, sentence, unit_note, unit_view
from compcate.dashboard.views.your_data import tasks
from compcate.dashboard.views.your_data.preview import MAX_DRAWN
from compcate.dashboard.widgets import downloads, learned
from compcate.dashboard.widgets.arms import arms_of, ask_pair, costs_fact
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.domains.base import Domain, Sample
from compcate.experiments import Scenario, Study
from compcate.experiments.scenario import Truth
from compcate.io.files import Upload
from compcate.models.isolation import FIRST_PAIR, Among, Answers
from compcate.models.question import with_unit_notes
from compcate.units import Units

_UNIT = f"{OWN}unit"


def say_made_from(facts: dict[str, str], model: str) -> None:
    downloads.made_from(facts | {"model": model}, f"{facts['file']} {model}")


def as_current(
    answers: Answers,
    unit: Units,
    domain: Domain,
    *,
    quick: bool = False,
    model: Upload | None = None,
    among: Among = FIRST_PAIR,
) -> Current:
    """One unit's answers in the form that the Units page draws. Outcomes that it carries are shown as the truth.

    Give the `model` only if this server made it.
    """
    assert answers.predictions is not None
    control, treated = (arm if isinstance(arm, str) else None for arm in (among.control, among.treated))
    scenario = Scenario(domain, control=control, treated=treated)
    truth = Truth(Sample(unit, unit), domain.composition, scenario.pair)
    predictions = answers.predictions.loc[unit.ids].assign(truth=truth.units["effect"])
    scores = score_effects(predictions, predictions["truth"])
    file, parts = model.content if model else b"", answers.components
    fit = Fit(DEFAULT_MODEL, quick, predictions, scores, 0.0, file, has_components=parts is not None, components=parts)
    return Current(scenario, Study(unit, unit.without_outcomes(), truth, pd.DataFrame()), fit)


def show_components(current: Current) -> None:
    unit = current.study.test
    if not current.fit.has_components:
        st.caption("A unitary model gives no effects for components.", help=GLOSSARY["unitary"])
    elif unit.tree_size.max() > MAX_DRAWN:
        st.info(f"A tree of more than {MAX_DRAWN:,} components is not drawn. The download has its components.")
    else:
        unit_view(current, unit.ids[0])


def effects_view(
    answers: Answers,
    units: Units,
    domain: Domain,
    key: str,
    model: Upload,
    *,
    quick: bool = False,
    is_ours: bool = True,
    save_model: Callable[[], None] = lambda: None,
) -> None:
    """`answers` are for the first pair of arms, and the settings are named after `key`. `save_model` draws a button."""
    learned.set_aside(answers.set_aside)
    among, arms = FIRST_PAIR, arms_of(domain)
    if len(arms) > 2:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            among = Among(*ask_pair(arms, f"{key}-arms-"), domain.better, ask_arm_costs(f"{key}-costs", domain))
        answers = background.result(
            (tasks.predict_task if is_ours else tasks.saved_model_task)(model, units, among=among)
        )
    control, treated = (
        arms[arm] if isinstance(arm, str) else domain.arms[arm] for arm in (among.control, among.treated)
    )
    about = {"effect": f"{treated} minus {control}"}
    predictions = answers.predictions
    assert predictions is not None
    if any(texts := [domain.text(unit_id) for unit_id in predictions.index.tolist()]):
        predictions = predictions.assign(query=texts)
    effect, flagged = predictions["effect"], predictions["note"] != ""
    st.caption(f"An effect is **{plain(treated)}** minus **{plain(control)}**, on **{plain(domain.outcome)}**.")
    estimated = effect.dropna()
    facts = {
        "Units": (f"{len(predictions):,}", GLOSSARY["unit"]),
        "Mean predicted effect": (plain(amount(estimated.mean(), domain)), GLOSSARY["effect"]),
        "Outcome rises for": (
            percent((estimated > 0).mean()) if len(estimated) else "–",
            "The share of units whose predicted effect is above 0, among those that have an estimate.",
        ),
        "Without support": (f"{flagged.sum():,}", "Units whose estimate goes beyond the data. Each has a note on why."),
    }
    for column, (label, (value, tip)) in zip(st.columns(len(facts)), facts.items(), strict=True):
        column.metric(label, value, help=tip)
    if lacking := len(effect) - len(estimated):
        st.caption(
            f"The mean and the share leave out the {lacking:,} units that have no estimate. Their notes say why."
        )

    listed = kept_with(answers, "listed", lambda: largest_first(predictions))
    said = visit.view().text(_UNIT)
    unit_id = said if said in listed.index else listed.index[0]
    st.subheader("Which units does it affect most?", anchor=False, help="Click a heading to sort, and a row to see it.")
    effects_list(listed, domain, f"{key}-list", _UNIT, unit_id, public=False, rows=6)
    with st.container(horizontal=True, vertical_alignment="center"):
        if quick:
            st.caption("This is a quick first fit. Intervals and downloads come with the full one.")
        else:
            download(predictions, "own-effects", "Effects (CSV)", facts=about)
            if answers.components is not None:
                parts = partial(with_unit_notes, answers.components, predictions)
                download(parts, "own-components", "Components (CSV)", facts=about)
            save_model()
    if answers.choices is not None:
        st.subheader("Which arm should each unit have?", anchor=False)
        choices_list(answers.choices, domain, f"{key}-choices", _UNIT, unit_id, costs_fact(among.costs))

    unit = units.select([unit_id]).without_outcomes()
    make = partial(as_current, answers, unit, domain, quick=quick, model=model if is_ours else None, among=among)
    current = kept_with(answers, (unit_id, domain), make)
    st.subheader(f"What does treatment do to unit {plain(unit_id)}?", anchor=False)
    if answers.choices is not None:
        st.markdown(f"{advice(answers.choices.loc[unit_id], domain)}.")
    sentence(current, unit_id)
    st.caption(f"90% interval: {interval(current.fit.predictions.iloc[0], current)}")
    unit_note(current, unit_id)
    show_components(current)
    learned.description(answers.description)
