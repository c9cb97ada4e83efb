"""Several models on the same test units: a table of scores, and a plot for each."""

from dataclasses import asdict
from functools import partial
from math import isfinite

import pandas as pd
import streamlit as st

from compcate.dashboard.runtime import background, fits, visit
from compcate.dashboard.runtime.fits import DEFAULT_MODEL, Fit
from compcate.dashboard.runtime.memo import kept_with
from compcate.dashboard.runtime.tasks import Status
from compcate.dashboard.runtime.text import plain
from compcate.dashboard.views.scenario.current import Current, model_name
from compcate.dashboard.widgets import controls
from compcate.dashboard.widgets.charts import chart, download
from compcate.dashboard.widgets.glossary import GLOSSARY
from compcate.dashboard.widgets.legend import amount
from compcate.dashboard.widgets.listing import Column, amounts, count, listing, shares
from compcate.domains.base import Domain
from compcate.experiments import Scenario
from compcate.models import MODELS, models_for
from compcate.plots.effects import effect_histogram, predicted_against_true, shared_range
from compcate.plots.palette import model_colour
from compcate.plots.text import number

OPENING_MODELS = (DEFAULT_MODEL, "tnet", "x-learner")
_PER_ROW = 3
_GLIMPSE = 200  # units, enough to tell which models apply

Results = dict[str, Status[Fit]]


def choose_models(domain: Domain) -> list[str]:
    return controls.several(
        "models",
        "Models",
        kept_with(domain, "models", lambda: models_for(domain.draw(_GLIMPSE, 0).runs)),
        OPENING_MODELS,
        format_func=lambda name: MODELS[name].label,
        help=f"**Compositional:** {GLOSSARY['compositional']}\n\n**Unitary** (all the others): {GLOSSARY['unitary']}",
    )


def fit_models(current: Current, models: list[str]) -> Results:
    """Each model's fit as far as it has come. While the page is outdated, the last ones that were shown."""
    kept: dict[tuple[Scenario, str], Status[Fit]] = visit.scratch("last-comparison", dict)
    results: Results = {}
    for model in models:
        if model == DEFAULT_MODEL:
            results[model] = Status(model, "done", 1.0, current.fit)
        elif current.outdated:
            results[model] = kept.get((current.scenario, model), Status(model, "waiting"))
        else:
            results[model] = background.request(fits.fit_task(current.scenario, model))
    kept.clear()
    kept.update({(current.scenario, model): status for model, status in results.items()})
    return results


def verdict(current: Current, results: Results) -> None:
    """The best model of each family so far, in words."""
    if not current.has_truth:
        st.info(
            "These units were each measured under one arm, so there is no true effect to score models against. "
            "On the **Your data** page, **Can I trust it?** ranks the models without one."
        )
        return
    fitted = [status.value for status in results.values() if status.value]
    ranked = sorted((fit for fit in fitted if fit.scores.root_pehe >= 0), key=lambda fit: fit.scores.root_pehe)
    if silent := [MODELS[fit.model].label for fit in fitted if fit not in ranked]:
        st.markdown(f"**No model is named the best,** since {' and '.join(silent)} gave no estimate to compare with.")
    if silent or not ranked:
        return
    best = ranked[0]
    so_far = " so far" if any(status.pending for status in results.values()) or best.quick else ""
    error = plain(amount(best.scores.root_pehe, current.domain, signed=False))
    sentence = f"**{MODELS[best.model].label}** is closest{so_far}: a unit's effect is typically off by **{error}**"
    if rival := next((fit for fit in ranked if MODELS[fit.model].family != MODELS[best.model].family), None):
        error = plain(amount(rival.scores.root_pehe, current.domain, signed=False))
        sentence += (
            f", against **{error}** for the best {MODELS[rival.model].family} model ({MODELS[rival.model].label})"
        )
    left_out = best.scores.without_truth
    st.markdown(sentence + "." + (f" Test units with no true effect are left out: {left_out:,}." if left_out else ""))


def r2_words(fit: Fit) -> str:
    return f"R² {_r2(fit.scores.r2)}" if isfinite(fit.scores.r2) else "no R²"


def _r2(value: float) -> str:
    return number(value) if value < -1 else f"{value:.3f}".replace("-", "−")


def score_table(current: Current, results: Results) -> None:
    """The closest model first."""
    rows = []
    for model, status in results.items():
        row: dict[str, object] = {"model": MODELS[model].label, "family": MODELS[model].family, "state": status.state}
        if fit := status.value:
            row |= asdict(fit.scores) | {"average": fit.predictions["effect"].mean(), "seconds": fit.fit_seconds}
            row["state"] = "quick fit" if fit.quick else "done"
        rows.append(row)
    unit = f" ({current.domain.outcome_unit})" if current.domain.outcome_unit else ""
    scores = {
        "r2": Column("R²", GLOSSARY["r2"], _r2),
        "root_pehe": amounts(f"Root PEHE{unit}", GLOSSARY["root_pehe"]),
        "pehe": amounts("PEHE", GLOSSARY["pehe"]),
        "ate_error": amounts(f"Error of average{unit}", GLOSSARY["ate_error"]),
        "coverage": shares("Coverage", f"{GLOSSARY['coverage']} A dash: the model gives no intervals."),
    }
    if current.has_many_arms:
        scores["gap_closed"] = Column("Gap closed", GLOSSARY["gap_closed"], "{:.0%}".format)
    if not current.has_truth:
        scores = {"average": amounts(f"Average effect{unit}", "Over the test units.", signed=True)}
    if any(row.get("missing") for row in rows):
        scores["missing"] = count("No estimate", "Units that the model declined: scored on its average.")
    scores["seconds"] = Column("Fit time", GLOSSARY["fit time"], "{:.1f} s".format)
    columns = {"model": Column("Model"), "family": Column("Family"), **scores, "state": Column("State")}
    table = pd.DataFrame(rows).reindex(columns=list(columns))
    table = table.sort_values("root_pehe", kind="stable") if current.has_truth else table
    listing(table, "scores", columns, settings=("rank", "scores-first"), rows=len(table))
    download(table, "comparison", facts=models_fact(results))


def models_fact(results: Results) -> dict[str, str]:
    return {"model": ", ".join(model_name(status.value) for status in results.values() if status.value)}


def effect_plots(current: Current, results: Results) -> None:
    """A plot for each model, all on the same axes."""
    figure = predicted_against_true if current.has_truth else effect_histogram
    effects = [status.value.predictions["effect"] for status in results.values() if status.value]
    limits = shared_range(effects if effects and not current.has_truth else [current.fit.predictions["truth"]])
    per_row = 2 if len(results) in (1, 2, 4) else _PER_ROW
    cells = [cell for _ in range(0, len(results), per_row) for cell in st.columns(per_row, gap="medium")]
    for cell, (model, status) in zip(cells, results.items(), strict=False):
        with cell, st.container(gap="xsmall"):
            st.markdown(
                f':color[●]{{foreground="{model_colour(model)}"}} **{MODELS[model].label}**', help=MODELS[model].summary
            )
            if fit := status.value:
                score = f"{r2_words(fit)} · " if current.has_truth else ""
                st.caption(f"{score}{'quick fit' if fit.quick else 'fitted'} in {fit.fit_seconds:.1f} s")
                draw = partial(figure, fit.predictions, model, current.domain.outcome_unit, limits)
                made_by = {"model": model_name(fit)}
                chart(kept_with(fit, ("plot", limits), draw), model, data=fit.predictions, facts=made_by)
            elif current.outdated:
                st.skeleton(height=370)
            else:
                background.placeholder(fits.fit_task(current.scenario, model), height=370)
