"""EM4CI on the Compare page: all three families on the average effect, with EM4CI's diagram and k_hyp sweep."""

from math import isfinite

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background, fits, imports, visit
from compcate.dashboard.runtime.tasks import Report, Task
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.compare.scores import Results, models_fact, r2_words
from compcate.dashboard.views.em4ci.answer import LIKELIHOOD_HELP, verdict
from compcate.dashboard.views.scenario.current import Current
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.dashboard.widgets.listing import Column, amounts, listing
from compcate.experiments import Scenario
from compcate.experiments.em4ci.average_effect import (
    NOT_PER_UNIT,
    QUERY,
    AverageEffect,
    average_effect_steps,
    average_of,
)
from compcate.experiments.em4ci.binned import MOST_PARTS, OUTCOME, UNIT
from compcate.experiments.em4ci.problem import DEFAULT_KS
from compcate.models import MODELS
from compcate.plots.diagrams.average_effect import average_sweep_figure, averages_figure
from compcate.plots.diagrams.em4ci import sweep_figure


def average_task(scenario: Scenario) -> Task[AverageEffect]:
    public, apart = fits.is_public(scenario), scenario.is_shipped
    return Task("EM4CI: the average effect", _average, (scenario,), public=public, refines=True, apart=apart)


def _average(scenario: Scenario, report: Report) -> AverageEffect:
    imports.finish("compcate.em4ci.learning.kernel")
    done = 0.0
    for step, result in enumerate(average_effect_steps(scenario, lambda: report(done))):
        report(done := step / (len(DEFAULT_KS) + 1), result)
    return result


def average_section(current: Current, results: Results) -> None:
    st.header("What is the average effect? Here EM4CI joins in", anchor=False)
    task = average_task(current.scenario)
    last: dict[Scenario, AverageEffect | None] = visit.scratch("last-average", dict)
    if current.outdated:
        if (result := last.get(current.scenario)) is None:
            return
    else:
        status = background.request(task)
        last.clear()
        result = last[current.scenario] = None if status.state == "failed" else status.value
        if result is None:
            background.placeholder(task)
            return
    st.markdown(_summary(current, result))
    if result.unsupported >= 0.005:
        st.warning(
            f"**The samples cannot support EM4CI for {result.unsupported:.0%} of the test units.** At their "
            f"{plain(result.biasing_variable)}, one arm or both have no training unit, so that part is a guess."
        )
    _families(current, results, result)
    verdict(result.diagram, QUERY, "average-diagram")
    st.caption(_about_diagram(current, result))
    left, right = st.columns(2, gap="large")
    with left:
        figure = average_sweep_figure(result, current.domain.outcome_unit)
        chart(figure, "average-k-hyp", title="Does k_hyp move EM4CI's answer?", help=GLOSSARY["k_hyp"])
    with right:
        figure = sweep_figure(result.points, DEFAULT_KS, "likelihood", result.chosen)
        chart(figure, "average-likelihood", title="How well does each k_hyp fit the samples?", help=LIKELIHOOD_HELP)
    st.caption(_about_k_hyp(result))
    download(result.sweep, "average-k-hyp", facts={"model": "EM4CI"})


def _summary(current: Current, result: AverageEffect) -> str:
    def bold(value: float) -> str:
        return f"**{plain(amount(value, current.domain))}**"

    if result.chosen is None:
        return "EM4CI is trying each k_hyp in turn."
    sentence = f"At k_hyp {result.chosen}, EM4CI puts the test units' average effect at {bold(result.effect)}"
    if not isfinite(result.truth):
        return f"{sentence}. Without true effects, its error and binning's part in it cannot be measured."
    error = result.effect - result.truth
    sentence += f"; the truth is {bold(result.truth)}."
    if not isfinite(result.binning_error):
        return sentence
    return (
        f"{sentence} Of its error of {bold(error)}, binning alone causes {bold(result.binning_error)}. "
        f"The rest, {bold(error - result.binning_error)}, comes from learning the tables from the training units."
    )


def _families(current: Current, results: Results, result: AverageEffect) -> None:
    fitted = {model: status.value for model, status in results.items() if status.value}
    averages = {model: average_of(fit.predictions) for model, fit in fitted.items()}
    rows = [
        (MODELS[model].label, averages[model], r2_words(fit) if current.has_truth else "see above")
        for model, fit in fitted.items()
    ]
    rows += [("EM4CI", result.effect, "not applicable"), ("Naive difference", result.naive, "not applicable")]
    table = pd.DataFrame(rows, columns=["model", "average_effect", "per_unit_effects"])
    if current.has_truth:
        table.insert(2, "error", table["average_effect"] - result.truth)
    unit = f" ({current.domain.outcome_unit})" if current.domain.outcome_unit else ""
    left, right = st.columns(2, gap="large")
    with left:
        chart(
            averages_figure(result, averages, current.domain.outcome_unit),
            "average-effects",
            title="Do the three families agree?",
            help="The naive difference is the treated training units' mean outcome minus the others'. "
            "EM4CI's bar is a 90% bootstrap interval, which leaves binning out.",
        )
    with right:
        columns = {
            "model": Column("Model"),
            "average_effect": amounts(f"Average effect{unit}", signed=True),
            "error": amounts(f"Error{unit}", "The estimate minus the true average effect.", signed=True),
            "per_unit_effects": Column("Per-unit effects"),
        }
        listing(table, "averages", columns, rows=len(table))
        st.caption(f"**Per-unit effects: not applicable.** {NOT_PER_UNIT}")
        download(table, "average-effects", facts=models_fact(results))


def _about_diagram(current: Current, result: AverageEffect) -> str:
    variable = f"**{plain(result.biasing_variable)}**"
    if current.domain.truth == "unknown":
        source = (
            f"What treatment followed is not known, so {variable}, each unit's estimated chance of treatment, stands "
            "in for it. As for the other models, a confounder that your table lacks would bias the answer."
        )
    else:
        source = f"EM4CI is told that treatment follows {variable} alone; the other models have to find that out."
    if parts := len(result.parts):
        structure = f"All units have one tree, so components' outcomes join in: {parts}, of at most {MOST_PARTS}."
    else:
        structure = "Components' outcomes join in only where all training units have one tree and record them."
    left_out = f" Training units with no outcome are left out: {result.left_out:,}." if result.left_out else ""
    return (
        f"The latent is the {UNIT}: its tree and covariates. {source} That variable is cut into "
        f"{result.bins[result.biasing_variable]} bins and the outcome into {result.bins[OUTCOME]}, and a bin of the "
        f"outcome counts as the mean of its training units. {structure}{left_out}"
    )


def _about_k_hyp(result: AverageEffect) -> str:
    variable = plain(result.biasing_variable)
    rule = f"The chosen k_hyp is the first with a state for each bin of {variable}."
    if result.parts:
        return f"{rule} Here {variable} has arrows of its own to the outcomes, so k_hyp should matter little."
    return f"{rule} Fewer states may fit as well, yet leave some bias in; a single state leaves all of it."
