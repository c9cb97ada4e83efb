"""A model's answers for a visitor's units, drawn as on the Units page, with their downloads."""

from functools import partial

import pandas as pd
import streamlit as st

from compcate.analysis.metrics import score_effects
from compcate.analysis.wording import percent
from compcate.dashboard.runtime import visit
from compcate.dashboard.runtime.fits import DEFAULT_MODEL, Fit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.units.listing import effects_list, largest_first
from compcate.dashboard.views.units.unit import interval, sentence, unit_note, unit_view
from compcate.dashboard.views.your_data.preview import MAX_DRAWN
from compcate.dashboard.widgets import downloads
from compcate.dashboard.widgets.charts import download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.domains.base import Domain, Sample
from compcate.experiments import Scenario, Study
from compcate.experiments.scenario import Truth
from compcate.io.files import Upload
from compcate.models.isolation import Answers
from compcate.models.question import with_unit_notes
from compcate.units import Units


def say_made_from(facts: dict[str, str], model: str) -> None:
    downloads.made_from(facts | {"model": model}, f"{facts['file']} {model}")


def as_current(
    answers: Answers, unit: Units, domain: Domain, *, quick: bool = False, model: Upload | None = None
) -> Current:
    """One unit's answers in the form that the Units page draws. Outcomes that it carries are shown as the truth.

    Give the `model` only if this server made it.
    """
    assert answers.predictions is not None
    truth = Truth(Sample(unit, unit), domain.composition)
    predictions = answers.predictions.loc[unit.ids].assign(truth=truth.units["effect"])
    scores = score_effects(predictions, predictions["truth"])
    fit = Fit(DEFAULT_MODEL, quick, predictions, answers.components, scores, 0.0, model.content if model else b"")
    return Current(Scenario(domain), Study(unit, unit.without_outcomes(), truth, pd.DataFrame()), fit)


def show_components(current: Current) -> None:
    unit = current.study.test
    if current.fit.components is None:
        st.caption("A unitary model gives no effects for components.", help=GLOSSARY["unitary"])
    elif unit.tree_size.max() > MAX_DRAWN:
        st.info(f"A tree of more than {MAX_DRAWN:,} components is not drawn. The download has its components.")
    else:
        unit_view(current, unit.ids[0])


def effects_view(
    answers: Answers, units: Units, domain: Domain, key: str, *, quick: bool = False, model: Upload | None = None
) -> None:
    """The settings of the list are named after `key`."""
    predictions = answers.predictions
    assert predictions is not None
    if any(texts := [domain.text(unit_id) for unit_id in predictions.index.tolist()]):
        predictions = predictions.assign(query=texts)
    effect, flagged = predictions["effect"], predictions["note"] != ""
    control, treated = map(plain, domain.arms)
    st.caption(f"An effect is **{treated}** minus **{control}**, on **{plain(domain.outcome)}**.")
    estimated = effect.dropna()
    among = "" if len(estimated) == len(effect) else f" of the {len(estimated):,} with an estimate"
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
    if among:
        st.caption(f"The mean and the share are those{among}. The other {len(effect) - len(estimated):,} have none.")

    listed = kept_with(answers, "listed", lambda: largest_first(predictions))
    said = visit.view().text("own-unit")
    unit_id = said if said in listed.index else listed.index[0]
    st.subheader("Which units does it affect most?", anchor=False, help="Click a heading to sort, and a row to see it.")
    effects_list(listed, f"{key}-list", "own-unit", unit_id, public=False, rows=6)
    with st.container(horizontal=True, vertical_alignment="center"):
        if quick:
            st.caption("This is a quick first fit. Intervals and downloads come with the full one.")
        else:
            download(predictions, "own-effects", "Effects (CSV)")
            if answers.components is not None:
                parts = partial(with_unit_notes, answers.components, predictions)
                download(parts, "own-components", "Components (CSV)")

    unit = units.select([unit_id]).without_outcomes()
    make = partial(as_current, answers, unit, domain, quick=quick, model=model)
    current = kept_with(answers, (unit_id, domain), make)
    st.subheader(f"What does treatment do to unit {plain(unit_id)}?", anchor=False)
    sentence(current, unit_id)
    st.caption(f"90% interval: {interval(current.fit.predictions.iloc[0], current)}")
    unit_note(current, unit_id)
    show_components(current)
