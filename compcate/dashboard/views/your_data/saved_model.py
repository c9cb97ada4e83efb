"""A model file that was downloaded earlier, or made by `compcate fit`, applied to a units table."""

from dataclasses import replace
from functools import partial

import streamlit as st

from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.own import Own, facts_of
from compcate.dashboard.views.scenario.reading import Reading, table_task, units_task
from compcate.dashboard.views.your_data import questions, tasks
from compcate.dashboard.views.your_data.effects import effects_view, say_made_from
from compcate.dashboard.views.your_data.files import offer, uploaded
from compcate.dashboard.views.your_data.training import full_fit, offer_model, units_to_predict
from compcate.domains.own import Meaning, sample_table
from compcate.models import MODELS

_KEY = "own-saved"


def saved_model() -> None:
    with st.sidebar:
        model = uploaded("Model file", "own-model-file", help="From this page, or from `compcate fit`.")
        table = uploaded("Units to predict", "own-model-units", help="A units table. It needs no treatment or outcome.")
    background.depends_on(_KEY, (model, table))
    if not model:
        st.info("Add the model file in the sidebar.", icon=":material/arrow_back:") if table else _sample()
        return
    opened = background.result(tasks.saved_model_task(model, None))
    about = opened.about
    if not table:
        what = f"{about.outcome} in {opened.composition} units" if about.outcome else f"{opened.composition} units"
        st.success(f"{plain(model.name)} is a model of {plain(what)}. Now add the units to predict.")
        return
    like = Reading(None, tuple(about.columns.items()), tuple(about.ignore), opened.arm_labels)
    parsed = units_to_predict(table, _KEY, st.sidebar, like)
    meaning = Meaning(opened.composition, about.outcome or "outcome", about.unit)
    if len(opened.arm_labels) > 2:
        with st.sidebar:
            better = questions.ask_better(_KEY, about.better or None)
        if better is None:
            st.info("In the sidebar, say which outcome is better.", icon=":material/arrow_back:")
            return
        meaning = replace(meaning, better=better)
    say_made_from(facts_of(parsed), model.name)
    answers = background.result(tasks.saved_model_task(model, parsed.units))
    effects_view(answers, parsed.units, Own(_KEY, parsed, meaning).domain, _KEY, model, is_ours=False)


def _sample() -> None:
    st.caption(
        "**This is a sample:** the sample table's model, on that table. Upload a model and units in the sidebar."
    )
    file, meaning = sample_table()
    with st.sidebar:
        offer(file, "Sample units")
    parsed = background.result(units_task(background.result(table_task(file, True)), Reading(), True))
    data = Own(f"{_KEY}-sample", parsed, meaning)
    trained = background.result(full_fit(data, public=True))
    say_made_from(facts_of(parsed), MODELS[data.model].label)
    save = partial(offer_model, trained.model_file, data)
    effects_view(trained.answers, parsed.units, data.domain, data.key, trained.model_file, save_model=save)
