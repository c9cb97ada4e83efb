"""A model file that was downloaded earlier, or made by `compcate fit`, applied to a units table."""

from dataclasses import replace

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.fits import DEFAULT_MODEL
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.your_data import tasks
from compcate.dashboard.views.your_data.effects import effects_view
from compcate.dashboard.views.your_data.files import offer, uploaded
from compcate.dashboard.views.your_data.tasks import Reading
from compcate.dashboard.views.your_data.training import units_to_predict
from compcate.domains.own import Meaning, own_domain, sample_table


def saved_model() -> None:
    with st.sidebar:
        model = uploaded("Model file", "own-model", help="From this page, or from `compcate fit`.")
        table = uploaded("Units to predict", "own-model-units", help="A units table. It needs no treatment or outcome.")
    # Asked with or without a model, or swapping the model file would take the answers off the screen and lose them.
    units = units_to_predict(table, "own-saved", st.sidebar) if table else None
    if not model and not table:
        _sample()
    elif not model:
        st.info("Add the model file in the sidebar.", icon=":material/arrow_back:")
    elif not table or units is None:
        about = background.result(tasks.saved_model_task(model, None))
        st.success(f"{plain(model.name)} is a model of {plain(about.composition)} units. Now add the units to predict.")
    else:
        answers = background.result(tasks.saved_model_task(model, units))
        labelled = replace(units, arm_labels=answers.arm_labels)
        effects_view(answers, units, own_domain(labelled, Meaning(answers.composition), table.name))


def _sample() -> None:
    st.caption(
        "**This is a sample:** the sample table's model, on that table. Upload a model and units in the sidebar."
    )
    file, meaning = sample_table()
    with st.sidebar:
        offer(file, "Sample units")
    table = background.result(tasks.table_task(file, True))
    units = background.result(tasks.units_task(table, Reading(), True)).units
    trained = background.result(tasks.train_task(units, DEFAULT_MODEL, meaning.composition, True, quick=False))
    effects_view(trained.answers, units, own_domain(units, meaning, file.name), model_file=trained.model_file)
