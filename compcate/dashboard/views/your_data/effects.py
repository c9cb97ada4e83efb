"""A model's answers for a visitor's units, drawn as on the Units page, with their downloads."""

import numpy as np
import pandas as pd
import streamlit as st

from compcate.analysis.metrics import score_effects
from compcate.dashboard.runtime.fits import DEFAULT_MODEL, Fit
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.units.unit import interval, unit_view
from compcate.dashboard.views.your_data.files import offer
from compcate.dashboard.views.your_data.preview import MAX_DRAWN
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

_LISTED = 5000


def as_current(answers: Answers, unit: Units, domain: Domain, *, quick: bool = False) -> Current:
    """One unit's answers in the form that the Units page draws. Outcomes that it carries are shown as the truth."""
    assert answers.predictions is not None
    truth = Truth(Sample(unit, unit), domain.composition)
    predictions = answers.predictions.loc[unit.ids].assign(truth=truth.units["effect"])
    scores = score_effects(predictions, predictions["truth"])
    fit = Fit(DEFAULT_MODEL, quick, predictions, answers.components, scores, 0.0, b"")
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
    answers: Answers, units: Units, domain: Domain, *, quick: bool = False, model_file: Upload | None = None
) -> None:
    predictions = answers.predictions
    assert predictions is not None
    if any(texts := [domain.text(unit_id) for unit_id in predictions.index.tolist()]):
        predictions = predictions.assign(query=texts)
    effect, flagged = predictions["effect"], predictions["note"] != ""
    control, treated = map(plain, domain.arms)
    st.caption(f"An effect is **{treated}** minus **{control}**, on **{plain(domain.outcome)}**.")
    facts = {
        "Units": (f"{len(predictions):,}", GLOSSARY["unit"]),
        "Mean predicted effect": (plain(amount(effect.mean(), domain)), GLOSSARY["effect"]),
        "Outcome rises for": (
            f"{(effect > 0).mean():.0%} of units",
            "The share of units whose predicted effect is above 0.",
        ),
        "Without support": (f"{flagged.sum():,}", "Units whose estimate goes beyond the data. Each has a note on why."),
    }
    for column, (label, (value, tip)) in zip(st.columns(len(facts)), facts.items(), strict=True):
        column.metric(label, value, help=tip)

    order = np.argsort(-effect.abs().fillna(-1).to_numpy(), kind="stable")[:_LISTED]
    unit_id = _list(predictions.iloc[order], domain)
    with st.container(horizontal=True, vertical_alignment="center"):
        if quick:
            st.caption("This is a quick first fit. Intervals and downloads come with the full one.")
        else:
            download(predictions, "own-effects", "Effects (CSV)")
            if answers.components is not None:
                download(with_unit_notes(answers.components, predictions), "own-components", "Components (CSV)")
            if model_file:
                offer(model_file, "Model file")
        if len(predictions) > _LISTED:
            st.caption(f"The list has the {_LISTED:,} largest effects, and the download has all.")

    current = as_current(answers, units.select([unit_id]).without_outcomes(), domain, quick=quick)
    answer = current.fit.predictions.iloc[0]
    st.subheader(f"What does treatment do to unit {plain(unit_id)}?", anchor=False)
    st.markdown(
        f"Predicted effect **{plain(amount(answer['effect'], domain))}**; 90% interval: {interval(answer, current)}."
    )
    if answer["note"]:
        st.warning(plain(answer["note"]), icon=":material/warning:")
    show_components(current)


def _list(predictions: pd.DataFrame, domain: Domain) -> str:
    """Draw the units, and return the one that was clicked, or else the first."""
    typical = float(np.nan_to_num(predictions["effect"].abs().median())) or 1.0
    digits = f"%.{int(np.clip(2 - np.floor(np.log10(typical)), 0, 8))}f"
    labels = {"y0": "Control", "y1": "Treated", "effect": "Effect", "lower": "90% from", "upper": "90% to"}
    columns = {name: st.column_config.NumberColumn(label, format=digits) for name, label in labels.items()}

    def pick() -> None:
        for row, _ in st.session_state["own-list"].selection.cells:
            st.session_state["own-unit"] = predictions.index[row]

    st.subheader("Which units does it affect most?", anchor=False, help="Click a heading to sort, and a row to see it.")
    st.dataframe(
        predictions.reset_index(),
        hide_index=True,
        column_config=columns | {"unit_id": "Unit", "note": "Note", "query": "Query"},
        height=min(38 + 35 * len(predictions), 248),
        placeholder="–",
        key="own-list",
        on_select=pick,
        selection_mode="single-cell",
    )
    chosen = st.session_state.get("own-unit", "")
    return chosen if chosen in predictions.index else predictions.index[0]
