"""What a change would do to one query, from its plan under each arm."""

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background, fits
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario import own
from compcate.dashboard.views.units.unit import interval, unit_note
from compcate.dashboard.views.your_data import tasks
from compcate.dashboard.views.your_data.effects import as_current, say_made_from, show_components
from compcate.dashboard.views.your_data.files import pasted, uploaded
from compcate.dashboard.views.your_data.training import full_fit
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.domains import get_domain
from compcate.domains.own import PLANS, SAMPLE_PAIR, own_domain, recording_hardware
from compcate.errors import InputError
from compcate.experiments import Scenario
from compcate.io.files import Upload
from compcate.models.isolation import Answers
from compcate.plots.text import number
from compcate.units import Units

_RECORDING, _OWN, _FILE = "The built-in recording", "My own plans", "A model file"
_FAR_OFF = 3  # times; two runs of one plan seldom differ by more
_HELP = "The output of EXPLAIN, as text or JSON. A plain EXPLAIN, which runs nothing, is enough."


def one_query() -> None:
    with st.sidebar:
        sources = [*[_OWN] * own.is_trained(own.MANY_PLANS), _RECORDING, _FILE]
        source = controls.radio("own-pair-model", "The model learned from", sources)
        st.caption("To train on your own server's plans, choose **Many plans**.")
        file = uploaded("Model file", "own-pair-file", help="One trained on plans.") if source == _FILE else None
    st.caption(
        "Paste PostgreSQL's plan for a query without and with a change, such as an index. These start as a sample."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        control = pasted("The plan now", "own-pair-control", "the plan now", example=SAMPLE_PAIR[0], help=_HELP)
    with right:
        treated = pasted(
            "The plan with the change", "own-pair-treated", "the new plan", example=SAMPLE_PAIR[1], help=_HELP
        )
    if not control or not treated or (source == _FILE and not file):
        st.info("Upload the model file in the sidebar." if control and treated else "Paste a plan in each box.")
        return

    unit, quick = background.result(tasks.pair_task((control, treated))), False
    if file:
        answers = background.result(tasks.saved_model_task(file, unit, "run"))
        whose = f"The times are those of the server on which the plans behind {plain(file.name)} were measured."
        if answers.composition != "additive":
            raise InputError(f"{file.name}: is a hierarchical model. Plans need one that was fitted as additive.")
        if answers.components is not None and answers.components["effect"].isna().all():
            raise InputError(f"{file.name}: knows none of these plans' operators. Use a model that learned from plans.")
    elif source == _OWN:
        data = own.SOURCES[own.MANY_PLANS].read()
        answers = background.result(tasks.predict_task(background.result(full_fit(data)).model_file, unit, "run"))
        whose = f"The times are those of **your server**, as it ran your {len(data.parsed.units):,} queries."
    else:
        scenario = Scenario("queries")
        fit = fits.best_so_far(scenario).value or background.result(fits.fit_task(scenario, quick=True))
        model, quick = Upload(_RECORDING, fit.model_file), fit.quick
        answers = background.result(tasks.predict_task(model, unit, "run"))
        before, after = map(plain, get_domain("queries").arms)
        whose = (
            f"**These are not your server's times.** The model learned from our recording: "
            f"{plain(recording_hardware())}, with all data in memory. Its change was from {before} to {after}. "
            "On another server, go by the ratio."
        )
    say_made_from({"file": "the pasted plans"}, file.name if file else source.lower())
    _answer(answers, unit, whose, quick)


def _answer(answers: Answers, unit: Units, whose: str, quick: bool) -> None:
    domain = own_domain(unit, PLANS, "the pasted plans")
    current = as_current(answers, unit, domain, quick=quick)
    answer, measured = current.fit.predictions.iloc[0], current.study.truth.units.iloc[0]
    with st.container(key="own-pair-answer"):
        columns = st.columns(4)
        for column, label, name in zip(columns, ("Predicted now", "With the change"), ("y0", "y1"), strict=False):
            column.metric(label, plain(amount(answer[name], domain, signed=False)))
            if measured.notna()[name]:
                column.caption(f"You measured {plain(amount(measured[name], domain, signed=False))}.")
        columns[2].metric("Effect", plain(amount(answer["effect"], domain)), help=GLOSSARY["effect"])
        columns[2].caption(f"90% interval: {interval(answer, current)}")
        ratio = answer["y1"] / answer["y0"] if answer["y0"] > 0 else float("nan")
        columns[3].metric("New time ÷ old", number(ratio), help="Below 1, the query gets faster.")
        if measured.notna()["y0"] and measured.isna()["y1"]:
            columns[3].caption(
                f"From your measured time: {plain(amount(measured['y0'] * ratio, domain, signed=False))}."
            )
    _remark_on_a_miss(answer, measured)
    st.info(whose, icon=":material/dns:")
    unit_note(current, unit.ids[0])
    show_components(current)


def _remark_on_a_miss(answer: pd.Series, measured: pd.Series) -> None:
    for name, plan in (("y0", "the plan now"), ("y1", "the plan with the change")):
        low, high = sorted((answer[name], measured[name]))
        if high > _FAR_OFF * low > 0:
            st.warning(
                f"**The prediction for {plan} is {number(high / low)} times too "
                f"{'long' if answer[name] > measured[name] else 'short'},** beside what you measured. The planner's "
                "row counts may be far off, or the model's server unlike yours. Trust your measurement, not this "
                "effect; under **Many plans** a model can learn from your own server.",
                icon=":material/warning:",
            )
            return
