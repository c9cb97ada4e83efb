"""With more than two arms: which one a unit should have, where its gain is, and how good such choices are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import streamlit as st

from compcate.analysis.wording import Terms, percent
from compcate.dashboard.runtime import background, fits, visit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.views.units.listing import open_unit
from compcate.dashboard.widgets.arms import Costs, arms_of, ask_costs, costs_fact
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.dashboard.widgets.listing import Column, amounts, listing, notes, shares
from compcate.domains.base import Domain
from compcate.experiments import Scenario
from compcate.experiments.arm_choice import choose_arms, judge_choices, where_the_gain_is
from compcate.io.files import Upload
from compcate.models import load_model
from compcate.plots.arms import arms_figure, gains_figure
from compcate.units import composition_named


@dataclass(frozen=True, eq=False)
class Choices:
    table: pd.DataFrame  # what `choose_arms` gives
    judged: pd.DataFrame | None  # what `judge_choices` gives, where there is a truth
    costs: Costs


def _choose(scenario: Scenario, model: bytes, costs: Costs, report: Report) -> Choices:
    study, domain = scenario.study(), scenario.system
    truth = None if domain.truth == "unknown" else study.truth
    table = choose_arms(domain, load_model(Upload("the model", model)), study.test, truth, dict(costs))
    return Choices(table, truth and judge_choices(domain, table, truth, dict(costs)), costs)


def ask_arm_costs(name: str, domain: Domain) -> Costs:
    unit = plain(domain.outcome_unit) or "the outcome's unit"
    return ask_costs(name, arms_of(domain), "Costs", f"How much an arm must gain, in {unit}, to be worth using.")


def request_choices(current: Current) -> Choices | None:
    """Draws the button for the costs."""
    scenario = replace(current.scenario, control=None, treated=None)
    settings = (scenario, current.fit.model_file, ask_arm_costs(current.setting("cost"), current.domain))
    task = Task("Choosing arms", _choose, settings, public=fits.is_public(scenario), stored=False, quick=True)
    status = background.request(task, patience=0.5)
    if status.state == "failed":
        background.placeholder(task)
    return status.value


def advice(choice: pd.Series, domain: Domain) -> str:
    """A row of `best_arm` as a sentence in Markdown, without its full stop."""
    arms = arms_of(domain)
    name, chance = f"**{plain(arms[choice['arm']])}**", f"the best arm with a chance of **{percent(choice['chance'])}**"
    if np.isnan(choice["chance"]):
        return f"Stay with {name}: the model cannot weigh the other arms for this unit"
    if choice["arm"] == next(iter(arms)):
        return f"Stay with {name}, since no change is likely enough to pay. It is {chance}"
    return f"Use {name}, {chance}. It gains **{plain(amount(choice['gain'], domain, signed=False))}** on the control"


def _gains(current: Current, unit_id: str, arm: str) -> pd.DataFrame:
    unit, truth = current.study.test.select([unit_id]), current.study.truth if current.has_truth else None
    return kept_with(
        current.fit,
        ("gains", unit_id, arm),
        lambda: where_the_gain_is(current.domain, current.fit.estimator, unit, arm, truth),
    )


def best_arm_sentence(current: Current, choices: Choices, unit_id: str) -> None:
    domain, choice = current.domain, choices.table.loc[unit_id]
    arms, words = arms_of(domain), advice(choice, domain)
    if choice["arm"] != domain.arm_labels[0] and not composition_named(domain.composition).feeds_inputs:
        words += f", most of it in **{plain(_gains(current, unit_id, choice['arm'])['component'].iloc[0])}**"
    words += "."
    if isinstance(best := choice.get("true_best"), str):
        words += f" {'Measured' if domain.truth == 'measurement' else 'In truth'}, the best is **{plain(arms[best])}**."
    if isinstance(own := choice.get("own_choice"), str):
        words += f" {plain(domain.chooser.capitalize())} would choose **{plain(arms[own])}**."
    with st.container(key="best-arm"):
        st.markdown(words)


def best_arm_charts(current: Current, choices: Choices, unit_id: str) -> None:
    domain, choice = current.domain, choices.table.loc[unit_id]
    arms, terms = arms_of(domain), Terms(domain.outcome, domain.outcome_unit)
    facts = costs_fact(choices.costs) | {"unit": unit_id}
    true = "Measured" if domain.truth == "measurement" else "True"
    left, right = st.columns(2, gap="large")
    with left:
        columns = {"predicted": "y_", **({"true": "true_"} if "true_best" in choice else {})}
        table = pd.DataFrame(
            {name: [choice[prefix + label] for label in arms] for name, prefix in columns.items()},
            pd.Index(arms.values(), name="arm"),
        )
        figure = arms_figure(table, arms[choice["arm"]], terms, true)
        chart(figure, "arms", title="What is its outcome under each arm?", data=table, facts=facts)
    with right:
        if choice["arm"] == domain.arm_labels[0]:
            st.subheader("In which parts is the gain?", anchor=False)
            st.caption("The control stays, so there is none. Further down, any arm can be set against any other.")
            return
        gains = _gains(current, unit_id, choice["arm"])
        tip = "By class, on its own outcome. A part that the arm removes gains all of it, and a new one loses."
        chart(
            gains_figure(gains, terms, true),
            "gains",
            title="In which parts is the gain?",
            help=tip,
            data=gains,
            facts=facts,
        )
    if current.scenario.pair != (0, domain.arm_labels.index(choice["arm"])):
        changes = {current.setting("control"): None, current.setting("treated"): choice["arm"]}
        st.button("Set this arm against the control below", key="show-best", on_click=visit.change, args=(changes,))


def choices_list(
    table: pd.DataFrame, domain: Domain, key: str, setting: str, shown: str, facts: Mapping[str, str]
) -> None:
    """Each unit's best arm, the largest gains first."""
    arms, terms = arms_of(domain), Terms(unit=domain.outcome_unit)
    named = {name: table[name].map(arms) for name in ("arm", "true_best", "own_choice") if name in table}
    columns = {
        "unit": Column("Unit"),
        "arm": Column("Arm to use"),
        "chance": shares("Chance", GLOSSARY["best arm"]),
        "gain": amounts(terms.labelled("Gain"), "On the control, less the arm's cost.", signed=True),
        "true_best": Column("Truly best"),
        "own_choice": Column(f"{domain.chooser.capitalize()}'s"),
        **({"note": notes(domain.arm_labels)} if table["note"].any() else {}),
    }
    listed = table.assign(unit=table.index, **named).sort_values("gain", ascending=False, kind="stable")
    listing(listed, key, columns, rows=6, picked=shown, on_pick=lambda other: open_unit(setting, shown, other))
    download(table, "best-arms", "Best arms (CSV)", facts=facts)


def all_choices(current: Current, choices: Choices, unit_id: str) -> None:
    domain, facts = current.domain, costs_fact(choices.costs)
    st.header("Which arm should each unit have?", anchor=False)
    choices_list(choices.table, domain, "choices", current.setting("unit"), unit_id, facts)
    if choices.judged is None:
        return
    st.header("How good are these choices?", anchor=False)
    always = {f"Always {label}": f"Always {name}" for label, name in arms_of(domain).items()}
    columns = {
        "choice": Column("Way to choose"),
        "outcome": amounts(Terms(unit=domain.outcome_unit).labelled("Mean outcome"), "Costs included."),
        "gap_closed": Column("Gap closed", GLOSSARY["gap_closed"], "{:.0%}".format),
        "right": shares("Best arm chosen"),
    }
    listing(choices.judged.rename(index=always).reset_index(), "judged", columns, rows=len(choices.judged))
    download(choices.judged, "ways-to-choose", facts=facts)
