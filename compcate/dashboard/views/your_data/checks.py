"""The checks of a visitor's own units, the choice of units to treat, and the report."""

from dataclasses import replace

import streamlit as st

from compcate.analysis.trust import Checks, Policy, Verdict
from compcate.analysis.trust.checks import OURS, check_in_steps, default_models
from compcate.analysis.trust.results import MARKS, POLICY_QUESTION, QUESTIONS
from compcate.analysis.wording import Terms
from compcate.dashboard.runtime import background
from compcate.dashboard.runtime.fits import load_models
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.units.best_arm import ask_arm_costs
from compcate.dashboard.widgets import controls, downloads
from compcate.dashboard.widgets.arms import costs_fact
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.listing import Column, amounts, listing, notes
from compcate.domains.base import Domain
from compcate.models import MODELS, models_for
from compcate.plots.trust.checks import Exhibit, exhibits, policy_exhibit
from compcate.plots.trust.report import html_report
from compcate.units import CompositionLike, Units

_BADGES = {"pass": ("green", "check"), "warning": ("orange", "warning"), "unknown": ("gray", "question_mark")}
_HELP = {
    "overlap": GLOSSARY["overlap"],
    "factual": GLOSSARY["held out"],
    "composition": f"**Hierarchical:** {GLOSSARY['hierarchical']}\n\n**Additive:** {GLOSSARY['additive']}",
    "independence": "A compositional model treats what it cannot predict of each component as separate noise.",
    "ranking": GLOSSARY["doubly robust"],
    "average": f"Each unit is predicted by models that never saw it. {GLOSSARY['doubly robust']}",
    "sensitivity": GLOSSARY["confounding"],
    "placebo": GLOSSARY["placebo"],
}


def _check(
    units: Units, composition: CompositionLike, models: tuple[str, ...], model: str, seed: int, report: Report
) -> Checks:
    fraction = 0.0

    def progress(done: float) -> None:
        nonlocal fraction
        report(fraction := done)

    load_models((model,))
    for checks in check_in_steps(units, composition, models, seed, progress, model=model):
        report(fraction, checks)
        if checks.composition:  # the rivals come next, and EconML is slow to import
            load_models(models)
    return checks


def checks_view(units: Units, domain: Domain, key: str, model: str = OURS, *, seed: int = 0) -> None:
    """Draw each verdict as it is reached. `units` must stay the same object, and the settings are named after `key`."""
    top, choice = st.columns([3, 1], vertical_alignment="center")
    with choice.popover("Models to rank", width="stretch"):
        rivals = _choose_rivals(units, key)
    task = Task("Checking your data", _check, (units, domain.composition, rivals, model, seed))
    background.depends_on(f"{key}-rivals", rivals)
    status = background.request(task)
    if status.value is None or status.state == "failed":
        background.placeholder(task)
    if status.value is None:
        return
    checks = replace(status.value, terms=Terms(domain.outcome, domain.outcome_unit, domain.arms))
    top.markdown(f"{checks.summary} **{checks.tally}**")
    answers = checks.answers
    for name, question in QUESTIONS.items():
        with st.container(border=True, key=f"checks-{name}", gap="xsmall"):
            if not any(answer.name == name for answer in answers):
                st.markdown(f":gray-badge[:material/hourglass_empty: Waiting] {question}", help=_HELP[name])
            for answer in (answer for answer in answers if answer.name == name):
                _verdict(plain(answer.question), answer.verdict, _HELP[name])
                if shown := exhibits(answer.checks, name):
                    with st.expander("Evidence", key=f"checks-{answer.key}-evidence", type="compact"):
                        for column, exhibit in zip(st.columns(len(shown), gap="large"), shown, strict=True):
                            with column:
                                _exhibit(exhibit, answer.key.removeprefix(name))
    if not status.done:
        return
    policy, facts = _policy(checks, domain, key) if checks.can_decide else (None, {})
    downloads.file(
        lambda: html_report(checks, policy, title=domain.label, made_from=downloads.origin(facts)).encode(),
        "report.html",
        "Download report",
        primary=True,
        help="One HTML file with every verdict, chart and unit's effect. It opens without a network.",
    )


def _choose_rivals(units: Units, key: str) -> tuple[str, ...]:
    options = [name for name in models_for(units) if name != OURS]
    chosen = controls.several(
        f"{key}-rivals",
        "Beside the compositional model",
        options,
        [name for name in default_models(units) if name in options],
        format_func=lambda name: MODELS[name].label,
        help="Each is fitted three times. A change starts the checks again.",
    )
    return tuple(name for name in options if name in chosen)


def _verdict(question: str, verdict: Verdict, help: str) -> None:
    colour, icon = _BADGES[verdict.level]
    st.markdown(f":{colour}-badge[:material/{icon}: {MARKS[verdict.level]}] {question}", help=help)
    st.markdown(f"**{plain(verdict.headline)}** {plain(verdict.detail)}")


def _exhibit(exhibit: Exhibit, arm: str = "", facts: dict[str, str] | None = None) -> None:
    st.markdown(f"**{exhibit.title}**")
    chart(exhibit.figure, f"checks-{exhibit.name}{arm}", data=exhibit.data, facts=facts)


def _policy(checks: Checks, domain: Domain, key: str) -> tuple[Policy, dict[str, str]]:
    """And what downloads say of it."""
    terms = checks.terms
    st.subheader(POLICY_QUESTION, anchor=False)
    left, right = st.columns(2)
    with left:
        tip = "In the outcome's own unit: how much a unit must improve for its treatment to pay."
        cost: float | dict[str, float]
        if len(domain.arms) > 2:
            costs = ask_arm_costs(f"{key}-costs", domain)
            cost, facts = dict(costs), costs_fact(costs)
        else:
            label = plain(terms.labelled("Cost of treating one unit"))
            cost = controls.number(f"{key}-cost", label, 0.0, 1e15, 0.0, step=1.0, format="%g", help=tip)
            facts = {"cost": f"{cost:g}"}
    with right:
        budget = controls.limit(f"{key}-budget", "Budget: the most units to treat")
    facts["budget"] = "no limit" if budget is None else str(budget)
    policy = checks.policy(domain.better, cost=cost, budget=budget)
    with st.container(border=True, key="checks-policy", gap="xsmall"):
        goal = f"Which choice gives the {'lowest' if domain.better == 'less' else 'highest'} {plain(terms.outcome)}?"
        _verdict(goal, policy.verdict(terms), f"Gains are measured on held-out units. {GLOSSARY['held out']}")
    left, right = st.columns(2, gap="large")
    with left:
        _exhibit(policy_exhibit(policy, terms), facts=facts)
    with right:
        st.markdown("**Which gain most?**")
        columns = {
            "unit_id": Column("Unit"),
            "treat": Column("Treat?"),
            "arm": Column("Arm"),
            "gain": amounts(terms.labelled("Gain"), "The expected improvement, less the cost.", signed=True),
            "note": notes(domain.arm_labels),
        }
        listing(policy.decisions.reset_index(), f"{key}-decisions", columns, rows=8)
        download(policy.decisions, "decisions", "Download all decisions", facts=facts)
    return policy, facts
